"""Starting a cluster from `compute.cluster`, keeping it at its size, and ending it."""
