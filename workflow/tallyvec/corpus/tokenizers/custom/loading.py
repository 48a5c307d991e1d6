"""A user's tokenizer is loaded and fingerprinted once, and the whole run uses that one version of it.

A function in the user's files is identified by their text, which is sent to the workers. One that is installed or only
in memory cannot be loaded afresh, so a run stops if it changes. Data files and libraries count for both kinds.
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

from tallyvec.corpus.tokenizers.custom.dependencies import Dependencies
from tallyvec.corpus.tokenizers.custom.snapshot import Snapshot
from tallyvec.corpus.tokenizers.custom.user_modules import (
    ModuleSource,
    PrivateModules,
    digest_of,
    is_installed,
    is_users,
    library_version,
    read_sources,
    text_hash,
)
from tallyvec.errors import ConfigError, InputError, warn

SplitLine = Callable[[str], Iterable[str]]

_SHOWN_CHARACTERS = 80


class TokenizerChangedError(ConfigError):
    """The tokenizer has changed since it was fingerprinted."""


@dataclass
class _Loaded:
    """This process has loaded this tokenizer, and knows these things about it."""

    function: SplitLine
    code_digest: str
    dependencies: Dependencies
    files: dict[Path, str]  # the data files' hashes at that time
    live: Snapshot | None = None  # of a function in memory, which the user can still redefine
    unused: Snapshot | None = None  # taken before the first call, to compare with a copy that the user imported
    may_be_stale: bool = False  # one of its files has changed, and it may still hold the old content
    is_reloaded: bool = False  # its module has run before in this process, and may have changed a library twice
    is_used: bool = False  # it has seen text, and may have filled a cache
    loaded_for: str | None = None  # on a worker, the digest that it was checked against


_latest: dict[tuple[str, str], _Loaded] = {}  # by name and folder
_imported_files: dict[Path, str] = {}  # the hash of each ordinarily imported file when this process first used it
_loading = threading.RLock()


@dataclass(frozen=True)
class PinnedFunction:
    """A pinned function is what `module:function` named at one moment, with all that a worker needs to load it."""

    name: str
    folder: str
    digest: str  # of everything that its tokens depend on, or random if that cannot be known
    code_digest: str
    file_hashes: frozenset[str]
    library_state: str | None  # None if a worker's cannot be expected to match
    sources: tuple[ModuleSource, ...] = field(repr=False, compare=False)
    loaded: _Loaded | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"loaded": None}  # a worker loads its own

    @classmethod
    def pin(cls, name: str, folder: str, for_queries: bool = False) -> "PinnedFunction":
        """Load and fingerprint a function. For a run, one that has seen text is loaded again, without its caches."""
        module_name = name.partition(":")[0]
        with _loading_from(folder, name):
            sources = read_sources(module_name, folder)
            loaded = _latest.get((name, folder))
            if (
                not loaded
                or (loaded.is_used and not for_queries)
                or loaded.code_digest != digest_of(sources)
                or loaded.files != loaded.dependencies.files()
            ):
                loaded = _load(name, folder, sources)
                # A module that extends sys.path leads to more of the user's modules once it has run.
                if len(reached := read_sources(module_name, folder)) > len(sources):
                    sources = reached
                    loaded = _load(name, folder, sources)
        found = loaded.dependencies
        state, is_unknown = None, False
        if not for_queries:
            _warn_of_settings(name, loaded)
            state = found.library_state()
            is_unknown = loaded.may_be_stale or bool(loaded.live and loaded.live.unreadable)
        data = sorted((path.name, each) for path, each in loaded.files.items())  # by name, as a project may move
        known = f"{loaded.code_digest} {data} {found.versions()} {state}"
        digest = uuid.uuid4().hex if is_unknown else text_hash(known)
        hashes = frozenset((loaded.files | found.files_written()).values())  # a worker may read the driver's cache
        expected_state = None if loaded.is_reloaded else state
        return cls(name, folder, digest, loaded.code_digest, hashes, expected_state, sources, loaded)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[SplitLine]:
        """Provide the function. Raise on exit if it changed meanwhile, so that its task is not marked as done."""
        loaded = self.loaded or self._load_on_worker()
        self._check_code(loaded)
        loaded.is_used = True
        opened = Dependencies(self.folder)
        with opened.noting_opens():
            yield functools.partial(_call_checked, self.name, loaded.function)
        self._check_code(loaded)
        self._check_files(opened)

    def _load_on_worker(self) -> _Loaded:
        with _loading_from(self.folder, self.name):
            loaded = _latest.get((self.name, self.folder))
            if not loaded or loaded.loaded_for != self.digest:
                loaded = _load(self.name, self.folder, self.sources)
                if self.sources:  # an installed tokenizer may have read files before the driver traced it
                    self._check_files(loaded.dependencies)
                self._check_library_state(loaded)
                loaded.loaded_for = self.digest
            return loaded

    def _check_code(self, loaded: _Loaded) -> None:
        if loaded.code_digest != self.code_digest or (loaded.live and loaded.live.is_redefined()):
            raise TokenizerChangedError(
                f"tokenize.tokenizer: {self.name} changed during the run, or a worker has another version of it. "
                "Give every worker the same one, and run again."
            )

    def _check_files(self, dependencies: Dependencies) -> None:
        for path, digest in dependencies.files_read().items():
            if digest not in self.file_hashes:
                raise TokenizerChangedError(
                    f"tokenize.tokenizer: {self.name} read {path}, which changed during the run, differs on a worker, "
                    "or is read only for some lines. Have it read on import or on the first call, and run again."
                )

    def _check_library_state(self, loaded: _Loaded) -> None:
        if self.library_state and not loaded.is_reloaded and self.library_state != loaded.dependencies.library_state():
            raise TokenizerChangedError(
                f"tokenize.tokenizer: a library that {self.name} uses has other settings on a worker, as after a call "
                "of jieba.add_word here. Make such calls in the tokenizer's module, or set compute.scheduler: threads."
            )


@contextlib.contextmanager
def _loading_from(folder: str, name: str) -> Iterator[None]:
    """Let one thread import from the config's folder, and turn whatever the user's code raises into a ConfigError."""
    try:
        with _loading:
            if folder and folder not in sys.path:
                sys.path.append(folder)
            yield
    except ConfigError:
        raise
    except Exception as error:
        remedy = "Install its module, or put it beside the config"
        if name.startswith("__main__:"):
            remedy = "Define it before the run. For other processes or a cluster, move it to a file beside the config"
        cause = f"{type(error).__name__}: {error}"
        raise ConfigError(f"tokenize.tokenizer: cannot load {name} ({cause}). {remedy}.") from None


def _load(name: str, folder: str, sources: tuple[ModuleSource, ...]) -> _Loaded:
    earlier = _latest.get((name, folder))
    loaded = _run_sources(name, folder, sources, earlier) if sources else _import(name, folder, earlier)
    _latest[name, folder] = loaded
    return loaded


def _run_sources(name: str, folder: str, sources: tuple[ModuleSource, ...], earlier: _Loaded | None) -> _Loaded:
    """Load a function from the user's files, by running a fresh copy of them."""
    module_name = name.partition(":")[0]
    found = Dependencies(folder)
    found.note_names(earlier.files.keys() & _imported_files if earlier else ())  # these modules will not run again
    with found.tracing():
        function = _function_in(PrivateModules(sources).load(module_name), name)
    unused = Snapshot(function) if module_name in sys.modules else None
    found.try_out(function)
    loaded = _Loaded(function, digest_of(sources), found, found.files(), unused=unused, is_reloaded=bool(earlier))
    pinned = {Path(source.path).resolve() for source in sources if source.path}
    for path, digest in loaded.files.items():
        if path.suffix == ".py" and path not in pinned:  # imported through importlib, which keeps the first version
            loaded.may_be_stale |= _imported_files.setdefault(path, digest) != digest
    return loaded


