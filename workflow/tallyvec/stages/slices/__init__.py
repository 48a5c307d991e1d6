"""The slices stage finds which slices the corpus has, and which tokens are in each."""
