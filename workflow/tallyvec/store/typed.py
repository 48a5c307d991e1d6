"""These names have moved to `documents`."""

from tallyvec.store.documents import find_document as find_typed
from tallyvec.store.documents import from_json, returned_type, to_json
from tallyvec.store.documents import read_document as read_typed
from tallyvec.store.documents import write_document as write_typed

__all__ = ["find_typed", "from_json", "read_typed", "returned_type", "to_json", "write_typed"]
