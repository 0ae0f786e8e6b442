"""Decides the next job and folds in results. It has no thread, process, clock or socket."""
