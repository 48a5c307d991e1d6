"""The count stage counts co-occurrences into partial matrices, which the reduce stage sums."""
