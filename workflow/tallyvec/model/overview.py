"""A model in a line, and as a table for a notebook. Only the run's small records are read, and no array."""

import html

from tallyvec.errors import TallyvecError
from tallyvec.model.stored.run import StoredRun

_FIGURES = {
    "words": "words",
    "dims": "dimensions",
    "tokens": "tokens",
    "documents": "documents",
    "counts_nnz": "counted pairs",
}
_IN_A_LINE = ("words", "dimensions", "tokens")
_OF_TEXT_ONLY = ("tokens", "documents")
_SETTINGS = {  # by the stage that uses them
    "tokenize": ("tokenizer",),
    "count": ("window", "weighting"),
    "vectors": ("power", "subwords"),
}


def line(stored: StoredRun) -> str:
    figures = [f"{value} {label}" for label, value in _figures(stored).items() if label in _IN_A_LINE]
    return ", ".join([f"<tallyvec.Model at {stored.location}", *figures, f"up to {stored.stages[-1]}>"])


def table(stored: StoredRun) -> str:
    config = stored.config()
    rows = {"folder": stored.location}
    if config.get("name"):
        rows["name"] = config["name"]
    rows |= _figures(stored)
    if stored.has_slices:
        rows["slices.by"] = config["slices"]["by"]
    used = stored.stages if "tokenize" in stored.stages else set(stored.stages) - {"count"}  # an import has no window
    for stage in filter(used.__contains__, _SETTINGS):
        rows |= {f"{stage}.{key}": config[stage][key] for key in _SETTINGS[stage] if key in config[stage]}
    rows["stages"] = ", ".join(stored.stages)
    cells = "".join(
        f'<tr><th>{label}</th><td style="text-align: left">{html.escape(str(value))}</td></tr>'
        for label, value in rows.items()
    )
    # The classes keep MathJax from reading what stands between two dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>tallyvec.Model</caption>{cells}</table>'


def _figures(stored: StoredRun) -> dict[str, str]:
    try:
        summary = stored.summary()
    except TallyvecError:  # a repr must work on a model whose folder is gone; a query says what is wrong
        return {}
    unknown = () if "tokenize" in stored.stages else _OF_TEXT_ONLY
    return {label: f"{summary[key]:,}" for key, label in _FIGURES.items() if key in summary and key not in unknown}
