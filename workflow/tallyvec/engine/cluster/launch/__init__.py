"""The Dask cluster that `compute.cluster` describes: dask-jobqueue's for a batch system, or local processes."""
