"""Corpus files at a URL."""
