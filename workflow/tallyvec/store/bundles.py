"""These names have moved."""

from tallyvec.store.blobs import Bundle, BundleWriter

__all__ = ["Bundle", "BundleWriter"]
