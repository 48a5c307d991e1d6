"""A user's own tokenizer: loading it, holding a run to one version of it, and calling it.

One in the user's files is known by their text, which travels to the workers. One that is in memory alone, or installed,
is known by what it holds, and a run stops where that is not what it began with. Each is also known by its
dependencies.
"""

import contextlib
import functools
import hashlib
import importlib
import inspect
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from tallyvec.corpus.tokenizers.custom.behaviour import Behaviour
from tallyvec.corpus.tokenizers.custom.dependencies import Dependencies
from tallyvec.corpus.tokenizers.custom.user_modules import PrivateModules, Source, digest_of, is_installed, read_sources
from tallyvec.errors import ConfigError, InputError, warn

Segment = Callable[[str], Iterable[str]]

_SHOWN_CHARACTERS = 80


class EditedError(ConfigError):
    """The tokenizer is no longer the one that was fingerprinted."""


@dataclass
class _Loaded:
    function: Segment
    code: str  # a digest
    dependencies: Dependencies
    files: dict[Path, str]  # their hashes when it was loaded
    behaviour: Behaviour | None = None  # where the user can still change it
    before_use: Behaviour | None = None  # to compare with a copy that the user has imported
    may_be_stale: bool = False  # a file has changed under a function in memory, which may hold either version
    is_repeated: bool = False  # its module has run before in this process, and may have changed a library twice
    is_used: bool = False  # and so may have filled a cache
    serves: str | None = None  # on a worker, the digest of the plugin that it was loaded for


_latest: dict[tuple[str, str], _Loaded] = {}  # by name and folder
_installed_files: dict[str, str] = {}  # by path, the hash that each had when this process first used it
_loading = threading.RLock()


