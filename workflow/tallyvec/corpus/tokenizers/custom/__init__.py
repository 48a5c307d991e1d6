"""A user's own tokenizer function: loading it, and fingerprinting everything that its tokens depend on."""
