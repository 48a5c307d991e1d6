"""A trend as a picture: a point for each slice, with its interval as a bar."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.config.slice_edges import as_number
from tallyvec.corpus.slicing.dates import positions_of
from tallyvec.errors import ConfigError, import_extra
from tallyvec.model.change.trends import Likeness, Rate
from tallyvec.model.export.files import creating
from tallyvec.model.export.plot import families_for
from tallyvec.model.saving.redaction import is_absolute, path_endings

FORMATS = ("png", "svg", "pdf")
_FIGURE_INCHES = (8, 4.5)
_DOTS_AN_INCH = 150
_MOST_TICKS = 24
_LONGEST_LABEL = 28  # characters
_LEVEL_CHARACTERS = 70  # of all the ticks' labels; more are slanted
_MANY_SLICES = 40  # from here on, dots are small
_DODGE = 0.12  # of the step between slices, so that several words' bars do not hide each other
_MARKERS = "os^Dv"  # with Matplotlib's ten colours, so that lines differ in grey too
_HOLLOW_NOTE = "A hollow point rests on too few documents for an interval."
_SIZE_NOTE = "Cosines and intervals are for each slice's size: fewer documents draw them toward 0."

Trend = Sequence[Rate] | Sequence[Likeness]


def plot_trend(rows: Trend, ax: Any) -> Any:
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot", "plot_trend")
        _, ax = pyplot.subplots(figsize=_FIGURE_INCHES, layout="constrained")
    names = list(dict.fromkeys(row.slice for row in rows))
    lines: dict[str, list[tuple[float | None, ...]]] = {}
    for row in rows:
        label, value = (row.word, row.rate) if isinstance(row, Rate) else (row.other, row.similarity)
        lines.setdefault(label, []).append((value, row.low, row.high))
    word = _shown(rows[0].word)
    labels = [_shown(label) for label in lines]
    ticks = [_shown(name) for name in (path_endings(names) if any(map(is_absolute, names)) else names)]
    text = {"fontfamily": families_for("".join([word, *labels, *ticks])), "parse_math": False}

    positions = positions_of(names)
    places = np.array(positions or range(len(names)), float)
    step = np.diff(places).min() if len(places) > 1 else 1
    handles = []
    for at, points in enumerate(lines.values()):
        shift = (at - (len(lines) - 1) / 2) * min(_DODGE, 0.6 / len(lines)) * step
        marker = _MARKERS[at % len(_MARKERS)]
        handles.append(_draw(ax, places + shift, np.array(points, float), marker, is_joined=positions is not None))
    if positions is None or len(names) <= _MOST_TICKS // 2 or any(as_number(name) is None for name in names):
        _name_ticks(ax, places, ticks, text)
    else:
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    ax.update_datalim([(places[0] - step / 2, 0), (places[-1] + step / 2, 0)], updatey=False)  # empty slices too
    ax.autoscale_view()

    bars = ", with 95% intervals" if any(row.low is not None for row in rows) else ""
    ax.set_title(word, loc="left", **text)
    notes = [] if isinstance(rows[0], Rate) else [_SIZE_NOTE]
    if any(value is not None and low is None for points in lines.values() for value, low, _ in points):
        notes.append(_HOLLOW_NOTE)
    ax.set_xlabel("\n".join(notes), loc="right", color="dimgrey")
    ax.spines[["top", "right"]].set_visible(False)
    if isinstance(rows[0], Rate):
        ax.set_ylabel(f"per million tokens{bars}")
        ax.set_ylim(bottom=0)
        return ax
    ax.set_ylabel(f"cosine{bars}")
    legend = ax.legend(handles, [""] * len(labels), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set(text=label, **text)  # a legend would leave out a label that starts with "_"
    return ax


def picture_format(path: str) -> str:
    """It also checks for Matplotlib, so that a command can fail before its work."""
    import_extra("matplotlib", "plot", "--plot")
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if suffix not in FORMATS:
        raise ConfigError(f"{path}: a picture's name must end in {', '.join(f'.{each}' for each in FORMATS)}.")
    return suffix


def save_trend(rows: Trend, path: str, overwrite: bool) -> None:
    """Without pyplot, which may look for a display."""
    kind = picture_format(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=_FIGURE_INCHES, layout="constrained")
    plot_trend(rows, figure.subplots())
    with creating(path, overwrite) as file:
        figure.savefig(file, format=kind, dpi=_DOTS_AN_INCH)


def _draw(ax: Any, places: Any, points: Any, marker: str, is_joined: bool) -> Any:
    """What is missing is NaN here, which leaves a gap. A point without an interval is hollow, and on no line."""
    values, lows, highs = points.T
    known = ~np.isnan(lows)
    size = 3.5 if len(places) >= _MANY_SLICES else 5
    style = {"marker": marker, "markersize": size, "clip_on": False}
    [line] = ax.plot(places, np.where(known, values, np.nan), ls="-" if is_joined else "none", linewidth=1, **style)
    color = line.get_color()
    ax.plot(places[~known], values[~known], ls="none", color=color, markerfacecolor="none", alpha=0.6, **style)
    ax.vlines(places[known], lows[known], highs[known], color=color, linewidth=size / 2, alpha=0.45)
    return line


def _name_ticks(ax: Any, places: Any, names: list[str], text: dict[str, Any]) -> None:
    """As many as have room."""
    chosen = [0]
    for at, place in enumerate(places):
        if place - places[chosen[-1]] > (places[-1] - places[0]) / _MOST_TICKS:
            chosen.append(at)
    shown = [names[at] for at in chosen]
    is_crowded = len(shown) * max(map(len, shown)) > _LEVEL_CHARACTERS
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places[chosen], shown, **text, **slant)


def _shown(name: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in name)
    return printable if len(printable) <= _LONGEST_LABEL else printable[: _LONGEST_LABEL - 1] + "…"
