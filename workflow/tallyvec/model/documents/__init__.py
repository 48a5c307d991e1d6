"""These modules give the documents of a run as tables: their places and fields, and the counts of their words."""
