"""Guided set-up of an `improve.md`: its first draft, its scope, an evaluation, and tests."""
