"""What a stage is, and everything about running one: memory, scheduling, retrying, resuming and progress."""
