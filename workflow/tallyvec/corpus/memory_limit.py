"""This module has moved."""

from tallyvec.errors import ReaderMemoryError, ZstdWindowError

NoRoomError, WindowError = ReaderMemoryError, ZstdWindowError  # old name
