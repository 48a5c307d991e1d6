"""The run folder: checked Zarr arrays, sparse matrices, receipts, results and the lock. See docs/format.md."""
