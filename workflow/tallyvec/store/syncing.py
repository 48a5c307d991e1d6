"""These names have moved."""

from tallyvec.store.backends import sync_file, sync_folders_above

__all__ = ["sync_file", "sync_folders_above"]
