"""Which files the corpus is made of, and opening them."""

import contextlib
import glob
import hashlib
import io
import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from tallyvec.config import Config
from tallyvec.corpus.datasets import dataset_file
from tallyvec.errors import InputError, StorageError, TallyvecError
from tallyvec.store.folder import is_passing, with_retries
from tallyvec.store.manifest import MANIFEST
from tallyvec.urls import filesystem, is_url, is_web, redact

_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r", "$recycle.bin", "_success"}
_RUN_FILE = re.compile(r"tallyvec-|[a-z]+/[0-9a-f]{16}/")
_REMOTE_BLOCK = 1 << 22


@dataclass(frozen=True, slots=True)
class SourceFile:
    name: str  # as the config reaches it, so that a moved project keeps its shards; holds no secret
    size: int
    version: str  # its modification time or ETag
    location: str

    def __repr__(self) -> str:
        return self.name

    @property
    def identity(self) -> list[Any]:
        return [self.name, self.size, self.version]


def is_hidden(path: str) -> bool:
    """Whether a relative path is, or lies in, something that a desktop hides."""
    parts = [part for part in path.lower().split("/") if part not in (".", "..")]
    return any(part.startswith((".", "~$")) or part in _CLUTTER for part in parts)


def list_files(config: Config) -> list[SourceFile]:
    """Each file of the corpus once, in order of name."""
    if config.corpus.dataset:
        path = dataset_file(config.corpus.dataset)
        return [_local_file(f"{config.corpus.dataset}:{path.name}", str(path))]
    found: dict[str, SourceFile] = {}
    for pattern in config.corpus.paths:
        try:
            matches = list((_remote_files if is_url(config.locate(pattern)) else _local_files)(pattern, config))
        except OSError as error:
            where = redact(error.filename or pattern)
            raise InputError(f"{where}: {error.strerror or error}. Mend it, or leave it out of corpus.paths.") from None
        if not matches:
            raise InputError(
                f"corpus.paths: {redact(pattern)} matches no file (looked for {redact(config.locate(pattern))}). "
                "Relative paths start at the config's folder, and hidden files are left out of folders."
            )
        for file in matches:
            found.setdefault(file.location, file)
    return sorted(found.values(), key=lambda file: file.name)


def _is_output(location: str, output: str, root: str) -> bool:
    if not location.startswith(output + "/"):
        return False
    holds_corpus = (root + "/").startswith(output + "/")
    return not holds_corpus or _RUN_FILE.match(location[len(output) + 1 :]) is not None


def _local_files(pattern: str, config: Config) -> Iterator[SourceFile]:
    path = config.locate(pattern)
    written = os.path.expanduser(pattern.removeprefix("file://").replace("\\", "/"))
    output = os.path.realpath(config.locate(config.output))
    own = set(map(os.path.realpath, config.own_files))
    if os.path.lexists(path):  # a file may have [ or * in its name
        root, tops = os.path.realpath(path), [path]
    else:
        root = os.path.realpath(os.path.join(config.base, os.path.dirname(re.split(r"[*?[]", written)[0])))
        matches = sorted(glob.glob(written, root_dir=config.base, recursive=True))
        tops = [os.path.join(config.base, match) for match in matches if not _is_clutter(match)]
    visited: set[str] = set()
    for top in tops:
        name = os.path.normpath(top) if os.path.isabs(written) else os.path.relpath(top, config.base)
        for file_name, location in _walk(name, os.path.realpath(top), visited):
            if location == root or not (location in own or _is_output(location, output, root)):
                yield _local_file(file_name, location)


def _is_clutter(match: str) -> bool:
    return any(part in _CLUTTER or part.startswith("~$") for part in match.lower().split("/"))


def _walk(name: str, location: str, visited: set[str]) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(location):
        yield name, location
    elif location not in visited:  # links may form a loop
        visited.add(location)
        for entry in sorted(os.scandir(location), key=lambda entry: entry.name):
            child = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            is_run_folder = entry.is_dir() and os.path.exists(os.path.join(child, MANIFEST))
            if not is_hidden(entry.name) and not is_run_folder:
                yield from _walk(os.path.join(name, entry.name), child, visited)


