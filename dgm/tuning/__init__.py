"""Finds the numbers in a variant that are worth changing, and chooses new values for them."""
