"""The store reads and writes a run folder: checked arrays, receipts, results, the manifest and the lock."""
