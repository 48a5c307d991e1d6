"""Wherever a slice can be named, so can a group. `side_of` finds either."""

from typing import Any, Protocol

from tallyvec.errors import ConfigError, InputError
from tallyvec.model.groups.stored import StoredGroup
from tallyvec.model.stored.documents import StoredDocuments
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.slice import StoredSlice


class _HasSide(Protocol):
    """This stands for `Slice` and `Group`, which import this module."""

    @property
    def _stored(self) -> StoredSide: ...


SideArgument = str | float | StoredSide | _HasSide


def side_of(run: StoredRun, given: SideArgument) -> StoredSide:
    """Return the slice or group that an argument names. A slice's name comes first, even if it holds `=`."""
    run = run.whole
    side: Any = getattr(given, "_stored", given)
    if isinstance(side, StoredSide):
        if side.store.url != run.store.url or _fingerprints(side) != _fingerprints(run):
            raise ConfigError(f"{side.name!r} is a {side.kind} of another model. Ask this model for it.")
        return side
    is_spelled = isinstance(side, str) and "=" in side
    if not (is_spelled or run.is_sliced) and (fields := list(StoredDocuments(run).fields)):
        raise ConfigError(
            f"The run in {run.location} has no slices, so {str(side)!r} names none. Name a group by its fields "
            f"({', '.join(fields)}), as in {fields[0]}=VALUE, or add slices to the config and run it again."
        )
    try:
        return StoredSlice(run, run.slice_number(side))
    except (ConfigError, InputError) as error:
        if not is_spelled:
            if kept := run.settings("corpus").get("fields"):
                raise ConfigError(
                    f"{error} To name a group, write FIELD=VALUE with one of {', '.join(kept)}."
                ) from None
            raise
    from tallyvec.model.groups.selection import where

    return where(run, side, {})


def rest_of(side: StoredSide) -> StoredGroup:
    """Return the group of all the run's other documents."""
    return StoredGroup(side, StoredDocuments(side).complement(side.members))


def _fingerprints(run: StoredRun) -> dict[str, str]:
    return {name: entry.fingerprint for name, entry in run.record.stages.items()}
