"""Which files the corpus is made of, and opening them."""

import contextlib
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, cast

from tallyvec.config import Config
from tallyvec.corpus.files.datasets import dataset_file
from tallyvec.corpus.files.local import local_file, local_files
from tallyvec.corpus.files.remote import remote_again, remote_files
from tallyvec.corpus.files.remote_reading import RemoteFile, hashed
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.urls import is_url, redact

__all__ = ["SourceFile", "changed_files", "has_changed", "list_files", "named_file", "open_file", "open_location"]


logger = logging.getLogger(__name__)


def list_files(config: Config) -> list[SourceFile]:
    """Each file of the corpus once, in order of name. One that has no stamp is read, for a hash of its content."""
    files = _find_files(config)
    if unstamped := sum(not file.version for file in files):
        logger.info("Hashing %d of %d files, which have no stamp that would show a change", unstamped, len(files))
    return [_with_version(file, config.corpus_options) for file in files]


def named_file(key: str, config: Config) -> SourceFile:
    """The one file that a key of `corpus` other than `paths` names."""
    pattern = getattr(config.corpus, key)
    first, *others = _matches(pattern, config, key).values()
    if others:
        raise InputError(f"corpus.{key}: {redact(pattern)} matches {len(others) + 1:,} files. Name one.")
    return _with_version(first, config.corpus_options)


def changed_files(config: Config, files: Sequence[SourceFile]) -> list[str]:
    """The names of the files that were added, removed or changed since `files` were listed."""
    before = {file.name: file for file in files}
    now = {file.name: file for file in _find_files(config)}
    edited = {name for name in before.keys() & now.keys() if before[name].differs_from(now[name])}
    return sorted(edited | (before.keys() ^ now.keys()))


def _find_files(config: Config) -> list[SourceFile]:
    if config.corpus.dataset:
        path = dataset_file(config.corpus.dataset)
        return [local_file(f"{config.corpus.dataset}:{path.name}", str(path))]
    found: dict[str, SourceFile] = {}
    for pattern in config.corpus.paths:
        for address, file in _matches(pattern, config).items():
            found.setdefault(address, file)
    return sorted(found.values(), key=lambda file: file.name)


def _matches(pattern: str, config: Config, key: str = "paths") -> dict[str, SourceFile]:
    location = config.locate(pattern)
    try:
        matches = remote_files(location, config) if is_url(location) else local_files(pattern, config)
    except OSError as error:
        where = redact(error.filename or pattern)
        raise InputError(f"{where}: {error.strerror or error}. Mend it, or leave it out of corpus.{key}.") from None
    if not matches:
        raise InputError(
            f"corpus.{key}: {redact(pattern)} matches no file (looked for {redact(location)}). "
            "Relative paths start at the config's folder, and hidden files are left out of folders."
        )
    return matches


def _with_version(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    with _reporting_loss(file):
        return file if file.version else hashed(file, options)


def has_changed(file: SourceFile, options: Mapping[str, Any]) -> bool:
    now = remote_again(file, options) if is_url(file.location) else local_file(file.name, file.location)
    return file.differs_from(now)


@contextlib.contextmanager
def open_file(file: SourceFile, options: Mapping[str, Any]) -> Iterator[BinaryIO]:
    """The file's bytes. Leaving the block checks that they were those of the file that was listed."""
    with _reporting_loss(file):
        with _open(file, options) as raw:
            try:
                yield raw
            except (InputError, OSError):
                if has_changed(file, options):
                    raise file.changed() from None
                raise
        if has_changed(file, options):
            raise file.changed()


def open_location(location: str, options: Mapping[str, Any]) -> BinaryIO:
    """A file that does not belong to the corpus."""
    return _open(SourceFile(redact(location), size=0, version="", location=location), options)


def _open(file: SourceFile, options: Mapping[str, Any]) -> BinaryIO:
    if not is_url(file.location):
        return open(file.location, "rb")
    return cast(BinaryIO, io.BufferedReader(RemoteFile(file, options)))


@contextlib.contextmanager
def _reporting_loss(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{file.name} was removed during the run, or a worker cannot see it. Run again.") from None
    except PermissionError:
        raise InputError(f"{file.name}: permission denied. Allow reading it, or leave it out.") from None
