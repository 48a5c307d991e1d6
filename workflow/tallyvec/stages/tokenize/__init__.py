"""Each shard of text to word ids. No later stage reads the corpus."""
