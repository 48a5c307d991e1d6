"""Decoded blocks that a process keeps between tasks, in the memory that its tasks leave free."""

import threading
from collections.abc import Callable
from typing import Any

Scope = tuple[str, int]  # a kind of block, and a generation: a new generation drops the one before


class Cache:
    """Admits blocks until it is full. Blocks are read in cycles, where evicting the oldest would always miss."""

    def __init__(self, capacity: int = 0) -> None:
        self._free = capacity
        self._kinds: dict[str, tuple[int, dict[str, Any]]] = {}
        self._lock = threading.Lock()

    def get(self, scope: Scope, key: str) -> Any:
        with self._lock:
            return self._blocks(scope).get(key)

    def offer(self, scope: Scope, key: str, block: Any) -> None:
        with self._lock:
            blocks = self._blocks(scope)
            if key not in blocks and block.nbytes <= self._free:
                blocks[key] = block
                self._free -= block.nbytes

    def keep(self, scope: Scope, key: str, size: int, make: Callable[[], Any]) -> Any:
        """Make a block of at most `size` bytes and keep it, or return None where there is no room to make it in."""
        with self._lock:
            if size > self._free:
                return None
            self._free -= size
        block = make()
        with self._lock:
            self._blocks(scope)[key] = block
            self._free += size - block.nbytes
        return block

    def _blocks(self, scope: Scope) -> dict[str, Any]:
        kind, generation = scope
        held, blocks = self._kinds.get(kind, (None, {}))
        if held != generation:
            self._free += sum(block.nbytes for block in blocks.values())
            self._kinds[kind] = generation, {}
        return self._kinds[kind][1]
