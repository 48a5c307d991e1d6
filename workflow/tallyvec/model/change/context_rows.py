"""Temporary: this has moved to `stored.memory`."""

from tallyvec.model.stored.memory import cache_budget as room_for_rows

__all__ = ["room_for_rows"]
