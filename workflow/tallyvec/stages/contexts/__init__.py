"""The contexts stage stores the window around every token of the slices."""
