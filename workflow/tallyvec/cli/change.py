"""Commands that show how words' use differs between slices."""

COMMANDS = ()
