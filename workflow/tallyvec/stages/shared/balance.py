"""How finely a stage is cut on a cluster, whose workers may differ in speed."""

# Dask gives a slow worker fewer tasks, but the stage waits for its last one. At a quarter of the others' speed that
# task takes as long as four, which adds at most about 25% where each worker's share is this many.
TASKS_PER_CLUSTER_SLOT = 16
