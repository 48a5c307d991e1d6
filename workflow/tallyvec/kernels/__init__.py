"""Arrays in, arrays out. No I/O and no config."""
