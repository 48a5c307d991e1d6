"""Commands that list a run's slices, and their keywords."""

COMMANDS = ()
