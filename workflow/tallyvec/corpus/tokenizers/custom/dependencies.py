"""Besides its code, a user's tokenizer depends on data files, environment variables, and libraries and their state.

The tokenizer is traced while it is loaded and first called. Python reports the files that it opens, but a native
library does not. So every string that passes through the user's code and names a file counts as a dependency too.
"""

import contextlib
import functools
import hashlib
import inspect
import itertools
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from tallyvec.corpus.tokenizers.custom.snapshot import Snapshot, names_in
from tallyvec.corpus.tokenizers.custom.user_modules import is_installed, is_users, library_version, text_hash

_TRIAL_LINE = "the cat's 2 toys, café кот 고양이 猫."
_MOST_EXAMINED = 16  # calls of one function, or items of one list; beyond that, the strings are words and not paths
_LONGEST_PATH = 4096

_this_thread = threading.local()


class Dependencies:
    """A tokenizer's dependencies are the files and libraries that it uses while it is traced."""

    def __init__(self, folder: str, package: str | None = None) -> None:
        self._package = package  # the tokenizer's own, if it is installed
        self._folders = {Path(), Path(folder)}  # what a relative path may be relative to
        self._read: set[Path] = set()  # opened by the user's code, or handed to a library
        self._written: set[Path] = set()
        self._names: set[str] = set()  # strings that may be paths
        self._variables: set[str] = set()  # of the environment
        self._libraries: set[str] = set()
        self._singletons: dict[str, Any] = {}  # libraries' global objects whose methods were called
        self._calls: Counter[CodeType] = Counter()

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        self._calls.clear()
        with self.noting_opens(), _tracing(self._on_call):
            yield

    def try_out(self, function: Callable[[str], Iterable[str]]) -> None:
        """Call a tokenizer on a made-up line, so that it loads whatever it loads lazily."""
        with self.tracing():
            _try(function)
        with _tracing(self._note_singleton):  # a library's first call may use other objects than its later ones
            _try(function)

    @contextlib.contextmanager
    def noting_opens(self) -> Iterator[None]:
        """Record the files that this thread opens. Unlike `tracing`, this does not slow the tokenizer."""
        _install_audit_hook()
        _this_thread.on_open = self._on_open
        try:
            yield
        finally:
            _this_thread.on_open = None

    def files_read(self) -> dict[Path, str]:
        """Return the hashes of the data files that were certainly read."""
        return _hashes(self._read - self._written)

    def files_written(self) -> dict[Path, str]:
        return _hashes(self._written)

    def files(self) -> dict[Path, str]:
        """Return the hashes of all files that may have been read. A folder's files go by their sizes and times.

        An environment variable counts as a file with the name $NAME.
        """
        named = {Path(os.path.abspath(folder / name)) for folder in self._folders for name in self._names}
        found = _hashes((named | self._read) - self._written)
        found |= {Path(f"${name}"): text_hash(repr(os.getenv(name))) for name in self._variables}
        for folder in filter(os.path.isdir, self._read):
            holds_project = any(own.absolute().is_relative_to(folder) for own in self._folders)
            if not holds_project and not is_installed(str(folder)):
                stats = {path: path.stat() for path in folder.rglob("*") if os.path.isfile(path)}
                found |= {path: f"{stat.st_size} {stat.st_mtime_ns}" for path, stat in stats.items()}
        return found

    def versions(self) -> list[str]:
        return [f"{name} {library_version(name)}" for name in sorted(self._libraries)]

    def library_state(self) -> str:
        """Return a digest of the libraries' global objects, such as the dictionary that `jieba.add_word` changes."""
        return Snapshot(sorted(self._singletons.items())).digest

    def _on_open(self, path: Path, flags: int, frame: FrameType | None) -> None:
        while frame and _is_stdlib(frame) and "importlib._" not in frame.f_code.co_filename:
            frame = frame.f_back
        if flags & (os.O_WRONLY | os.O_CREAT):
            self._written.add(path)
        elif frame and is_users(frame.f_globals) and path.suffix != ".py":  # a warning or traceback reads source
            self._read.add(path)
        elif frame and self._is_own(frame):  # not certain: a process that imported it earlier never sees this
            self._names.add(str(path))

    def _is_own(self, frame: FrameType) -> bool:
        return is_users(frame.f_globals) or _package_of(frame) == self._package

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        is_own = self._is_own(frame)
        if not is_own and not (frame.f_back and self._is_own(frame.f_back)):
            return None
        self._calls[frame.f_code] += 1
        if self._calls[frame.f_code] > _MOST_EXAMINED:
            return None
        if is_own:
            self._note_code(frame)
        elif frame.f_code is os.getenv.__code__ or frame.f_locals.get("self") is os.environ:
            if frame.f_back and is_users(frame.f_back.f_globals):
                self._variables.update(_strings([frame.f_locals.get("key")]))
        elif not _is_stdlib(frame) and _package_of(frame) != "tallyvec":
            self._read.update(Path(os.path.abspath(name)) for name in _strings(frame.f_locals.values()))
        frame.f_trace_lines = False
        return self._on_return

    def _on_return(self, frame: FrameType, event: str, result: Any) -> Any:
        if event == "return":
            self.note_names([result])
            if self._is_own(frame):
                self.note_names([*map(frame.f_globals.get, frame.f_code.co_names), *frame.f_locals.values()])
        return self._on_return

    def _note_code(self, frame: FrameType) -> None:
        if file := frame.f_globals.get("__file__"):
            self._folders.add(Path(file).parent)
            self._names.add(file)  # its module may have been loaded through importlib
        self.note_names(_constants(frame.f_code))
        self._libraries.update(name.partition(".")[0] for name in names_in(frame.f_code, "IMPORT_NAME"))

    def note_names(self, values: Iterable[Any]) -> None:
        for text in _strings(values):  # it may be the end of a path, or options such as "-u user.dic"
            self._names.update((text, text.lstrip("/"), *text.split()))

    def _note_singleton(self, frame: FrameType, *_: Any) -> None:
        owner = frame.f_locals.get("self")
        if owner is not None and not _is_stdlib(frame) and not is_users(frame.f_globals):
            module = frame.f_globals.get("__name__")
            self._singletons |= {f"{module}.{name}": owner for name, value in frame.f_globals.items() if value is owner}


