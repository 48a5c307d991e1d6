"""The vocab stage chooses the words by their counts, or takes them from `vocab.words`."""
