"""These are the errors and warnings that tallyvec raises. A message names the place, the cause and the remedy."""

import importlib
import sys
import warnings
from types import ModuleType


class TallyvecError(Exception):
    """Something failed that the user can act on."""

    exit_code = 1


class ConfigError(TallyvecError, ValueError):
    """A setting or an argument is wrong."""

    exit_code = 2


class InputError(TallyvecError, ValueError):
    """An input file is missing, malformed or ambiguous."""

    exit_code = 2


class ReaderMemoryError(InputError):
    """Reading a file takes `need` bytes of memory. `remedy` says how to read it with less."""

    def __init__(self, need: int, cause: str, remedy: str, place: str = "") -> None:
        super().__init__(need, cause, remedy)
        self.need, self.cause, self.remedy = need, cause, remedy
        self.place = place  # if empty, a caller that knows the file fills it in

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}. To read it, {self.remedy}."


class ZstdWindowError(ReaderMemoryError):
    """A zstd file's window does not fit in memory."""


class UnknownWordError(TallyvecError, KeyError):
    """A query names a word that the model does not know."""

    exit_code = 2

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it


class StorageError(TallyvecError):
    """A file cannot be written or reached."""


class BusyError(TallyvecError):
    """Another run has locked the output folder."""


class DamagedError(TallyvecError):
    """A stored file is missing or is not what was written."""

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(key, reason)
        self.key, self.reason = key, reason

    def __str__(self) -> str:
        return (
            f"{self.key} in the run folder is damaged: {self.reason}. "
            "Run `tallyvec verify` on the folder, then `tallyvec run` to recompute it."
        )


class TallyvecWarning(UserWarning):
    """The work went on, but its result may not be what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, TallyvecWarning, stacklevel=3)


def missing_extra(package: str, extra: str, purpose: str) -> ConfigError:
    remedy = (
        f"In a clone of tallyvec, run: pip install '.[{extra}]'. "
        f"If you installed from a wheel or a git URL, run: pip install 'tallyvec[{extra}] @ URL'"
    )
    if extra == "gensim" and sys.version_info >= (3, 14):  # as in pyproject.toml
        remedy = (
            "tallyvec[gensim] leaves it out from Python 3.14 on, for which gensim 4.4 has no wheel. "
            "Use Python 3.13, or try: pip install gensim (this may need a C compiler)"
        )
    return ConfigError(f"{purpose} needs {package}, which is not installed. {remedy}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra(module.partition(".")[0], extra, purpose) from None
