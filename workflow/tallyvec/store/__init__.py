"""The run folder: checked Zarr arrays, sparse matrices, records and the lock. docs/format.md describes its files."""
