"""This package is the one layer that reads a finished run from its folder. It imports no feature."""
