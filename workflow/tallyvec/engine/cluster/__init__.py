"""Running tasks on a dask.distributed cluster."""
