"""Fuzzes the readers with atheris: any bytes give tokens or a clear error. Not run by pytest."""

import gzip
import io
import sys

import atheris

import tallyvec.kernels.splitting  # noqa: F401 - first, as Numba cannot compile instrumented code

with atheris.instrument_imports(include=["tallyvec"]):
    from tallyvec.config import CorpusConfig, TokenizeConfig
    from tallyvec.corpus import decoding
    from tallyvec.corpus.containers.members import Stream, members
    from tallyvec.corpus.formats.faults import Skips
    from tallyvec.corpus.reading import Reader
    from tallyvec.corpus.tokenizers.tokens import Spacing, Tokenizer
    from tallyvec.errors import InputError

STARTS = {"a.txt": b"", "a.jsonl": b'{"text": "', "a.csv": b"id,text\n", "a.tsv": b"id\ttext\n", "b.csv": b""}
ENCODINGS = ["auto", "auto", "cp949", "utf-16-le"]
TOKENIZER = Tokenizer(TokenizeConfig(punctuation="keep"), "paragraph", None)


def outcome(name, content, settings, skipping, block_bytes):
    decoding.BLOCK_BYTES, reader, skips = block_bytes, Reader(settings, "words", {}), Skips() if skipping else None
    try:
        streams = members(Stream(name, io.BytesIO(content)))
        text = (block for stream in streams for block in reader._read_stream(stream, skips))
        return b"".join(lines.tobytes() for lines in TOKENIZER.tokens(text, Spacing())).decode(), skips and skips.count
    except InputError as error:
        assert name in str(error)
        return None


def check(data):
    if len(data) > 2:
        name = list(STARTS)[data[0] % len(STARTS)]
        settings = CorpusConfig(paths=name, encoding=ENCODINGS[data[1] % 4], max_record_size=200)
        content = gzip.compress(STARTS[name] + data[3:]) if data[1] & 8 else STARTS[name] + data[3:]
        whole, in_blocks = (outcome(name, content, settings, data[1] & 4, size) for size in (1 << 19, data[2] + 8))
        assert whole == in_blocks


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
