"""Runs a problem's jobs on other machines, through Dask or any `concurrent.futures.Executor`."""
