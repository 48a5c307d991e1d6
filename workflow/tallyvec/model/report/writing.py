"""A report is one file, which holds the page's data, its style and its scripts."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from importlib.resources.abc import Traversable

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import listed
from tallyvec.model.collocations.queries import collocates
from tallyvec.model.export.files import creating
from tallyvec.model.export.plots import FONT_ADVICE
from tallyvec.model.groups.sides import SideArgument
from tallyvec.model.progress import showing_progress
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.report.slices import named_sides, slices_data
from tallyvec.model.report.word_map import map_layout, map_rows, word_map
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.stored.run import StoredRun
from tallyvec.store.documents import Json

_MIDDLING_RANK = 400  # of the rarer word in the default heat maps
# The scripts share one scope, and each may use those before it.
SCRIPTS = (
    *("elements", "lexicon", "downloads", "spelling", "selection", "commands", "search"),
    *("camera", "labels", "drawing", "gestures", "panel", "explorer"),
    *("rates", "slices", "changes", "keywords", "heat", "figures", "fonts", "main"),
)


def write_report(
    run: StoredRun, path: str, words: Sequence[str], slices: Sequence[SideArgument], overwrite: bool, progress: bool
) -> str:
    """Write the page, with `words` in its heat maps and `slices` compared, and return its path."""
    run = RedactedRun(run)
    run.vectors  # noqa: B018 - this refuses a run without vectors before any work
    frequent = np.argsort(-run.vocabulary.counts, kind="stable")  # imported words may be in any order
    heat_rows = list(dict.fromkeys(map(run.vocabulary.index, listed(words)))) or _default_heat_rows(run, frequent)
    compared = named_sides(
        run, [slices] if isinstance(slices, str | int | float) or hasattr(slices, "_stored") else slices
    )
    page_words = PageWords(run)
    with creating(path, overwrite) as file, tuned(), showing_progress(progress) as show, ThreadPoolExecutor(1) as pool:
        rows, units = map_rows(run, frequent, heat_rows)
        layout = pool.submit(map_layout, units)  # its work does not grow with the run, so Ctrl-C never waits long
        data: Json = {
            "summary": run.summary(),
            "config": run.config(),
            "warnings": run.warnings(),
            "singular_values": run.singular_values().tolist(),
            "font_advice": FONT_ADVICE,
            "heat": _heat_maps(run, heat_rows),
            "map": word_map(run, rows, units, page_words, show),
            "slices": slices_data(run, compared, rows, page_words, show) if compared or run.has_slice_vectors else None,
            "lexicon": page_words.data(),
        }
        show("laying out the map", 0)
        data["map"] |= layout.result()
        file.write(_page(data).encode("utf-8", "backslashreplace"))  # that is JSON's escape for a path's lone surrogate
    return path


def _default_heat_rows(run: StoredRun, frequent: Array) -> list[int]:
    """Return the 3 commonest words, whose counts are high with everything, and a rarer one with 6 collocates."""
    if len(frequent) <= 12:
        return frequent.tolist()
    middling = frequent[min(_MIDDLING_RANK, len(frequent) // 4)]
    found = [run.vocabulary.index(each.word) for each in collocates(run, run.vocabulary[middling], topn=6)]
    return list(dict.fromkeys([*frequent[:3], middling, *found]))


def _heat_maps(run: StoredRun, rows: list[int]) -> Json:
    words = [run.vocabulary[row] for row in rows]
    counts, ppmi = ([matrix.row(word)[rows].tolist() for word in words] for matrix in (run.counts, run.ppmi))
    return {"words": words, "counts": counts, "ppmi": ppmi}


def _page(data: Json) -> str:
    assets = resources.files(__package__) / "page"
    styles = sorted((each for each in assets.iterdir() if each.name.endswith(".css")), key=_style_order)
    as_json = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    parts = {
        "style": "\n".join(each.read_text("utf-8") for each in styles),
        "script": "\n".join((assets / f"{name}.js").read_text("utf-8") for name in SCRIPTS),
        "data": as_json.replace("<", "\\u003c"),  # so that no word can end the script
    }
    return re.sub(
        r"/\*(style|script|data)\*/", lambda slot: parts[slot[1]], (assets / "report.html").read_text("utf-8")
    )


def _style_order(sheet: Traversable) -> tuple[bool, str]:
    """Put the general sheet first, so that a feature's own rules win."""
    return sheet.name != "report.css", sheet.name
