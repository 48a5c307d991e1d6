"""Loading a user's own tokenizer, and noticing when it changes."""
