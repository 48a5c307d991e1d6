"""A user's own tokenizer: loading it, holding a run to one version of it, and calling it.

One in the user's files is known by their text, which travels to the workers. One that is in memory alone, or installed,
is known by what it holds, and a run stops where that is not what it began with.
"""

import contextlib
import functools
import hashlib
import importlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from tallyvec.corpus.tokenizers.behaviour import Behaviour
from tallyvec.corpus.tokenizers.user_modules import PrivateModules, Source, digest_of, is_installed, read_sources
from tallyvec.errors import ConfigError, InputError, warn

Segment = Callable[[str], Iterable[str]]

_SHOWN_CHARACTERS = 80


class EditedError(ConfigError):
    """The tokenizer is no longer the one that was fingerprinted."""


@dataclass
class _Loaded:
    function: Segment
    digest: str
    behaviour: Behaviour | None = None  # where the user can still change it
    is_used: bool = False  # and so may have filled a cache


_latest: dict[tuple[str, str], _Loaded] = {}  # by name and folder
_installed_files: dict[str, str] = {}  # by path, the hash that each had when this process first used it
_loading = threading.RLock()


@dataclass(frozen=True)
class Plugin:
    """The function that `module:function` named at one moment."""

    name: str
    folder: str
    digest: str
    sources: tuple[Source, ...] = field(repr=False, compare=False)
    loaded: _Loaded | None = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Plugin, (self.name, self.folder, self.digest, self.sources)  # a worker loads its own

    @classmethod
    def pin(cls, name: str, folder: str, for_queries: bool = False) -> "Plugin":
        with _loading, _explained(name):
            _search(folder)
            sources = read_sources(name.partition(":")[0], folder)
            loaded = _latest.get((name, folder))
            if loaded and loaded.is_used and not for_queries:  # a run starts afresh, as its workers do
                loaded = None
            if not loaded or loaded.digest != digest_of(sources):
                loaded = _load(name, sources)
                # A module that extends sys.path leads to more of the user's modules once it has run.
                if len(reached := read_sources(name.partition(":")[0], folder)) > len(sources):
                    sources = reached
                    loaded = _load(name, sources)
                _latest[name, folder] = loaded
        if not for_queries:
            _warn_of_unseen_state(name, loaded)
        return cls(name, folder, loaded.digest, sources, loaded)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Segment]:
        """Raises on leaving if the function was changed meanwhile, so that its task is never marked as done."""
        loaded = self.loaded or self._load_on_worker()
        self._check(loaded)
        loaded.is_used = True
        yield functools.partial(_call_checked, self.name, loaded.function)
        self._check(loaded)

    def _load_on_worker(self) -> _Loaded:
        with _loading, _explained(self.name):
            loaded = _latest.get((self.name, self.folder))
            if not loaded or loaded.digest != self.digest:
                _search(self.folder)
                loaded = _latest[self.name, self.folder] = _load(self.name, self.sources)
            return loaded

    def _check(self, loaded: _Loaded) -> None:
        if loaded.digest != self.digest or (loaded.behaviour and loaded.behaviour.is_redefined()):
            raise EditedError(
                f"tokenize.tokenizer: {self.name} changed during the run, or a worker has another version of it. "
                "Give every worker the same one, and run again."
            )


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except Exception as error:
        raise ConfigError(
            f"tokenize.tokenizer: cannot load {name} ({type(error).__name__}: {error}). "
            "Install its module, or put it beside the config."
        ) from None


def _search(folder: str) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)


def _load(name: str, sources: tuple[Source, ...]) -> _Loaded:
    module_name = name.partition(":")[0]
    if sources:
        return _Loaded(_function_in(PrivateModules(sources).load(module_name), name), digest_of(sources))
    module = importlib.import_module(module_name)
    function = _function_in(module, name)
    files = _file_hashes(name, [module, inspect.getmodule(function)])
    if _is_library(module):  # its objects fill caches of their own, so their state says nothing
        code = Behaviour(getattr(function, "__code__", None)).digest
        version = getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", "")
        return _Loaded(function, _hash(f"{code} {version} {files}".encode()))
    behaviour = Behaviour(function)
    return _Loaded(function, _hash(f"{behaviour.digest} {files}".encode()), behaviour)


def _function_in(module: ModuleType, name: str) -> Segment:
    function: Any = functools.reduce(getattr, name.partition(":")[2].split("."), module)
    if not callable(function):
        raise ConfigError(f"tokenize.tokenizer: {name} is not a function from a string to its tokens.")
    return function


def _is_library(module: ModuleType) -> bool:
    path = getattr(module, "__file__", None)
    return bool(path and module.__name__ != "__main__" and is_installed(path))


def _file_hashes(name: str, modules: Iterable[ModuleType | None]) -> list[str]:
    hashes = set()
    for module in filter(None, modules):
        path = getattr(module, "__file__", None)
        if not path or not Path(path).is_file():
            continue
        current = _hash(Path(path).read_bytes())
        if _is_library(module) and _installed_files.setdefault(path, current) != current:
            raise ConfigError(f"tokenize.tokenizer: {path} changed after {name} was imported. Restart Python.")
        hashes.add(current)
    return sorted(hashes)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _warn_of_unseen_state(name: str, loaded: _Loaded) -> None:
    if loaded.behaviour is None:
        if _was_configured_in_memory(name, loaded.function):
            warn(
                f"tokenize.tokenizer: {name} is run as its files have it, not with the values that it has in this "
                "Python. To use those, bind it to a name in your script or notebook and give __main__:that_name."
            )
        return
    opaque = [cls for cls in loaded.behaviour.opaque if cls.__module__.partition(".")[0] not in sys.stdlib_module_names]
    if opaque:
        warn(
            f"tokenize.tokenizer: {name} uses a {min(cls.__qualname__ for cls in opaque)}, whose settings cannot be "
            "read, so a change to them alone would reuse the old tokens. Build it in a file beside the config."
        )


def _was_configured_in_memory(name: str, function: Segment) -> bool:
    """Whether the user has imported the same code themselves, and it holds other values."""
    try:
        imported = _function_in(sys.modules[name.partition(":")[0]], name)
    except (KeyError, AttributeError, ConfigError):
        return False
    if imported is function:
        return False
    theirs = Behaviour(imported)
    ours = Behaviour(function)
    is_given_code = {code.co_filename for code in theirs.codes} - {code.co_filename for code in ours.codes}
    return bool(is_given_code) or (theirs.codes == ours.codes and theirs.digest != ours.digest)


def _call_checked(name: str, function: Segment, line: str) -> list[str]:
    try:
        result = function(line)
        tokens = None if isinstance(result, str) else list(result)
    except OSError:
        raise  # may pass
    except Exception as error:
        raise InputError(
            f"tokenize.tokenizer: {name} raised {type(error).__name__}: {error}, "
            f"on the line {line[:_SHOWN_CHARACTERS]!r}. Mend it."
        ) from None
    if tokens is None or not all(isinstance(token, str) for token in tokens):
        shown = repr(result)[:_SHOWN_CHARACTERS]
        raise ConfigError(f"tokenize.tokenizer: {name} must return a list of strings, but gave {shown}.")
    return tokens
