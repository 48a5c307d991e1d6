"""A config's whole run, from the engine, the stages and the store: planning it, running it, looking after it."""
