"""The seven stages, one a file. docs/method.md states what each computes."""
