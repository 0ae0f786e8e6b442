"""Starts, resumes and verifies a run. `start` is the one place where one is put together."""
