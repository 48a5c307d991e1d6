"""The duplicates stage drops each document that has the same tokens as an earlier one."""
