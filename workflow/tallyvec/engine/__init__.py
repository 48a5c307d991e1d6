"""Running a graph of nodes: memory, scheduling, retrying, resuming and progress. It knows no stage by name."""