def _import(name: str, folder: str, earlier: _Loaded | None) -> _Loaded:
    """Load a function that is installed or in memory. It may not open its files again, so earlier ones still count."""
    module_name = name.partition(":")[0]
    found = earlier.dependencies if earlier else Dependencies(folder, package=module_name.partition(".")[0])
    with found.tracing():
        module = importlib.import_module(module_name)
    function = _function_in(module, name)
    found.try_out(function)
    # A library's objects fill caches of their own, so their state would differ from run to run.
    live = Snapshot(function, with_loaded=True) if is_users(vars(module)) else None
    code = (live or Snapshot(getattr(function, "__code__", None))).digest
    files = [_file_hash(each, name) for each in (module, inspect.getmodule(function))]
    loaded = _Loaded(function, text_hash(f"{code} {library_version(module_name)} {files}"), found, found.files(), live)
    if earlier:
        loaded.may_be_stale = earlier.may_be_stale or not earlier.files.items() <= loaded.files.items()
    return loaded


def _function_in(module: ModuleType, name: str) -> SplitLine:
    function: Any = functools.reduce(getattr, name.partition(":")[2].split("."), module)
    if not callable(function):
        raise ConfigError(f"tokenize.tokenizer: {name} is not a function from a string to its tokens.")
    return function


