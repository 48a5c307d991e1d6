"""The truncated SVD by randomized block Lanczos."""
