"""Runs any graph of stages on Dask, within a memory limit, and resumes it after an interruption."""