def _local_file(name: str, location: str) -> SourceFile:
    status = os.stat(location)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is a pipe or a device, which cannot be read twice. Save it as a file first.")
    return SourceFile(name, status.st_size, str(status.st_mtime_ns), location)


def _remote_files(url: str, config: Config) -> list[SourceFile]:
    fs, path = filesystem(url, config.corpus_options)
    prefix = url[: url.rindex("://") + 3] + (url.split("://")[1].partition("/")[0] if path.startswith("/") else "")

    def find() -> list[SourceFile]:
        if is_web(url):
            return [_remote_file(url, fs.info(path))]
        try:
            tops = {path: fs.info(path)}
        except FileNotFoundError:
            tops = {top: info for top, info in fs.glob(path, detail=True).items() if not is_hidden(top.split("/")[-1])}
        found = {top: info for top, info in tops.items() if info["type"] == "file"}
        for top in tops.keys() - found.keys():
            below = fs.find(top, detail=True)
            found |= {key: info for key, info in below.items() if not is_hidden(key[len(top) :])}
        root = prefix + re.split(r"/[^/]*[*?[]", path)[0]
        locations = {prefix + key: info for key, info in found.items() if not key.endswith("/")}
        if "::" in url:  # a file within a file: the outer URL follows the path
            inner, _, outer = url.partition("::")
            locations = {f"{inner.partition('://')[0]}://{key}::{outer}": info for key, info in found.items()}
        output = config.output.rstrip("/")
        return [_remote_file(at, info) for at, info in locations.items() if not _is_output(at, output, root)]

    try:
        return with_retries(find)
    except FileNotFoundError:
        return []
    except Exception as error:
        message = f"Cannot list {url}: {error}. Check the URL, the connection and corpus.storage_options."
        raise (StorageError if is_passing(error) else InputError)(redact(message, config.corpus_options)) from None


def _remote_file(url: str, info: Mapping[str, Any]) -> SourceFile:
    stamps = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "Last-Modified", "created")
    version = next((str(info[stamp]) for stamp in stamps if info.get(stamp)), "")
    name = redact(url)
    if is_web(url) and "?" in url:  # the query may be a secret, yet tell two files apart
        name += "#" + hashlib.sha256(url.partition("?")[2].encode()).hexdigest()[:8]
    return SourceFile(name, info.get("size") or 0, version, url)


def look_again(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    """The file as it is now."""
    if not is_url(file.location):
        return _local_file(file.name, file.location)
    fs, path = filesystem(file.location, options)
    return _remote_file(file.location, fs.info(path))


@contextlib.contextmanager
def open_file(file: SourceFile, options: Mapping[str, Any]) -> Iterator[BinaryIO]:
    """The file's bytes. Leaving the block checks that they were those of the file that was listed."""
    changed = InputError(f"{file.name} changed during the run. Run again once it is final: other files stay read.")
    try:
        with open_location(file.location, options) as raw:
            try:
                yield raw
            except (InputError, OSError):
                if look_again(file, options) != file:
                    raise changed from None
                raise
        if look_again(file, options) != file:
            raise changed
    except FileNotFoundError:
        raise InputError(f"{file.name} was removed during the run, or a worker cannot see it. Run again.") from None
    except PermissionError:
        raise InputError(f"{file.name}: permission denied. Allow reading it, or leave it out.") from None


def open_location(location: str, options: Mapping[str, Any]) -> BinaryIO:
    if not is_url(location):
        return open(location, "rb")
    return cast(BinaryIO, io.BufferedReader(_RemoteFile(location, options)))


class _RemoteFile(io.RawIOBase):
    """Turns a filesystem's many errors into ConnectionError, which no decompressor takes for bad data."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._url, self._options = url, options
        self._fs, path = filesystem(url, options)  # kept, since an archive's filesystem closes with its last use
        self._file = self._guarded(lambda: self._fs.open(path, "rb", block_size=0 if is_web(url) else _REMOTE_BLOCK))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not is_web(self._url)  # many web servers ignore ranges

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        data = self._guarded(lambda: self._file.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    def _guarded(self, action: Any) -> Any:
        try:
            return action()
        except (FileNotFoundError, PermissionError, TallyvecError):
            raise
        except Exception as error:
            raise ConnectionError(redact(f"{self._url}: {error}", self._options)) from None
