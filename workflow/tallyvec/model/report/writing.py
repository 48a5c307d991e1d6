"""A report is one file, which holds the page's data, its style and its scripts."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from importlib.resources.abc import Traversable

import numpy as np

from tallyvec.engine.jobs.tuning import tuned
from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import listed
from tallyvec.model.collocations.queries import collocates
from tallyvec.model.export.files import creating
from tallyvec.model.export.plots import FONT_ADVICE
from tallyvec.model.groups.sides import SideArgument
from tallyvec.model.methods.paragraph import methods
from tallyvec.model.progress import showing_progress
from tallyvec.model.report.axis import AxisArgument, axis_data, poles_of
from tallyvec.model.report.changes import ROWS
from tallyvec.model.report.examples import examples_data
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.report.slices import named_sides, slices_data
from tallyvec.model.report.word_map import map_layout, map_rows, word_map
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.stored.corpus_files import is_fitted
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.slice import StoredSlice
from tallyvec.model.stored.text import StoredText
from tallyvec.store.documents import Json

_MIDDLING_RANK = 400  # of the rarer word in the default heat maps
# The scripts share one scope, and each may use those before it.
SCRIPTS = (
    *("elements", "lexicon", "downloads", "spelling", "selection", "commands", "search"),
    *("camera", "labels", "drawing", "gestures", "panel", "explorer"),
    *("rates", "slices", "changes", "keywords", "heat", "figures", "fonts"),
    *("examples", "axis", "methods", "main"),
)


def write_report(
    whole: StoredRun,
    path: str,
    words: Sequence[str],
    slices: Sequence[SideArgument],
    examples: bool,
    axis: AxisArgument | None,
    overwrite: bool,
    progress: bool,
) -> str:
    """Write the page, with `words` in its heat maps and `slices` compared, and return its path."""
    run = RedactedRun(whole)
    run.vectors  # noqa: B018 - this refuses a run without vectors before any work
    frequent = np.argsort(-run.vocabulary.counts, kind="stable")  # imported words may be in any order
    named_rows = list(dict.fromkeys(map(run.vocabulary.index, listed(words))))
    heat_rows = named_rows or _default_heat_rows(run, frequent)
    compared = named_sides(
        run, [slices] if isinstance(slices, str | int | float) or hasattr(slices, "_stored") else slices
    )
    has_sides = bool(compared) or run.has_slice_vectors
    if (examples or axis is not None) and not has_sides:
        raise ConfigError(
            f"A report's {'examples are' if examples else 'axis is'} for comparing slices or groups, and the run in "
            f"{run.location} has no slices with vectors. Name two groups, as in --slice party=Whig --slice "
            "party=Democratic, or run its config to the end with `slices`."
        )
    text = StoredText(whole) if examples else None  # this refuses a run without its tokens before any work
    poles = None if axis is None else poles_of(run, axis)
    page_words = PageWords(run)
    with creating(path, overwrite) as file, tuned(), showing_progress(progress) as show, ThreadPoolExecutor(1) as pool:
        rows, units = map_rows(run, frequent, heat_rows)
        layout = pool.submit(map_layout, units)  # its work does not grow with the run, so Ctrl-C never waits long
        data: Json = {
            "summary": run.summary(),
            "config": run.config(),
            "is_fitted": is_fitted(whole),
            "warnings": run.warnings(),
            "singular_values": run.singular_values().tolist(),
            "font_advice": FONT_ADVICE,
            "heat": _heat_maps(run, heat_rows),
            "map": word_map(run, rows, units, page_words, show),
            "slices": slices_data(run, compared, rows, page_words, show) if has_sides else None,
        }
        groups = compared if has_sides and data["slices"]["has_groups"] else []
        if text:
            sides = {at: groups[at] if groups else StoredSlice(run, at) for at in data["slices"]["compared"]}
            wanted = [*itertools.product(named_rows, sides), *_table_words(data["slices"], page_words)]
            data["examples"] = examples_data(text, whole, sides, wanted, page_words, show)
        if poles:
            show("scoring words on the axis", 0)
            others = [*(row for row, _ in _table_words(data["slices"], page_words)), *rows.tolist()]
            data["axis"] = axis_data(run, poles, groups, named_rows, others, page_words)
        tests = _tests_shown(data)
        data["methods"] = {"text": methods(run, tests, None, is_for_report=True), "tests": tests}
        data["lexicon"] = page_words.data()
        show("laying out the map", 0)
        data["map"] |= layout.result()
        file.write(_page(data).encode("utf-8", "backslashreplace"))  # that is JSON's escape for a path's lone surrogate
    return path


def _tests_shown(data: Json) -> list[str]:
    """Return the tests that have results on the page. A saved model or small slices may give no changes."""
    slices = data["slices"] or {"keywords": {}, "changes": {}}
    is_shown = {
        "keywords": bool(slices["keywords"]),
        "changes": any("rows" in found for found in slices["changes"].values()),
        "axis": "axis" in data,
    }
    return list(itertools.compress(is_shown, is_shown.values()))


def _table_words(slices: Json, page_words: PageWords) -> Iterator[tuple[int, int]]:
    """Yield the row of each word in the pairs' tables with each side of its pair, starting with the first pair."""
    rows = page_words.rows.tolist()
    for key in dict.fromkeys([*slices["changes"], *slices["keywords"]]):
        a, b = map(int, key.split(","))
        changed = slices["changes"].get(key, {}).get("rows", [])
        for table in (changed, slices["keywords"][key], slices["keywords"][f"{b},{a}"]):
            yield from itertools.product((rows[place] for place, *_ in table[:ROWS]), (a, b))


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