@dataclass(frozen=True)
class Plugin:
    """The function that `module:function` named at one moment."""

    name: str
    folder: str
    digest: str  # of all that its tokens depend on; where that cannot be known, one that never recurs
    code: str
    file_hashes: frozenset[str]
    library_state: str | None  # None where a worker's cannot be expected to be the same
    sources: tuple[Source, ...] = field(repr=False, compare=False)
    loaded: _Loaded | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"loaded": None}  # a worker loads its own

    @classmethod
    def pin(cls, name: str, folder: str, for_queries: bool = False) -> "Plugin":
        with _loading, _explained(name):
            _search(folder)
            sources = read_sources(name.partition(":")[0], folder)
            loaded = _latest.get((name, folder))
            is_current = loaded and loaded.code == digest_of(sources) and loaded.files == loaded.dependencies.files()
            if not loaded or not is_current or (loaded.is_used and not for_queries):  # a run starts afresh
                loaded = _load(name, folder, sources)
                # A module that extends sys.path leads to more of the user's modules once it has run.
                if len(reached := read_sources(name.partition(":")[0], folder)) > len(sources):
                    sources = reached
                    loaded = _load(name, folder, sources)
        found = loaded.dependencies
        state = None if for_queries else found.library_state()
        is_unknown = not for_queries and (_has_unseen_state(name, loaded) or loaded.may_be_stale)
        data = sorted((path.name, each) for path, each in loaded.files.items())  # no folders, as a project may move
        digest = uuid.uuid4().hex if is_unknown else _hash(repr((loaded.code, data, found.versions(), state)).encode())
        hashes = frozenset((loaded.files | found.files_written()).values())  # a worker may read the driver's cache
        return cls(name, folder, digest, loaded.code, hashes, None if loaded.is_repeated else state, sources, loaded)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Segment]:
        """Raises on leaving if the function was changed meanwhile, so that its task is never marked as done."""
        loaded = self.loaded or self._load_on_worker()
        self._check_code(loaded)
        loaded.is_used = True
        opened = Dependencies(self.folder)
        with opened.noting_opens():
            yield functools.partial(_call_checked, self.name, loaded.function)
        self._check_code(loaded)
        self._check_files(opened)

    def _load_on_worker(self) -> _Loaded:
        with _loading, _explained(self.name):
            loaded = _latest.get((self.name, self.folder))
            if not loaded or loaded.serves != self.digest:
                _search(self.folder)
                loaded = _load(self.name, self.folder, self.sources)
                if self.sources:  # any other may have been loaded, unobserved, before the driver traced it
                    self._check_files(loaded.dependencies)
                self._check_library_state(loaded)
                loaded.serves = self.digest
            return loaded

    def _check_code(self, loaded: _Loaded) -> None:
        if loaded.code != self.code or (loaded.behaviour and loaded.behaviour.is_redefined()):
            raise EditedError(
                f"tokenize.tokenizer: {self.name} changed during the run, or a worker has another version of it. "
                "Give every worker the same one, and run again."
            )

    def _check_files(self, dependencies: Dependencies) -> None:
        for path, digest in dependencies.files_read().items():
            if digest not in self.file_hashes:
                raise EditedError(
                    f"tokenize.tokenizer: {self.name} read {path}, which changed during the run, differs on a worker, "
                    "or is read only for some lines. Have it read on import or on the first call, and run again."
                )

    def _check_library_state(self, loaded: _Loaded) -> None:
        if self.library_state and not loaded.is_repeated and self.library_state != loaded.dependencies.library_state():
            raise EditedError(
                f"tokenize.tokenizer: a library that {self.name} uses has other settings on a worker, as after a call "
                "of jieba.add_word here. Make such calls in the tokenizer's module, or set compute.scheduler: threads."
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


def _load(name: str, folder: str, sources: tuple[Source, ...]) -> _Loaded:
    module_name = name.partition(":")[0]
    earlier = _latest.get((name, folder))
    if sources:
        found = Dependencies(folder)
        with found.tracing():
            function = _function_in(PrivateModules(sources).load(module_name), name)
        before_use = Behaviour(function) if module_name in sys.modules else None
        found.try_out(function)
        loaded = _Loaded(function, digest_of(sources), found, found.files(), None, before_use)
        loaded.is_repeated = earlier is not None
    else:  # it cannot be loaded afresh, and may not open its files again
        found = earlier.dependencies if earlier else Dependencies(folder, package=module_name.partition(".")[0])
        with found.tracing():
            module = importlib.import_module(module_name)
        function = _function_in(module, name)
        found.try_out(function)
        code, behaviour = _identify(name, module, function)
        loaded = _Loaded(function, code, found, found.files(), behaviour)
        if earlier:
            loaded.may_be_stale = earlier.may_be_stale or not earlier.files.items() <= loaded.files.items()
    _latest[name, folder] = loaded
    return loaded


def _identify(name: str, module: ModuleType, function: Segment) -> tuple[str, Behaviour | None]:
    """The digest of a function that is installed or in memory."""
    files = _file_hashes(name, [module, inspect.getmodule(function)])
    if _is_library(module):  # its objects fill caches of their own, so their state says nothing
        code = Behaviour(getattr(function, "__code__", None)).digest
        version = getattr(sys.modules.get(module.__name__.partition(".")[0]), "__version__", "")
        return _hash(f"{code} {version} {files}".encode()), None
    behaviour = Behaviour(function)
    return _hash(f"{behaviour.digest} {files}".encode()), behaviour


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


def _has_unseen_state(name: str, loaded: _Loaded) -> bool:
    """Whether the function holds settings that cannot be read. It warns of those, and of settings that go unused."""
    if loaded.behaviour is None:
        if _was_configured_in_memory(name, loaded):
            warn(
                f"tokenize.tokenizer: {name} is run as its files have it, not with the values that it has in this "
                "Python. To use those, bind it to a name in your script or notebook and give __main__:that_name."
            )
        return False
    opaque = [cls for cls in loaded.behaviour.opaque if cls.__module__.partition(".")[0] not in sys.stdlib_module_names]
    if opaque:
        warn(
            f"tokenize.tokenizer: {name} uses a {min(cls.__qualname__ for cls in opaque)}, whose settings cannot be "
            "read, so every run tokenizes the corpus again. To reuse the tokens, build it in a file beside the config."
        )
    return bool(opaque)


def _was_configured_in_memory(name: str, loaded: _Loaded) -> bool:
    """Whether the user has imported the same code themselves, and it holds other values."""
    try:
        imported = _function_in(sys.modules[name.partition(":")[0]], name)
    except (KeyError, AttributeError, ConfigError):
        return False
    if imported is loaded.function:
        return False
    theirs = Behaviour(imported)
    ours = loaded.before_use or Behaviour(loaded.function)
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
