"""These functions give a model's `repr`, and its HTML table for notebooks. Neither reads an array."""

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


def as_line(run: StoredRun) -> str:
    figures = [f"{value} {label}" for label, value in _figures(run).items() if label in _IN_A_LINE]
    return ", ".join([f"<tallyvec.Model at {run.location}", *figures, f"up to {run.stages[-1]}>"])


def as_html(run: StoredRun) -> str:
    config = run.config()
    rows = {"folder": run.location}
    if config["name"]:
        rows["name"] = config["name"]
    rows |= _figures(run)
    if run.has_slices:
        rows["slices.by"] = config["slices"]["by"]
    used = run.stages if "tokenize" in run.stages else set(run.stages) - {"count"}  # an import has no window
    for stage in filter(used.__contains__, _SETTINGS):
        rows |= {f"{stage}.{key}": config[stage][key] for key in _SETTINGS[stage]}
    rows["stages"] = ", ".join(run.stages)
    cells = "".join(
        f'<tr><th>{label}</th><td style="text-align: left">{html.escape(str(value))}</td></tr>'
        for label, value in rows.items()
    )
    # The classes keep MathJax from reading what stands between two dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>tallyvec.Model</caption>{cells}</table>'


def _figures(run: StoredRun) -> dict[str, str]:
    try:
        summary = run.summary()
    except TallyvecError:  # a repr must work on a model whose folder is gone; a query says what is wrong
        return {}
    unknown = () if "tokenize" in run.stages else _OF_TEXT_ONLY
    return {label: f"{summary[key]:,}" for key, label in _FIGURES.items() if key in summary and key not in unknown}
