"""Starting the cluster that `compute.cluster` asks for: local workers, or batch jobs through dask-jobqueue."""
