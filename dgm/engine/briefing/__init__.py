"""Gathers what a mutator is told of the run."""
