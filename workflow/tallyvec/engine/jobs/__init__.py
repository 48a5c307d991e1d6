"""This package sends a task to a worker, and runs it there."""
