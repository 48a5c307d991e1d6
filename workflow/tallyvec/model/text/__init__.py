"""From words back to the corpus, and from new texts to tokens and vectors."""
