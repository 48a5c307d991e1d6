"""These functions act on a whole config or run folder: they plan, run and sweep it, and verify and clean it."""
