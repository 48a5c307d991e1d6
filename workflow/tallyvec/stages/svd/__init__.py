"""The truncated SVD: the iteration, the tasks that carry it out, and its checkpoints."""
