"""Cutting a corpus into shards, and reading each shard as text."""
