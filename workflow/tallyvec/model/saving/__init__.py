"""Copying a model out of its run folder, to another folder or into a pickle."""
