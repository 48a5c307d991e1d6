"""Reading bytes as a corpus file, without a run."""

import io
import itertools
import sys
from unittest import mock

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.formats.bad_records import Faults, Skips
from tallyvec.corpus.formats.places import Track, Trail
from tallyvec.corpus.reading.parsing import Parser


def as_documents(blocks):
    """Each with single spaces between its words. Blank ones are none."""
    documents = (" ".join(text.split()) for text in b"".join(blocks).decode().split("\x1e"))
    return list(filter(None, documents))


def _faults(name, skips):
    """With a track, which stops a reader that does not number each of its records."""
    return Faults(name, skips, track=Track(Trail(), name, name))


def read(name, content, block_bytes=1 << 19, skips=None, **settings):
    """The documents of a file, whose format is found as in a run. With `skips`, bad records are counted there."""
    parser = Parser(CorpusConfig(paths=name, **settings), "words", sys.maxsize)
    streams = members(Stream(name, io.BytesIO(content.encode() if isinstance(content, str) else content)))
    with mock.patch("tallyvec.corpus.decoding.BLOCK_BYTES", block_bytes):
        return as_documents(block for stream in streams for block in parser.file(stream, _faults(stream.name, skips)))


def read_cut(format, content, **settings):
    """The documents and the number of bad records, for UTF-8 with line feeds that is cut at every edge."""
    edges = [0, *(match.end() for match in format.edge.finditer(content)), len(content)]
    preamble = format.preamble(content) if format.preamble else b""
    skips = Skips()
    blocks = []
    for start, stop in itertools.pairwise(edges):
        stretch = (preamble if start else b"") + content[start:stop]
        blocks += format.read([stretch], CorpusConfig(paths="a", **settings), Faults("a", skips))
    return as_documents(blocks), skips.count
