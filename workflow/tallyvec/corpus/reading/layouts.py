"""Looking into a large file, to see how it can be shared among tasks."""

import itertools
from typing import IO

from tallyvec.corpus.containers.decompression import COMPRESSIONS, decompressed
from tallyvec.corpus.containers.members import HEAD_BYTES, Stream, members, reporting_damage, zip_entry_sizes
from tallyvec.corpus.containers.seek_points import entrances_of
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.containers.zstd_window import USUAL_WINDOW
from tallyvec.corpus.decoding import choose_encoding
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.catalog import FORMATS, format_of, refined
from tallyvec.corpus.formats.columnar.parquet import row_group_sizes
from tallyvec.corpus.reading.byte_ranges import FindEdge
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.reading.shards import Layout
from tallyvec.errors import InputError

_WINDOWS_TO_AN_EDGE = 64
_ONE_STREAM = Layout("stream")


def layout_of(file: SourceFile, reader: Reader, search_bytes: int) -> Layout:
    """`search_bytes` is how far to look for a second stream."""
    parser = reader.parser(file)
    with open_file(file, reader.options) as raw:
        if not raw.seekable():
            return _ONE_STREAM
        stream = Stream(file.name, raw)
        container = container_of(stream.head)
        if container == "zip":
            return Layout("entries", zip_entry_sizes(stream))
        if container and not _is_one_compressed_file(stream, container):
            return _ONE_STREAM
        raw.seek(0)
        within = members(Stream(file.name, raw))
        plain = next(within)
        kind = format_of(plain, parser.settings)
        if kind == "parquet" and not container:
            return Layout("row_groups", row_group_sizes(raw, file.name))
        if (form := FORMATS.get(kind)) is None:
            return _ONE_STREAM
        form = refined(form, plain, parser.settings)
        can_be_cut = bool(form.edge or (form.record_mark and container))
        if not can_be_cut or not (form.is_raw or choose_encoding(plain, parser.settings.encoding)[0] == "utf-8"):
            return _ONE_STREAM
        if container and not _can_be_entered(raw, file, container, search_bytes, parser.edge_finder(form)):
            return _ONE_STREAM
        return Layout("span", format=form.name, is_compressed=bool(container))


def _is_one_compressed_file(stream: Stream, container: str) -> bool:
    if container not in COMPRESSIONS:
        return False
    with reporting_damage(stream.name):
        return container_of(decompressed(stream, container).read(HEAD_BYTES)) is None


def _can_be_entered(raw: IO[bytes], file: SourceFile, container: str, search_bytes: int, find_edge: FindEdge) -> bool:
    """Past its first quarter, as a file may have a short first stream and one long one."""
    start = max(1, file.size // 4)
    stop = file.size if container == "xz" else min(file.size, start + search_bytes)  # xz has an index
    try:
        entrances = entrances_of(raw, file.name, file.size, container, USUAL_WINDOW)
        if (entrance := entrances.first(start, stop)) is None:
            return False
        windows = itertools.islice(entrances.contents(entrance, file.size), _WINDOWS_TO_AN_EDGE)
        return any(find_edge(window) is not None for window in windows)
    except InputError:  # reading it from the start will show what is wrong, if anything is
        return False
