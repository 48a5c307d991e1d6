"""A run describes its corpus, settings and tests for the methods section of a paper."""
