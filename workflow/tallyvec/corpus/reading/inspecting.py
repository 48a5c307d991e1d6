"""These functions look into a file before it is read, to find its kind and how tasks can share it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO, TypeVar

from tallyvec.corpus.containers.decompression import COMPRESSIONS, DEFAULT_ZSTD_WINDOW, decompressed
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream, members, reporting_damage, zip_entry_sizes
from tallyvec.corpus.containers.seek_points import seek_points_of
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.decoding import choose_encoding
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.catalog import TEXT, WRAPPED, format_of
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.byte_ranges import FindBoundary
from tallyvec.corpus.reading.parsing import boundary_finder
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import FileLayout
from tallyvec.errors import InputError
from tallyvec.urls import is_web, without_query_hash

T = TypeVar("T")

_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]{0,7}){1,2}$")
_WINDOWS_TO_A_BOUNDARY = 64
_ONE_STREAM = FileLayout("stream")


@dataclass(frozen=True)
class FileKind:
    """A kind says how a file is compressed and written. An archive has the kind of its first member."""

    packing: str | None
    format: str | None  # None for an empty archive
    encoding: str | None  # None if the format has its own
    is_wrapped: bool = field(default=False, kw_only=True)  # plain text that `document: auto` reads by paragraphs


def similar_files(files: Sequence[SourceFile]) -> list[list[SourceFile]]:
    """Group files that have the same suffixes and settings. The group with the most bytes comes first."""
    groups = defaultdict(list)
    for file in files:
        suffixes = _SUFFIXES.search(without_query_hash(file.name).lower())
        groups[suffixes and suffixes[0], file.overrides].append(file)
    return sorted(groups.values(), key=lambda group: -sum(file.size for file in group))


def evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """Return at most `count` of the items, starting with the first."""
    count = min(count, len(items))
    return [items[at * len(items) // count] for at in range(count)]


def may_be_fetched_whole(file: SourceFile) -> bool:
    """Return whether opening a file may download all of it: its index is at its end, on a plain web server."""
    return is_web(file.location) and file.name.lower().endswith((".zip", ".parquet", ".pq"))


def kind_of(file: SourceFile, reader: ShardReader) -> FileKind:
    settings = file.settings(reader.settings)
    with open_file(file, reader.options) as raw:
        stream = Stream(file.name, raw)
        packing = stream.container
        for member in reader.members(file, stream, Notes()):
            form = format_of(member, settings)
            encoding = choose_encoding(member, settings.encoding)[0] if form.takes == "utf8" else None
            is_wrapped = form.name == WRAPPED.name
            return FileKind(packing, TEXT.name if is_wrapped else form.name, encoding, is_wrapped=is_wrapped)
    return FileKind(packing, None, None)


def layout_of(file: SourceFile, reader: ShardReader, search_bytes: int) -> FileLayout:
    """Find how a file can be cut into shards. `search_bytes` is how far to look for a second compressed stream."""
    context = reader.context(file, file.name, Notes())
    with open_file(file, reader.options) as raw:
        if not raw.seekable():
            return _ONE_STREAM
        stream = Stream(file.name, raw)
        container = stream.container
        if container == "zip":
            return FileLayout("entries", zip_entry_sizes(stream))
        if container and not _is_one_compressed_file(stream, container):
            return _ONE_STREAM
        raw.seek(0)
        within = members(Stream(file.name, raw))  # dropping it would close the member
        plain = next(within)
        form = format_of(plain, context.settings)
        if form.name == "parquet" and not container:
            from tallyvec.corpus.formats.columnar.parquet import row_group_sizes

            return FileLayout("row_groups", row_group_sizes(raw, file.name))
        if not (form.boundary_with(context.needed_fields) or (form.record_mark and container)):
            return _ONE_STREAM
        if form.takes == "utf8" and choose_encoding(plain, context.settings.encoding)[0] != "utf-8":
            return _ONE_STREAM
        find_boundary = boundary_finder(form, context, reader.cut_rule)
        if container and not _has_seek_points(raw, file, container, search_bytes, find_boundary):
            return _ONE_STREAM
        return FileLayout("span", format=form.name, is_compressed=bool(container))


def _is_one_compressed_file(stream: Stream, container: str) -> bool:
    if container not in COMPRESSIONS:
        return False
    with reporting_damage(stream.name):
        return container_of(decompressed(stream, container).read(HEAD_BYTES)) is None


def _has_seek_points(raw: IO[bytes], file: SourceFile, container: str, search_bytes: int, find: FindBoundary) -> bool:
    """Look for a seek point past the first quarter, since a file may have a short first stream and one long one."""
    start = max(1, file.size // 4)
    stop = file.size if container == "xz" else min(file.size, start + search_bytes)  # xz has an index
    try:
        seek_points = seek_points_of(raw, file.name, file.size, container, DEFAULT_ZSTD_WINDOW)
        if (seek_point := seek_points.first(start, stop)) is None:
            return False
        windows = itertools.islice(seek_points.contents(seek_point, file.size), _WINDOWS_TO_A_BOUNDARY)
        return any(find(window) is not None for window in windows)
    except InputError:  # reading it from the start will show what is wrong, if anything is
        return False
