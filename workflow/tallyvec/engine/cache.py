"""Decoded blocks that a process keeps between tasks, in the memory that its tasks leave free."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

PASSING = "passing"  # the kind of block that the next few tasks need, and none after them
LASTING_SHARE = 0.75  # of a cache; the rest is always there for passing blocks


class Scope(NamedTuple):
    """How long a block is worth keeping: until a later generation of its kind begins."""

    kind: str
    generation: int = 0


@dataclass
class _Generation:
    number: int
    size: int = 0
    blocks: dict[str, Any] = field(default_factory=dict)
    makers: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))


class Cache:
    """Admits blocks until it is full, and evicts none. Blocks are read in cycles, where evicting would always miss."""

    def __init__(self, capacity: int = 0) -> None:
        self._capacity = capacity
        self._kinds: dict[str, _Generation] = {}
        self._lock = threading.Lock()

    def get(self, scope: Scope, key: str) -> Any:
        with self._lock:
            return self._enter(scope).blocks.get(key)

    def offer(self, scope: Scope, blocks: Mapping[str, Any]) -> bool:
        """Keep all of these blocks or none, as they may share their memory. Says whether they are kept."""
        with self._lock:
            generation = self._enter(scope)
            new = {key: block for key, block in blocks.items() if key not in generation.blocks}
            if not self._reserve(scope, sum(block.nbytes for block in new.values())):
                return False
            generation.blocks |= new
            return True

    def keep(self, scope: Scope, key: str, size: int, make: Callable[[], Any]) -> Any:
        """A block of at most `size` bytes, made by the first thread that asks. None where there is no room for it."""
        with self._lock:
            generation = self._enter(scope)
            maker = generation.makers[key]
        with maker:
            with self._lock:
                if key in generation.blocks or not self._reserve(scope, size):
                    return generation.blocks.get(key)
            try:
                generation.blocks[key] = block = make()
                size -= block.nbytes
            finally:
                with self._lock:
                    generation.size -= size
        return block

    def _enter(self, scope: Scope) -> _Generation:
        current = self._kinds.get(scope.kind)
        if current is None or current.number < scope.generation:
            current = self._kinds[scope.kind] = _Generation(scope.generation)
        return current if current.number == scope.generation else _Generation(scope.generation)  # for a late task

    def _reserve(self, scope: Scope, size: int) -> bool:
        current = self._kinds[scope.kind]
        used = sum(generation.size for generation in self._kinds.values())
        lasting = sum(generation.size for kind, generation in self._kinds.items() if kind != PASSING)
        fits = used + size <= self._capacity
        is_fair = scope.kind == PASSING or lasting + size <= LASTING_SHARE * self._capacity
        if not (fits and is_fair and current.number == scope.generation):
            return False
        current.size += size
        return True
