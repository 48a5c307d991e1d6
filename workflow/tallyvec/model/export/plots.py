"""These functions draw a map of words, or a trend, with Matplotlib and fonts that have the words' characters."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.config.slice_edges import as_number
from tallyvec.corpus.fields.dates import positions_of
from tallyvec.errors import ConfigError, import_extra, warn
from tallyvec.kernels.arrays import Array
from tallyvec.model.export.files import creating
from tallyvec.model.saving.redaction import is_absolute, path_endings
from tallyvec.results import Likeness, Rate, SliceProjection

Trend = Sequence[Rate | Likeness | SliceProjection]
AxisWords = tuple[Sequence[str], Sequence[str]]  # at its positive and its negative end

FONT_ADVICE = (
    "Install Noto Sans CJK or NanumGothic (Debian and Ubuntu: apt install fonts-noto-cjk, or fonts-nanum; "
    "macOS: brew install --cask font-noto-sans-cjk)"
)
_DOT_CLEARANCE = 2  # pixels around a dot's centre that no label covers
_MARGIN = 0.12  # of each axis, as space for the outermost labels
_MISSING_SHOWN = 5  # characters
# From 3.11, Matplotlib draws missing characters with this font. It warns of each one, unless the font is asked for.
_BOXES_FONT = "Last Resort High-Efficiency"
# Offsets in points, nearest first: beside a word's dot, then ever higher and lower.
_LABEL_PLACES = [(x, y, side) for y in (3, -11, 17, -25, 31, -39) for x, side in ((5, "left"), (-5, "right"))]

_PICTURE_FORMATS = ("png", "svg", "pdf")
_TREND_INCHES = (8, 4.5)
_MOST_TICKS = 24
_LONGEST_LABEL = 28  # characters
_LEVEL_CHARACTERS = 56  # in all the ticks' labels together; with more, the labels are slanted
_MANY_SLICES = 40  # from here on, dots are small
_DODGE = 0.12  # of the step between slices, so that several words' bars do not hide each other
_MARKERS = "os^Dv"  # with Matplotlib's ten colours, so that lines differ in grey too
_HOLLOW_NOTE = "A hollow point has too few documents for an interval."
_SIZE_NOTE = "In a slice with few documents, a cosine and its interval are biased toward 0."


def principal_plane(rows: Array) -> Array:
    """Return the rows' coordinates along their first two principal components."""
    left, spreads, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    points = np.zeros((len(rows), 2))
    points[:, : len(spreads)] = left[:, :2] * spreads[:2]
    signs = np.where(points[0] < 0, -1, 1)  # the SVD's own are arbitrary
    return points * signs


def plot_words(words: Sequence[str], vectors: Array, dims: tuple[int, int] | None, ax: Any) -> Any:
    """Plot each word's vector along the two `dims`, or if there are none along two principal components."""
    pyplot = import_extra("matplotlib.pyplot", "plot", "plot")
    if dims and not (len(dims) == 2 and all(0 <= dim < vectors.shape[-1] for dim in dims)):
        raise ConfigError(f"dims must be two numbers from 0 to {vectors.shape[-1] - 1} (got {dims}).")
    points = vectors[:, list(dims)] if dims else principal_plane(vectors)
    components = ["first principal component", "second principal component"]
    x_name, y_name = [f"dimension {dim}" for dim in dims] if dims else components
    if ax is None:
        _, ax = pyplot.subplots(figsize=(8, 6), layout="constrained")
    ax.scatter(*points.T, s=24, color="#2563eb")
    ax.margins(_MARGIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=x_name, ylabel=y_name)
    _label_dots(ax, words, points)
    return ax


def _label_dots(ax: Any, words: Sequence[str], points: Array) -> None:
    from matplotlib.transforms import Bbox

    ax.figure.draw_without_rendering()  # settles the layout, and so each dot's pixel
    families = font_families("".join(words))
    taken = [Bbox([dot - _DOT_CLEARANCE, dot + _DOT_CLEARANCE]) for dot in ax.transData.transform(points)]
    for word, point in zip(words, points, strict=True):
        label = ax.annotate(word, point, (0, 0), textcoords="offset points", fontfamily=families, parse_math=False)
        for x, y, side in (*_LABEL_PLACES, _LABEL_PLACES[0]):  # the first free place, or else the usual one
            label.set(position=(x, y), horizontalalignment=side)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent())


