"""What kinds of file a corpus has, from a look into a few of them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tallyvec.corpus.containers.members import Stream, unmarked_name
from tallyvec.corpus.containers.signatures import container_of
from tallyvec.corpus.decoding import choose_encoding
from tallyvec.corpus.files.access import SourceFile, open_file
from tallyvec.corpus.formats.bad_records import Notes
from tallyvec.corpus.formats.catalog import FORMATS, TEXT, format_of, refined
from tallyvec.corpus.reading.shard_text import Reader

T = TypeVar("T")

_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]{0,7}){1,2}$")


@dataclass(frozen=True)
class Kind:
    """Of an archive: that of its first member."""

    packing: str | None
    format: str | None  # None for an empty archive
    encoding: str | None  # None where the format has its own
    is_wrapped: bool = field(default=False, kw_only=True)  # plain text that `document: auto` reads by paragraphs


def alike(files: Sequence[SourceFile]) -> list[list[SourceFile]]:
    """Groups with the same suffixes and settings, the largest first."""
    groups = defaultdict(list)
    for file in files:
        suffixes = _SUFFIXES.search(unmarked_name(file.name).lower())
        groups[suffixes and suffixes[0], file.overrides].append(file)
    return sorted(groups.values(), key=lambda group: -sum(file.size for file in group))


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most so many, evenly spaced from the first on."""
    count = min(count, len(items))
    return [items[at * len(items) // count] for at in range(count)]


def kind_of(file: SourceFile, reader: Reader) -> Kind:
    settings = file.settings(reader.settings)
    with open_file(file, reader.options) as raw:
        stream = Stream(file.name, raw)
        packing = container_of(stream.head)
        for member in reader.members(file, stream, Notes()):
            name = format_of(member, settings)
            is_decoded = name in FORMATS and not FORMATS[name].is_raw
            encoding = choose_encoding(member, settings.encoding)[0] if is_decoded else None
            is_wrapped = name == TEXT.name and refined(TEXT, member, settings) is not TEXT
            return Kind(packing, name, encoding, is_wrapped=is_wrapped)
    return Kind(packing, None, None)
