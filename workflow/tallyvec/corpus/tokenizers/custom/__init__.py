"""This package loads a user's own tokenizer, and fingerprints everything that its tokens depend on."""
