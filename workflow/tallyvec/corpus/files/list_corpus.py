"""These functions list the files that a config names."""

import functools
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from tallyvec.config.keys import Config
from tallyvec.corpus.files.archive_members import is_archive
from tallyvec.corpus.files.datasets import dataset_file
from tallyvec.corpus.files.list_local import list_local, local_file
from tallyvec.corpus.files.list_remote import list_remote
from tallyvec.corpus.files.listing import LeftOut, Listing, left_out_line
from tallyvec.corpus.files.open_file import read_head, with_version
from tallyvec.corpus.files.patterns import WILDCARD, Exclusions, split_path
from tallyvec.corpus.files.refuse_copies import refuse_copies
from tallyvec.corpus.files.refuse_split_archives import refuse_split_archives
from tallyvec.corpus.files.skip_metadata import skip_metadata
from tallyvec.corpus.files.skip_unlisted import skip_unlisted
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import ConfigError, InputError
from tallyvec.urls import is_url, redact

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    """A corpus has the files to read, each once and in order of name, and those that were left out."""

    files: list[SourceFile]
    left_out: list[LeftOut]
    warnings: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)  # patterns of corpus.exclude that may yet match in an archive

    def warnings_once_read(self, matched: Iterable[str]) -> list[str]:
        """Return the warnings that remain, given the patterns that matched members of archives."""
        used = set(matched)
        return _unmatched_warnings([pattern for pattern in self.unmatched if pattern not in used])


def list_corpus(config: Config, *, hashing: bool = True) -> Corpus:
    """List a config's corpus. With `hashing`, a file whose filesystem gives it no version is read and hashed."""
    corpus = _list_entries(config)
    for each in corpus.left_out:
        logger.debug("%s: left out, %s", each.name, each.reason)
    if not (hashing and (unversioned := sum(not file.version for file in corpus.files))):
        return corpus
    logger.info("Hashing %d of %d files, which have no ETag or modification time", unversioned, len(corpus.files))
    files = [with_version(file, config.corpus_options) for file in corpus.files]
    return Corpus(files, corpus.left_out, corpus.warnings, corpus.unmatched)


def named_file(key: str, config: Config) -> SourceFile:
    """Return the one file that `corpus.counts` or `corpus.words` names."""
    pattern = getattr(config.corpus, key)
    first, *others = _list_entry(pattern, config, key=key).found.values()
    name = pattern.replace("\\", "/").rpartition("/")[2]
    if WILDCARD.search(name) and first.parts and name not in first.file.name:
        raise InputError(f"corpus.{key}: there is no file {redact(pattern)}. The key names one file, not a pattern.")
    if others:
        raise InputError(f"corpus.{key}: {redact(pattern)} matches {len(others) + 1:,} files. Name one.")
    return with_version(first.file, config.corpus_options)


def changed_files(config: Config, files: Sequence[SourceFile]) -> list[str]:
    """Return the names of the files that were added, removed or changed since `files` were listed."""
    if (listed := _list_entries(config).files) == files:
        return []
    before = {file.name: file for file in files}
    now = {file.name: file for file in listed}
    edited = {name for name in before.keys() & now.keys() if before[name].differs_from(now[name])}
    return sorted(edited | (before.keys() ^ now.keys()))


def _list_entries(config: Config) -> Corpus:
    if config.corpus.dataset:
        path = dataset_file(config.corpus.dataset)
        return Corpus([local_file(f"{config.corpus.dataset}:{path.name}", str(path))], [])
    patterns = tuple(config.corpus.exclude)
    exclusions = Exclusions(patterns, config.base)
    head_of = functools.partial(read_head, options=config.corpus_options)
    listings = []
    for entry in config.corpus.entries:
        listings.append(_list_entry(entry.path, config, exclusions))
        skip_metadata(listings[-1], entry.path, head_of)
    files = _merge(config, listings)
    by_name = {each.name: each for listing in listings for each in listing.left_out}
    left_out = [by_name[name] for name in sorted(by_name.keys() - {file.name for file in files})]
    if not files:
        raise InputError(
            f"No file of corpus.paths is left to read. {left_out_line(left_out)} "
            "Change corpus.exclude, or name a file itself in corpus.paths."
        )
    refuse_split_archives(files, head_of)
    for listing in listings:
        refuse_copies(listing)
    unmatched = [pattern for pattern in patterns if pattern not in exclusions.used]
    if not (patterns and any(map(is_archive, files))):
        return Corpus(files, left_out, warnings=_unmatched_warnings(unmatched))
    # The patterns change what is read of an archive, so they are part of its identity.
    files = [replace(f, overrides=(*f.overrides, ("exclude", patterns))) if is_archive(f) else f for f in files]
    return Corpus(files, left_out, unmatched=unmatched)


def _list_entry(pattern: str, config: Config, exclusions: Exclusions | None = None, key: str = "paths") -> Listing:
    location = config.locate(pattern)
    listing = Listing(exclusions)
    try:
        if is_url(location):
            list_remote(location, config, listing)
        else:
            list_local(pattern, config, listing)
        skip_unlisted(listing)
    except OSError as error:
        where = redact(error.filename or pattern)
        raise InputError(f"{where}: {error.strerror or error}. Fix it, or leave it out of corpus.{key}.") from None
    if not listing.found and all(each.is_routine for each in listing.left_out):
        raise InputError(
            f"corpus.{key}: {redact(pattern)} matches no file (looked for {redact(location)}). "
            "Relative paths start at the config's folder, and hidden files are left out of folders."
        )
    return listing


def _merge(config: Config, listings: Sequence[Listing]) -> list[SourceFile]:
    """Return each file once, with the settings of the most specific entry that lists it."""
    entries = [(entry.path, entry.overrides, each) for entry, each in zip(config.corpus.entries, listings, strict=True)]
    with_settings = {address for _, overrides, listing in entries if overrides for address in listing.found}
    files: dict[str, SourceFile] = {}
    candidates = defaultdict(list)
    for path, overrides, listing in entries:
        wildcard_parts = itertools.dropwhile(lambda part: not WILDCARD.search(part), split_path(path))
        literal_length = len("".join(wildcard_parts).replace("*", "").replace("?", ""))
        for address, (file, parts) in listing.found.items():
            files.setdefault(address, file)
            if address in with_settings:
                # An entry that names the file wins; then one with settings, a deeper folder, a longer pattern.
                rank = (not parts, bool(overrides), -len(parts), literal_length if parts else 0)
                candidates[address].append((rank, path, overrides))
    for address, ranked in candidates.items():
        best, path, overrides = max(ranked, key=lambda candidate: candidate[0])
        if rivals := [other for rank, other, settings in ranked if rank == best and settings != overrides]:
            raise ConfigError(
                f"corpus.paths: {redact(path)} and {redact(rivals[0])} give {files[address].name} different settings, "
                "and neither is the more specific. Give the file one entry of its own."
            )
        files[address] = replace(files[address], overrides=overrides)
    return sorted(files.values(), key=lambda file: file.name)


def _unmatched_warnings(patterns: Sequence[str]) -> list[str]:
    """Warn of unused patterns, since a misspelt one would silently leave its files in the counts."""
    listed = ", ".join(map(redact, patterns))
    cause = f"no file in the folders, patterns and archives of corpus.paths matches {listed}"
    return [f"corpus.exclude: {cause}. Mend the pattern, or remove it."] if patterns else []
