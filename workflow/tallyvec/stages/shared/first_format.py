"""Format 1 had one chain of stages, so its manifest does not say how they are joined."""

import copy

from tallyvec.store.manifest import Run

_INPUTS = {
    "tokenize": [],
    "vocab": ["tokenize"],
    "count": ["tokenize", "vocab"],
    "reduce": ["count"],
    "ppmi": ["vocab", "reduce"],
    "svd": ["ppmi"],
    "vectors": ["vocab", "svd"],
}
_INTERMEDIATE = ("tokenize", "count")


def complete_entries(run: Run) -> None:
    for name, entry in run.stages.items():
        if entry.inputs is None:
            entry.inputs = _INPUTS.get(name, [])
            entry.intermediate = name in _INTERMEDIATE


def completed(run: Run) -> Run:
    """A copy, with its entries complete."""
    run = copy.deepcopy(run)
    complete_entries(run)
    return run
