"""This package reads JSON Lines, and JSON of any size."""
