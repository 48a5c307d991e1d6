"""Counting finished tasks, and showing progress."""
