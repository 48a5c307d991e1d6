"""This package runs tasks on a dask.distributed cluster. Start at `executor`."""
