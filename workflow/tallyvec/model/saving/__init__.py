"""This package copies a model out of its run folder, to another folder or into a pickle."""
