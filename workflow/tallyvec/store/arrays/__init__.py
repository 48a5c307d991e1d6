"""These modules store arrays: dense ones, sparse matrices, sorted tables and raw blobs."""