def plot_trend(rows: Trend, ax: Any, poles: AxisWords | None = None) -> Any:
    """Draw a word's trend, or that along an axis with these poles, into some axes or a new figure. Return the axes."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot", "plot_trend")
        _, ax = pyplot.subplots(figsize=_TREND_INCHES, layout="constrained")
    names = list(dict.fromkeys(row.slice for row in rows))
    lines: dict[str, list[tuple[float | None, ...]]] = {}
    for row in rows:
        label, value = _point(row)
        lines.setdefault(label, []).append((value, row.low, row.high))
    ends = [_as_label(", ".join(words)) for words in poles or ()]
    title = f"{ends[0]} (+) against {ends[1]} (−)" if ends else _as_label(rows[0].word)
    labels = [_as_label(label) for label in lines]
    ticks = [_as_label(name) for name in (path_endings(names) if any(map(is_absolute, names)) else names)]
    text = {"fontfamily": font_families("".join([title, *labels, *ticks])), "parse_math": False}

    positions = positions_of(names)
    places = np.array(positions or range(len(names)), float)
    step = np.diff(places).min() if len(places) > 1 else 1
    handles = []
    for at, points in enumerate(lines.values()):
        shift = (at - (len(lines) - 1) / 2) * min(_DODGE, 0.6 / len(lines)) * step
        marker = _MARKERS[at % len(_MARKERS)]
        handles.append(_draw_line(ax, places + shift, np.array(points, float), marker, is_joined=positions is not None))
    if positions is None or len(names) <= _MOST_TICKS // 2 or any(as_number(name) is None for name in names):
        _name_ticks(ax, places, ticks, text)
    else:
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    ax.update_datalim([(places[0] - step / 2, 0), (places[-1] + step / 2, 0)], updatey=False)  # empty slices too
    ax.autoscale_view()

    bars = ", with 95% intervals" if any(row.low is not None for row in rows) else ""
    ax.set_title(title, loc="left", **text)
    notes = [] if isinstance(rows[0], Rate) else [_SIZE_NOTE]
    if any(value is not None and low is None for points in lines.values() for value, low, _ in points):
        notes.append(_HOLLOW_NOTE)
    ax.set_xlabel("\n".join(notes), loc="right", color="dimgrey")
    ax.spines[["top", "right"]].set_visible(False)
    if isinstance(rows[0], Rate):
        ax.set_ylabel(f"per million tokens{bars}")
        ax.set_ylim(bottom=0)
        return ax
    ax.set_ylabel(f"cosine with the axis{bars}" if poles else f"cosine{bars}")
    if poles:
        ax.axhline(0, color="lightgrey", linewidth=1, zorder=0)
    legend = ax.legend(handles, [""] * len(labels), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for entry, label in zip(legend.get_texts(), labels, strict=True):
        entry.set(text=label, **text)  # a legend would leave out a label that starts with "_"
    return ax


def _point(row: Rate | Likeness | SliceProjection) -> tuple[str, float | None]:
    """Return the label of a row's line, and the row's value."""
    if isinstance(row, Likeness):
        return row.other, row.similarity
    return row.word, row.rate if isinstance(row, Rate) else row.score


def picture_format(path: str) -> str:
    """Return the format that a picture's name asks for, or raise an error if it cannot be drawn."""
    import_extra("matplotlib", "plot", "--plot")
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if suffix not in _PICTURE_FORMATS:
        raise ConfigError(f"{path}: a picture's name must end in {', '.join(f'.{each}' for each in _PICTURE_FORMATS)}.")
    return suffix


def save_trend(rows: Trend, path: str, overwrite: bool, poles: AxisWords | None = None) -> None:
    """Draw a trend into a file. This avoids pyplot, which may look for a display."""
    kind = picture_format(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=_TREND_INCHES, layout="constrained")
    plot_trend(rows, figure.subplots(), poles)
    with creating(path, overwrite) as file:
        figure.savefig(file, format=kind, dpi=150)


def _draw_line(ax: Any, places: Any, points: Any, marker: str, is_joined: bool) -> Any:
    """Draw one word's line. NaN leaves a gap, and a point without an interval is hollow and off the line."""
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
    """Label as many slices on the x axis as fit."""
    chosen = [0]
    for at, place in enumerate(places):
        if place - places[chosen[-1]] > (places[-1] - places[0]) / _MOST_TICKS:
            chosen.append(at)
    shown = [names[at] for at in chosen]
    is_crowded = len(shown) * max(map(len, shown)) > _LEVEL_CHARACTERS
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(places[chosen], shown, **text, **slant)


def _as_label(name: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in name)
    return printable if len(printable) <= _LONGEST_LABEL else printable[: _LONGEST_LABEL - 1] + "…"


def font_families(text: str) -> list[str]:
    """Return the default font's family, and then those of installed fonts that have the characters which it lacks."""
    from matplotlib import font_manager, ft2font

    default = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties()))
    families = [default.family_name]
    missing = {char for char in text if not default.get_char_index(ord(char))}
    # The system is asked afresh: Matplotlib's own list does not see a font that was installed later.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=_plainest_first):
        try:
            font = ft2font.FT2Font(path)
            if found := {char for char in missing if font.get_char_index(ord(char))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
        except (OSError, RuntimeError, NotImplementedError):
            continue
        missing -= found
        if not missing:
            break
    if missing:
        shown = "".join(sorted(missing)[:_MISSING_SHOWN])
        warn(f"No installed font has {shown}, which will show as boxes. {FONT_ADVICE}.")
        if _BOXES_FONT in font_manager.get_font_names():
            families.append(_BOXES_FONT)
    return families


def _plainest_first(font_path: str) -> tuple[bool, bool, str]:
    is_sans = "Sans" in font_path or "Gothic" in font_path
    return not is_sans, "Bold" in font_path, font_path
