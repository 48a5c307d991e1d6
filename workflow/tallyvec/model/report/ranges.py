"""A name such as 1900..1946 does not say which of its edges it holds, so the page spells that out."""

import re
from datetime import datetime, time, timedelta

from tallyvec.config.slice_edges import as_points
from tallyvec.corpus.fields.dates import DateStyle, read_date
from tallyvec.model.groups.spelling import parsed
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.store.documents import Json

_YEARS = range(1500, 2101)  # a range of whole numbers with an edge among these is taken for years


def range_of(side: StoredSide, settings: Json | None) -> str:
    """Say which values a slice or group holds, or return "" if its name is plain. `settings` are those of `slices`."""
    if not (settings and isinstance(side, StoredSlice)):
        ranges = ((field, edges) for field, edges in parsed(side.name).items() if isinstance(edges, tuple))
        return "; ".join(f"{field} {_between(*edges)}" for field, edges in ranges)
    if settings["edges"]:
        return f"{settings['by']} {_between(*settings['edges'][side.number : side.number + 2])}"
    if settings["every"] in ("decade", "quarter", "week") and (period := read_date(side.name, DateStyle(0))):
        return f"{settings['by']} from {period.first.date()} through {period.last.date()}"
    return ""


def _between(low: str | None, high: str | None) -> str:
    """Describe a range that holds its lower edge and not its upper. Either may be missing."""
    if high is None:
        return f"from {low} on"
    edges = [high] if low is None else [low, high]
    points = as_points(edges) or []
    start = "" if low is None else f"from {low} "
    if all(re.fullmatch(r"\d{1,4}", edge) for edge in edges) and any(int(edge) in _YEARS for edge in edges):
        return f"{start}through {int(high) - 1}"
    if isinstance(end := points[-1], datetime) and end.time() == time.min and end > datetime.min:
        return f"{start}through {end.date() - timedelta(days=1)}"
    return f"{start}up to but not including {high}"
