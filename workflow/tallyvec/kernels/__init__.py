"""Numerical kernels in Numba and NumPy. They take and return arrays, and know nothing of files or the config."""
