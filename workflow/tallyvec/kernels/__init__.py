"""The kernels are numerical functions in Numba and NumPy, from arrays to arrays. They know no files or config."""
