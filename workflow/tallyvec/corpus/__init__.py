"""Files to shards to documents to tokens. docs/input.md says what is read, and how."""
