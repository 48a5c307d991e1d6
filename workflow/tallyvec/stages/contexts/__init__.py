"""The contexts stage stores the window around every token."""
