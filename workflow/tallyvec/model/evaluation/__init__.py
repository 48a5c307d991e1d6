"""This package scores vectors on similarity ratings and analogies."""
