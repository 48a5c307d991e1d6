"""Sending a task to a worker, and running it there."""
