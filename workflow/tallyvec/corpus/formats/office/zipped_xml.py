"""These functions open an office file, and stream the XML of one of its parts through a parser target."""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from tallyvec.corpus.containers.block_file import blocks_of
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.batches import Batch, batched
from tallyvec.corpus.formats.context import DamagedFileError, ReadContext, too_large
from tallyvec.corpus.formats.whole_files import checked_parts, password_error, whole_file

T = TypeVar("T")
Attributes = Mapping[str, str]

_BLOCK_BYTES = 1 << 16
_MANIFEST = "META-INF/manifest.xml"


class ParserTarget(Generic[T]):
    """lxml calls a target for each tag and text. The target adds to `found`, so no tree is built.

    A subclass names the elements that it needs, and those whose whole content is left out.
    """

    names: dict[str, str]  # a short name for each tag
    left_out: frozenset[str]  # of those short names

    def __init__(self) -> None:
        self.found: list[T] = []
        self._depth_left_out = 0

    def opened(self, name: str, attributes: Attributes) -> None:
        raise NotImplementedError

    def closed(self, name: str) -> None:
        raise NotImplementedError

    def text(self, text: str) -> None:
        raise NotImplementedError

    def start(self, tag: str, attributes: Attributes) -> None:
        if name := self.names.get(tag):
            if self._depth_left_out or name in self.left_out:
                self._depth_left_out += 1
            else:
                self.opened(name, attributes)

    def end(self, tag: str) -> None:
        if name := self.names.get(tag):
            if self._depth_left_out:
                self._depth_left_out -= 1
            else:
                self.closed(name)

    def data(self, text: str) -> None:
        if not self._depth_left_out:
            self.text(text)

    def doctype(self, *_: object) -> None:
        raise DamagedFileError("its XML has a DOCTYPE")  # no office program writes one, and it could define entities

    def close(self) -> None:
        pass


def tags(namespace: str, names: str) -> dict[str, str]:
    """Return `ParserTarget.names` for some elements of a namespace."""
    return {f"{{{namespace}}}{name}": name for name in names.split()}


@contextlib.contextmanager
def open_package(stream: Stream, kind: str) -> Iterator[zipfile.ZipFile]:
    from lxml import etree

    with whole_file(stream, kind, (DamagedFileError, etree.XMLSyntaxError)) as file, zipfile.ZipFile(file) as package:
        for manifest in checked_parts(package, stream.name, _MANIFEST.__eq__):
            with package.open(manifest) as content:
                if b"encryption-data" in content.read(_BLOCK_BYTES):  # OpenDocument encrypts each part by itself
                    raise password_error(stream.name)
        yield package


def parsed(package: zipfile.ZipFile, part_name: str, target: ParserTarget[T], context: ReadContext) -> Iterator[T]:
    """Yield what a target finds in the part whose name matches a pattern."""
    from lxml import etree

    parts = checked_parts(package, context.name, re.compile(part_name, re.IGNORECASE).fullmatch)
    if not parts:
        raise DamagedFileError("the part with its text is missing")
    parser = etree.XMLParser(target=target, no_network=True)
    with package.open(parts[0]) as file:
        for block in blocks_of(file, _BLOCK_BYTES):
            parser.feed(block)
            yield from target.found
            target.found.clear()
    parser.close()
    yield from target.found


class TextBuffer:
    """A buffer collects a paragraph or a cell. It stops growing once it is too long to be a record."""

    def __init__(self, context: ReadContext) -> None:
        self._pieces = io.StringIO()
        self._longest = context.settings.max_record_size

    def add(self, text: str) -> None:
        if self._pieces.tell() <= self._longest:
            self._pieces.write(text)

    def __str__(self) -> str:
        return self._pieces.getvalue()


def fits(text: str, number: int, context: ReadContext) -> bool:
    """Tell whether a text is within corpus.max_record_size, and report it as a bad record if not."""
    if len(text.encode()) <= context.settings.max_record_size:
        return True
    context.bad_record(number, *too_large(context.settings).args)
    return False


def paragraph_batches(paragraphs: Iterable[str], context: ReadContext) -> Iterator[Batch]:
    """Make each paragraph a document. Empty ones are not numbered, as in a word processor's count."""
    numbered = enumerate(filter(str.strip, paragraphs), 1)
    return batched(((number, text, {}) for number, text in numbered if fits(text, number, context)), [])