def _file_hash(module: ModuleType | None, name: str) -> str | None:
    """Hash a module's file, if it has one. Raise if it is a library's, and has been replaced under this process."""
    path = Path(getattr(module, "__file__", None) or "")
    if not path.is_file():
        return None
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    if is_installed(str(path)) and _imported_files.setdefault(path, digest) != digest:
        raise ConfigError(f"tokenize.tokenizer: {path} changed after {name} was imported. Restart Python.")
    return digest


def _warn_of_settings(name: str, loaded: _Loaded) -> None:
    """Warn of settings of the function that cannot be read, or that the run will not use."""
    if loaded.live and loaded.live.unreadable:
        warn(
            f"tokenize.tokenizer: {name} uses a {min(loaded.live.unreadable)}, whose settings cannot be read, "
            "so every run tokenizes the corpus again. To reuse the tokens, build it in a file beside the config."
        )
    elif not loaded.live and _was_configured_in_memory(name, loaded):
        warn(
            f"tokenize.tokenizer: {name} is run as its files have it, not with the values that it has in this "
            "Python. To use those, bind it to a name in your script or notebook and give __main__:that_name."
        )


def _was_configured_in_memory(name: str, loaded: _Loaded) -> bool:
    """Return whether the user has imported the same code, and has set other values or functions on that copy."""
    try:
        imported = _function_in(sys.modules[name.partition(":")[0]], name)
    except (KeyError, AttributeError, ConfigError):
        return False
    if imported == loaded.function:
        return False
    snapshots = Snapshot(imported), loaded.unused or Snapshot(loaded.function)
    theirs, ours = (list(snapshot.codes.values()) for snapshot in snapshots)
    has_other_files = {code.co_filename for code in theirs} - {code.co_filename for code in ours}
    return bool(has_other_files) or (theirs == ours and snapshots[0].digest != snapshots[1].digest)


def _call_checked(name: str, function: SplitLine, line: str) -> list[str]:
    """Call the function on a line, and turn its mistakes into errors that name it."""
    try:
        result = function(line)
        tokens = None if isinstance(result, str) else list(result)
    except OSError:
        raise  # it may be transient, so the task is retried
    except Exception as error:
        raise InputError(
            f"tokenize.tokenizer: {name} raised {type(error).__name__}: {error}, "
            f"on the line {line[:_SHOWN_CHARACTERS]!r}. Correct the function."
        ) from None
    if tokens is None or not all(isinstance(token, str) for token in tokens):
        shown = repr(result)[:_SHOWN_CHARACTERS]
        raise ConfigError(f"tokenize.tokenizer: {name} must return a list of strings, but gave {shown}.")
    return tokens
