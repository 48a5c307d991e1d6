"""Word maps with Matplotlib, and the fonts that any picture of words needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, import_extra, warn
from tallyvec.kernels.arrays import Array

FONT_ADVICE = (
    "Install Noto Sans CJK or NanumGothic (Debian and Ubuntu: apt install fonts-noto-cjk, or fonts-nanum; "
    "macOS: brew install --cask font-noto-sans-cjk)"
)
_DOT_AREA = 24  # square points
_DOT_COLOR = "#2563eb"
_DOT_CLEARANCE = 2  # pixels around a dot's centre that no label covers
_FIGURE_INCHES = (8, 6)
_MARGIN = 0.12  # of each axis, as room for the outermost labels
_MISSING_SHOWN = 5  # characters
# Offsets in points, nearest first: beside a word's dot, then ever higher and lower.
_LABEL_PLACES = [(x, y, side) for y in (3, -11, 17, -25, 31, -39) for x, side in ((5, "left"), (-5, "right"))]


def principal_plane(rows: Array) -> Array:
    """Each row's place along the two axes of widest spread."""
    left, spreads, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    points = np.zeros((len(rows), 2))
    points[:, : len(spreads)] = left[:, :2] * spreads[:2]
    signs = np.where(points[0] < 0, -1, 1)  # the SVD's own are arbitrary
    return points * signs


def plot_words(words: Sequence[str], rows: Array, dims: tuple[int, int] | None, ax: Any) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot", "plot")
    if dims and not (len(dims) == 2 and all(0 <= dim < rows.shape[-1] for dim in dims)):
        raise ConfigError(f"dims must be two numbers from 0 to {rows.shape[-1] - 1} (got {dims}).")
    if dims:
        points = rows[:, list(dims)]
        x_name, y_name = (f"dimension {dim}" for dim in dims)
    else:
        points = principal_plane(rows)
        x_name, y_name = "first principal component", "second principal component"
    if ax is None:
        _, ax = pyplot.subplots(figsize=_FIGURE_INCHES, layout="constrained")
    ax.scatter(*points.T, s=_DOT_AREA, color=_DOT_COLOR)
    ax.margins(_MARGIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=x_name, ylabel=y_name)
    _label(ax, words, points)
    return ax


def _label(ax: Any, words: Sequence[str], points: Array) -> None:
    from matplotlib.transforms import Bbox

    ax.figure.draw_without_rendering()  # settles the layout, and so each dot's pixel
    families = families_for("".join(words))
    taken = [Bbox([dot - _DOT_CLEARANCE, dot + _DOT_CLEARANCE]) for dot in ax.transData.transform(points)]
    for word, point in zip(words, points, strict=True):
        label = ax.annotate(word, point, (0, 0), textcoords="offset points", fontfamily=families, parse_math=False)
        for x, y, side in (*_LABEL_PLACES, _LABEL_PLACES[0]):  # the first free place, or else the usual one
            label.set(position=(x, y), horizontalalignment=side)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent())


def families_for(text: str) -> list[str]:
    """The default font, then installed ones that have the characters which it lacks."""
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
    return families


def _plainest_first(font_path: str) -> tuple[bool, bool, str]:
    is_sans = "Sans" in font_path or "Gothic" in font_path
    return not is_sans, "Bold" in font_path, font_path
