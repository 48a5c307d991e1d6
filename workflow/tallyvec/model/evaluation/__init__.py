"""Scoring vectors on similarity ratings and analogies."""
