"""This package counts finished tasks, and shows a run's progress."""
