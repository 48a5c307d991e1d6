"""Arrays that one task leaves in its process's cache, and another fetches from there."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tallyvec.engine.cache import Cache, Scope
from tallyvec.errors import TallyvecError
from tallyvec.kernels.arrays import Array


class LostError(TallyvecError):
    """The process that held an array has gone, or does not answer."""


class Claim(NamedTuple):
    """Rows of an array that some process holds."""

    holder: str
    scope: Scope
    key: str
    rows: slice

    def served_from(self, cache: Cache) -> Array | None:
        block = cache.get(self.scope, self.key)
        return None if block is None else block[self.rows]


class Peers(Protocol):
    @property
    def address(self) -> str:
        """By which the others find this process."""

    def fetch(self, claims: Sequence[Claim]) -> list[Array]:
        """What other processes hold. The arrays may be unaligned and read-only."""


class NoPeers:
    """For threads, which all share one cache."""

    address = "this process"

    def fetch(self, claims: Sequence[Claim]) -> list[Array]:
        raise LostError(f"{claims[0].key} is no longer in memory.")
