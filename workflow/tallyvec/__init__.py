"""tallyvec makes count-based word vectors from a corpus of any size.

model = tallyvec.run("config.yaml")  # or tallyvec.fit(texts)
model.most_similar("car")
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from tallyvec.errors import ConfigError, DamagedError, InputError, TallyvecError, TallyvecWarning, UnknownWordError
from tallyvec.version import __version__

if TYPE_CHECKING:
    from tallyvec.api.fitting import fit
    from tallyvec.api.running import run
    from tallyvec.api.sweeping import sweep
    from tallyvec.model.collocations.measures import pmi
    from tallyvec.model.model import Model
    from tallyvec.model.opening import open

__all__ = [
    "ConfigError",
    "DamagedError",
    "InputError",
    "Model",
    "TallyvecError",
    "TallyvecWarning",
    "UnknownWordError",
    "__version__",
    "fit",
    "open",
    "pmi",
    "run",
    "sweep",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())  # silent until the program asks for a log

# Imported on first use, so that the command line starts at once.
_MODULE_OF = {
    "fit": "api.fitting",
    "run": "api.running",
    "sweep": "api.sweeping",
    "open": "model.opening",
    "Model": "model.model",
    "pmi": "model.collocations.measures",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":  # not in __all__, since it needs an extra
        return importlib.import_module("tallyvec.sklearn")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tallyvec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tallyvec.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
