"""The schema describes what stages store, as later stages and models read it."""