def _constants(code: CodeType) -> Iterator[Any]:
    """Yield the constants of code and its functions, except in a script's main part, which may name its output."""
    for constant in itertools.takewhile(lambda constant: constant != "__main__", code.co_consts):
        if not isinstance(constant, CodeType):
            yield constant
        elif constant.co_name != "main":
            yield from _constants(constant)


def _try(function: Callable[[str], Iterable[str]]) -> None:
    with contextlib.suppress(Exception):  # a real fault will be reported with a line of the corpus
        list(function(_TRIAL_LINE))


@contextlib.contextmanager
def _tracing(on_call: Callable[..., Any]) -> Iterator[None]:
    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(earlier)


@functools.cache
def _install_audit_hook() -> None:
    """Have Python report every file that is opened. This is done only once, since a hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (on_open := getattr(_this_thread, "on_open", None)):
            path, _, flags = arguments
            if not isinstance(path, int) and (here := inspect.currentframe()):
                on_open(Path(os.path.abspath(os.fsdecode(path))), flags, here.f_back)

    sys.addaudithook(hook)


def _is_stdlib(frame: FrameType) -> bool:
    return _package_of(frame) in sys.stdlib_module_names and not is_users(frame.f_globals)


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _strings(values: Iterable[Any]) -> Iterator[str]:
    """Yield the values that could be paths, looking into short lists and dicts such as *args and **kwargs."""
    for value in values:
        items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
        for item in items if len(items) <= _MOST_EXAMINED else ():
            if issubclass(type(item), str | Path) and 0 < len(text := str(item)) < _LONGEST_PATH and text.isprintable():
                yield text


def _hashes(paths: Iterable[Path]) -> dict[Path, str]:
    """Hash the files that exist and are not installed. Empty ones are left out, which also leaves out /proc."""
    hashes = {}
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_file() and path.stat().st_size and not is_installed(str(path)):
                with path.open("rb") as file:
                    hashes[path.resolve()] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
