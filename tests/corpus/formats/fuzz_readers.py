"""Fuzzes the readers with atheris: any bytes give tokens or a clear error. Not run by pytest."""

import gzip
import io
import sys

import atheris
import pyarrow as pa

import tallyvec.kernels.splitting  # noqa: F401 - first, as Numba cannot compile instrumented code

with atheris.instrument_imports(include=["tallyvec", "reading"]):
    from reading import read, read_blocks, read_cut
    from tallyvec.config.keys import TokenizeConfig
    from tallyvec.corpus.formats.catalog import all_formats
    from tallyvec.corpus.formats.context import Skips
    from tallyvec.corpus.tokenizers.text_checks import TextSigns
    from tallyvec.corpus.tokenizers.tokens import Tokenizer
    from tallyvec.errors import InputError

    all_formats()  # imports the readers


def arrow_stream():
    table, out = pa.table({"text": [["a", "b"], ["c"]]}), io.BytesIO()
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write(table)
    return out.getvalue()


PAGE = b"<page><ns>0</ns><revision><text>%b</text></revision></page>"
# The fuzzer's bytes go in the place of %b.
FILES = {
    "a.txt": b"%b",
    "a.jsonl": b'{"text": "%b',
    "a.json": b'[{"text": "a"}, %b]',
    "a.csv": b"id,text\n%b",
    "a.tsv": b"id\ttext\n%b",
    "b.csv": b"%b",
    "headerless.tsv": b"1\ta\n%b",
    "mediawiki": b"<mediawiki>" + PAGE + PAGE % b"b",
    "wikiextractor": b'<doc id="1" url="u" title="T">\n%b\n</doc>\n',
    "a.wet": b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %b",
    "a.html": b"<html>%b",
    "a.conllu": b"1\ta" + b"\t_" * 8 + b"\n%b",
    "a.srt": b"1\n00:00:01,000 --> 00:00:02,000\n%b",
    "a.vtt": b"WEBVTT\n\n%b",
    "a.arrow": arrow_stream(),  # but here they overwrite
}
CUT_FORMATS = {"mediawiki": "mediawiki", "wikiextractor": "wikiextractor", "a.conllu": "conllu"}
ENCODINGS = ["auto", "auto", "cp949", "utf-16-le"]
SKIPPING, GZIPPED, STRIPPED = 4, 8, 16  # bits of the second byte
RECORD_LIMIT = 300
TOKENIZER = Tokenizer(TokenizeConfig(punctuation="keep"), "paragraph", None)


def outcome(name, content, settings, skipping, block_bytes):
    skips = Skips() if skipping else None
    try:
        blocks = read_blocks(name, content, block_bytes, skips=skips, memory=1 << 28, **settings)
        tokens = b"".join(lines.tobytes() for lines in TOKENIZER.tokens((block.text for block in blocks), TextSigns()))
        return tokens.decode(), skips and skips.count
    except InputError as error:
        assert name in str(error)
        return None


def check_cuts(name, content):
    """Check that a file gives the same documents and bad records when it is cut at every record boundary."""
    skips = Skips()
    settings = {"format": CUT_FORMATS[name], "max_record_size": RECORD_LIMIT}
    try:
        whole = read(name, content, skips=skips, **settings)
    except InputError:
        return
    assert read_cut(all_formats()[settings.pop("format")], content, **settings) == (whole, skips.count)


def check(data):
    if len(data) < 3:
        return
    which, flags, size = data[:3]
    name = list(FILES)[which % len(FILES)]
    content = FILES[name].replace(b"%b", data[3:])
    if name == "a.arrow":
        content = FILES[name][:size] + data[3:] + FILES[name][size + len(data[3:]) :]
    if name in CUT_FORMATS and b"\r" not in content:
        check_cuts(name, content)
    settings = {
        "encoding": ENCODINGS[flags % len(ENCODINGS)],
        "max_record_size": RECORD_LIMIT,
        "strip": ["html", "urls"] if flags & STRIPPED else [],
        **({"header": False, "text_field": 2} if name == "headerless.tsv" else {}),
    }
    content = gzip.compress(content) if flags & GZIPPED else content
    whole, in_blocks = (outcome(name, content, settings, flags & SKIPPING, each) for each in (1 << 19, size + 8))
    assert whole == in_blocks


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
