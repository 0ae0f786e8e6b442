"""Tries a problem, and completes it, before a run spends anything on it."""
