"""This stage turns each shard of text into word ids. No later stage reads the corpus."""
