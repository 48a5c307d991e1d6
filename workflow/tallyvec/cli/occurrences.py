"""Commands that lead from a word back to the text."""

COMMANDS = ()
