"""The stages, and the graph that a config makes of them. docs/method.md states what each computes."""
