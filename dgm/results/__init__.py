"""Reads a run: its status, tables, plots, report and exports."""
