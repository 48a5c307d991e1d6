"""Word maps with Matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError, import_extra, warn
from tallyvec.kernels.arrays import Array

FONT_ADVICE = (
    "Install Noto Sans CJK or NanumGothic (Debian and Ubuntu: apt install fonts-noto-cjk, or fonts-nanum; "
    "macOS: brew install --cask font-noto-sans-cjk)"
)
# Offsets in points, nearest first: beside a word's dot, then ever higher and lower.
_LABEL_PLACES = [(x, y, side) for y in (3, -11, 17, -25, 31, -39) for x, side in ((5, "left"), (-5, "right"))]


def principal_plane(rows: Array) -> Array:
    """Each row's place along the two axes of widest spread."""
    left, spreads, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    points = np.zeros((len(rows), 2))
    points[:, : len(spreads)] = left[:, :2] * spreads[:2]
    return points * np.where(points[0] < 0, -1, 1)


def plot_words(words: Sequence[str], rows: Array, dims: tuple[int, int] | None, ax: Any) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot", "plot")
    if dims and not (len(dims) == 2 and all(0 <= dim < rows.shape[-1] for dim in dims)):
        raise ConfigError(f"dims must be two numbers from 0 to {rows.shape[-1] - 1} (got {dims}).")
    points = rows[:, list(dims)] if dims else principal_plane(rows)
    ax = ax or pyplot.subplots(figsize=(8, 6), layout="constrained")[1]
    ax.scatter(*points.T, s=24, color="#2563eb")
    ax.margins(0.12)
    ax.spines[["top", "right"]].set_visible(False)
    names = (
        [f"dimension {dim}" for dim in dims] if dims else ["first principal component", "second principal component"]
    )
    ax.set(xlabel=names[0], ylabel=names[1])

    from matplotlib.transforms import Bbox

    ax.figure.draw_without_rendering()
    families, taken = (
        _families_for("".join(words)),
        [Bbox([dot - 2, dot + 2]) for dot in ax.transData.transform(points)],
    )
    for word, point in zip(words, points, strict=True):
        label = ax.annotate(word, point, (0, 0), textcoords="offset points", fontfamily=families, parse_math=False)
        for x, y, side in (*_LABEL_PLACES, _LABEL_PLACES[0]):  # the first free place, or else the usual one
            label.set(position=(x, y), horizontalalignment=side)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent())
    return ax


def _families_for(text: str) -> list[str]:
    """The default font, then installed ones that have the characters which it lacks."""
    from matplotlib import font_manager, ft2font

    default = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties()))
    families, missing = [default.family_name], {char for char in text if not default.get_char_index(ord(char))}
    # The system is asked afresh: Matplotlib's own list does not see a font that was installed later.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: (not ("Sans" in path or "Gothic" in path), "Bold" in path, path)):
        try:
            font = ft2font.FT2Font(path)
            if found := {char for char in missing if font.get_char_index(ord(char))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
        except (OSError, RuntimeError, NotImplementedError):
            continue
        if not (missing := missing - found):
            break
    if missing:
        warn(f"No installed font has {''.join(sorted(missing)[:5])}, which will show as boxes. {FONT_ADVICE}.")
    return families
