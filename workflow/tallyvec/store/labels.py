"""These names have moved."""

from tallyvec.store.arrays import save_labels

__all__ = ["save_labels"]
