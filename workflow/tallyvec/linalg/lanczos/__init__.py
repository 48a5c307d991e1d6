"""This package computes a truncated SVD by randomized block Lanczos.

`iteration` and `small_matrices` have the mathematics. `space`, `tasks` and `solver` run it as tasks.
"""
