"""This package cuts a corpus into shards, and reads each shard as text."""
