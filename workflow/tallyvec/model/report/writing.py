"""Gathering the page's data, and putting it into one file with the style and the scripts."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.kernels.arrays import Array
from tallyvec.model.export.files import creating
from tallyvec.model.export.plot import FONT_ADVICE
from tallyvec.model.progress import Show
from tallyvec.model.report.heat import heat_maps, heat_rows
from tallyvec.model.report.lexicon import Lexicon
from tallyvec.model.report.slices import named_slices, slices_data
from tallyvec.model.report.word_map import map_rows, word_map
from tallyvec.model.run_view import RunView
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.stored.run import StoredRun
from tallyvec.store.documents import Json

# They share one scope, and each may use those before it.
SCRIPTS = (
    *("elements", "lexicon", "spelling", "selection", "commands", "search"),
    *("camera", "labels", "drawing", "gestures", "panel", "explorer"),
    *("rates", "slices", "heat", "figures", "fonts", "main"),
)


def write_report(
    view: RunView, path: str, words: Sequence[str], slices: Sequence[str | float], overwrite: bool, show: Show
) -> str:
    view = RunView(RedactedRun(view.stored))
    view.vectors  # noqa: B018 - a run without vectors is refused before any work
    frequent = np.argsort(-view.vocabulary.counts, kind="stable")  # imported words may be in any order
    wanted = heat_rows(view, frequent, words)
    compared = named_slices(view, slices)
    with creating(path, overwrite) as file, tuned():
        page = _page(_data(view, frequent, wanted, compared, show))
        file.write(page.encode("utf-8", "backslashreplace"))  # a path may hold lone surrogates, which JSON escapes so
    return path


def _data(view: RunView, frequent: Array, wanted: list[int], compared: list[int], show: Show) -> Json:
    stored = view.stored
    lexicon = Lexicon(view)
    rows, units = map_rows(view, frequent, wanted)
    return {
        "summary": stored.summary(),
        "config": stored.config(),
        "warnings": stored.warnings(),
        "location": _location(stored),
        "singular_values": stored.singular_values().tolist(),
        "font_advice": FONT_ADVICE,
        "heat": heat_maps(view, wanted),
        "map": word_map(view, rows, units, lexicon, show),
        "slices": slices_data(view, compared, rows, lexicon, show) if stored.has_slice_vectors else None,
        "lexicon": lexicon.data(),
    }


def _location(stored: StoredRun) -> str:
    """For the page's commands: the folder's name where that alone leads to it, and else a placeholder."""
    folder = Path(stored.location)
    return folder.name if folder.parent == Path.cwd() else "RUN"


def _page(data: Json) -> str:
    assets = resources.files(__package__) / "page"
    as_json = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    parts = {
        "style": (assets / "report.css").read_text("utf-8"),
        "script": "\n".join((assets / f"{name}.js").read_text("utf-8") for name in SCRIPTS),
        "data": as_json.replace("<", "\\u003c"),  # so that no word can end the script
    }
    return re.sub(
        r"/\*(style|script|data)\*/", lambda slot: parts[slot[1]], (assets / "report.html").read_text("utf-8")
    )
