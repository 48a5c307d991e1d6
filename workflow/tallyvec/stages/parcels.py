"""Arrays on their way from one task to others: in their maker's memory where it has room, and else in the store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tallyvec.engine.cache import PASSING, Scope
from tallyvec.engine.peers import Claim
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.store.blobs import read_blob, write_blob

Holder = str | None  # the address of a process, or None for the store


@dataclass(frozen=True)
class Parcel:
    path: str
    shape: tuple[int, ...]
    dtype: str
    scope: Scope | None
    holder: Holder


def send(context: Context, arrays: Mapping[str, Array], scope: Scope | None) -> Holder:
    """Leave arrays, by path, for later tasks. Those without a scope always go to the store."""
    if scope and context.cache.offer(scope, arrays) and context.peers:
        return context.peers.address
    for path, array in arrays.items():
        write_blob(context.store, path, array)
    return None


def receive(context: Context, wanted: Sequence[tuple[Parcel, slice]], lasting: bool = False) -> list[Array]:
    """Rows of parcels, not to be changed. With `lasting`, those that are read from the store are kept at hand."""
    found: dict[int, Array] = {}
    claims: dict[int, Claim] = {}
    stored: list[int] = []
    for index, (parcel, rows) in enumerate(wanted):
        if parcel.scope and (cached := context.cache.get(parcel.scope, parcel.path)) is not None:
            found[index] = cached[rows]
        elif parcel.scope and parcel.holder:
            claims[index] = Claim(parcel.holder, parcel.scope, parcel.path, rows)
        else:
            stored.append(index)

    def read(index: int) -> Array:
        parcel, rows = wanted[index]
        array = read_blob(context.store, parcel.path, parcel.shape, parcel.dtype)
        if lasting and parcel.scope and parcel.scope.kind != PASSING:
            context.cache.offer(parcel.scope, {parcel.path: array})
        part = array[rows]
        return part if len(part) == len(array) else part.copy()

    if claims and context.peers:
        found.update(zip(claims, context.peers.fetch(list(claims.values())), strict=True))
    found.update(zip(stored, context.store.map(read, stored), strict=True))
    return [found[index] for index in range(len(wanted))]
