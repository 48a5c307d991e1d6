"""Reading bytes as a corpus file, whole or in shards, without a run."""

import io
import itertools
import sys
from unittest import mock

from tallyvec.config.file import load_config
from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus import decoding
from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.files.open_file import open_file
from tallyvec.corpus.formats.batches import marked_text
from tallyvec.corpus.formats.context import Notes, ReadContext, Skips
from tallyvec.corpus.formats.json import cursor
from tallyvec.corpus.reading.inspecting import layout_of
from tallyvec.corpus.reading.parsing import read_file
from tallyvec.corpus.reading.pieces import PieceCutter, read_piece
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import ShardSizes, cut_into_shards


def context(name="a", fields=(), skips=None, memory=sys.maxsize, notes=None, **settings):
    """Return a reader's context. With `skips`, bad records are skipped and counted there."""
    notes = notes or Notes()
    if skips is not None:
        notes.skips = skips
        settings["on_bad_record"] = "skip"
    return ReadContext(name, CorpusConfig(paths=name, **settings), fields, notes, memory)


def json_window(characters):
    """Make the JSON reader stream every value that is larger than this."""
    return mock.patch.object(cursor, "WINDOW", characters)


def as_documents(blocks):
    """Return the documents in marked text, with single spaces between their words and without blank ones."""
    documents = (" ".join(text.split()) for text in b"".join(blocks).decode().split("\x1e"))
    return list(filter(None, documents))


def texts_of(batches):
    return as_documents(marked_text(batch.texts) for batch in batches)


def read_blocks(name, content, block_bytes=1 << 19, **options):
    """Return the blocks of a file, whose packing and format are found as in a run."""
    streams = members(Stream(name, io.BytesIO(content.encode() if isinstance(content, str) else content)))
    with mock.patch.object(decoding, "BLOCK_BYTES", block_bytes):
        return [block for stream in streams for block in read_file(stream, context(stream.name, **options))]


def read(name, content, block_bytes=1 << 19, **options):
    """Return the documents of a file. One of plain text is one document here."""
    return as_documents(block.text for block in read_blocks(name, content, block_bytes, **options))


def records(name, content, fields=(), **options):
    """Return each text of a file that has words, with its number and a label for each field."""
    found = []
    for block in read_blocks(name, content, fields=fields, **options):
        texts = [" ".join(text.split()) for text in block.text.decode().split("\x1e")[:-1]]
        labels = block.labels or [[None] * len(texts)] * len(fields)
        found += [record for record in zip(texts, block.numbers, *labels, strict=True) if record[0]]
    return found


def read_cut(format, content, **settings):
    """Return the documents and the number of bad records in UTF-8 that is cut at every record boundary."""
    cuts = [0, *(match.end() for match in format.boundary.finditer(content)), len(content)]
    preamble = format.preamble(content) if format.preamble else b""
    skips = Skips()
    batches = []
    for start, stop in itertools.pairwise(cuts):
        batches += format.read([(preamble if start else b"") + content[start:stop]], context(skips=skips, **settings))
    return texts_of(batches), skips.count


def shards_of(project, size):
    """Return a reader for a project's corpus, and its shards of this size."""
    config = load_config(project.config())
    reader = ShardReader.of(config, "words")
    files = list_corpus(config).files
    return reader, cut_into_shards(files, ShardSizes(size, size), lambda file: layout_of(file, reader, 1 << 20))


def text_in_shards(project, size, notes=None):
    """Return the marked text of each shard of a project's corpus, or of each piece if the shard is a stream."""
    notes = notes or Notes()
    reader, shards = shards_of(project, size)
    tasks = []
    for shard in shards:
        if shard.kind != "stream":
            tasks.append(reader.read(shard, notes))
            continue
        [file] = shard.files
        with open_file(file, reader.options) as raw:
            unpacked = reader.members(file, Stream(file.name, raw), notes, shard.entries)
            for piece in PieceCutter(reader, file, notes, size).pieces(unpacked):
                tasks.append(read_piece(io.BytesIO(b"".join(piece)), reader, file, notes))
    return [b"".join(block.text for block in blocks) for blocks in tasks]


def documents_in_shards(project, size, notes=None):
    return as_documents(text_in_shards(project, size, notes))
