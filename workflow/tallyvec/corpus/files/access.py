"""Which files the corpus is made of, and opening them."""

import contextlib
import functools
import io
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, cast

from tallyvec.config.keys import Config
from tallyvec.corpus.files.archived import is_archive, with_exclusions
from tallyvec.corpus.files.copies import refuse_copies
from tallyvec.corpus.files.datasets import dataset_file
from tallyvec.corpus.files.entries import merged_files
from tallyvec.corpus.files.exclusions import Exclusions, idle_warnings
from tallyvec.corpus.files.file_lists import leave_out_unlisted
from tallyvec.corpus.files.listing import LeftOut, Listing, left_out_line
from tallyvec.corpus.files.local import list_local, local_file
from tallyvec.corpus.files.metadata import leave_out_metadata
from tallyvec.corpus.files.remote.listing import list_remote, remote_again
from tallyvec.corpus.files.remote.reading import RemoteFile, hashed
from tallyvec.corpus.files.selection import has_wildcard
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.files.split_archives import refuse_split_archives
from tallyvec.errors import InputError
from tallyvec.urls import is_url, redact

__all__ = [
    "Corpus",
    "LeftOut",
    "SourceFile",
    "changed_files",
    "has_changed",
    "left_out_line",
    "list_corpus",
    "named_file",
    "open_file",
    "open_location",
]


logger = logging.getLogger(__name__)


_HEAD_BYTES = 4096  # enough to know an archive or a dataset card by


@dataclass(frozen=True)
class Corpus:
    files: list[SourceFile]  # each once, in order of name
    left_out: list[LeftOut]
    warnings: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)  # patterns of corpus.exclude that only an archive may yet match

    def warnings_once_read(self, matched: Iterable[str]) -> list[str]:
        """`matched` are the patterns that left out members of archives."""
        used = set(matched)
        return idle_warnings([pattern for pattern in self.unmatched if pattern not in used])


def list_corpus(config: Config, *, hashing: bool = True) -> Corpus:
    """With `hashing`, a file that has no stamp is read whole, for a hash of its content."""
    corpus = _find(config)
    for each in corpus.left_out:
        logger.debug("%s: left out, %s", each.name, each.reason)
    if not hashing:
        return corpus
    files = corpus.files
    if unstamped := sum(not file.version for file in files):
        logger.info("Hashing %d of %d files, which have no stamp that would show a change", unstamped, len(files))
    return replace(corpus, files=[_with_version(file, config.corpus_options) for file in files])


def named_file(key: str, config: Config) -> SourceFile:
    """The one file that a key of `corpus` other than `paths` names."""
    pattern = getattr(config.corpus, key)
    first, *others = _listing(pattern, config, key=key).found.values()
    last_step = pattern.replace("\\", "/").rpartition("/")[2]
    if has_wildcard(last_step) and first.below and last_step not in first.file.name:
        raise InputError(f"corpus.{key}: there is no file {redact(pattern)}. The key names one file, not a pattern.")
    if others:
        raise InputError(f"corpus.{key}: {redact(pattern)} matches {len(others) + 1:,} files. Name one.")
    return _with_version(first.file, config.corpus_options)


def changed_files(config: Config, files: Sequence[SourceFile]) -> list[str]:
    """The names of the files that were added, removed or changed since `files` were listed."""
    before = {file.name: file for file in files}
    now = {file.name: file for file in _find(config).files}
    edited = {name for name in before.keys() & now.keys() if before[name].differs_from(now[name])}
    return sorted(edited | (before.keys() ^ now.keys()))


def _find(config: Config) -> Corpus:
    if config.corpus.dataset:
        path = dataset_file(config.corpus.dataset)
        return Corpus([local_file(f"{config.corpus.dataset}:{path.name}", str(path))], [])
    exclusions = Exclusions(config.corpus.exclude, config.base)
    head_of = functools.partial(_head, options=config.corpus_options)
    listings = []
    for entry in config.corpus.entries:
        listing = _listing(entry.path, config, exclusions)
        leave_out_metadata(listing, entry.path, head_of)
        listings.append(listing)
    files = [with_exclusions(file, config.corpus.exclude) for file in merged_files(config, listings)]
    names = {file.name for file in files}
    left_out = {each.name: each for listing in listings for each in listing.left_out if each.name not in names}
    idle, unmatched = ([], exclusions.idle) if any(map(is_archive, files)) else (exclusions.idle, [])
    corpus = Corpus(files, [left_out[name] for name in sorted(left_out)], idle_warnings(idle), unmatched)
    if not files:
        raise InputError(
            f"No file of corpus.paths is left to read. {left_out_line(corpus.left_out)} "
            "Change corpus.exclude, or name a file itself in corpus.paths."
        )
    refuse_split_archives(files, head_of)
    for listing in listings:
        refuse_copies(listing)
    return corpus


def _listing(pattern: str, config: Config, exclusions: Exclusions | None = None, key: str = "paths") -> Listing:
    location = config.locate(pattern)
    listing = Listing(exclusions)
    try:
        if is_url(location):
            list_remote(location, config, listing)
        else:
            list_local(pattern, config, listing)
        leave_out_unlisted(listing)
    except OSError as error:
        where = redact(error.filename or pattern)
        raise InputError(f"{where}: {error.strerror or error}. Mend it, or leave it out of corpus.{key}.") from None
    if not listing.found and all(each.is_routine for each in listing.left_out):
        raise InputError(
            f"corpus.{key}: {redact(pattern)} matches no file (looked for {redact(location)}). "
            "Relative paths start at the config's folder, and hidden files are left out of folders."
        )
    return listing


def _head(file: SourceFile, options: Mapping[str, Any]) -> bytes:
    """Empty where the file cannot be read, which the run reports when it comes to it."""
    try:
        with _open(file, options) as raw:
            return raw.read(_HEAD_BYTES)
    except OSError:
        return b""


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
