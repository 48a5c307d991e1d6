"""Reading a finished run from its folder."""
