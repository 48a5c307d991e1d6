"""How the use of words differs between slices."""
