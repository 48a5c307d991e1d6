"""JSON Lines, and JSON of any size."""
