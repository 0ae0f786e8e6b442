"""Sandboxed working folders, in which mutators and scorers run their commands."""
