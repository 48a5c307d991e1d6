"""These functions read the text files that are not corpus: stop words, phrases, word lists and evaluation sets."""

from collections.abc import Iterator, Mapping
from typing import Any

from tallyvec.corpus.containers.failed_downloads import refuse_error_page
from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.files.open_file import open_location
from tallyvec.errors import InputError
from tallyvec.urls import redact


def read_lines(
    location: str, purpose: str, fallback: str = "auto", options: Mapping[str, Any] | None = None
) -> list[str]:
    """Return the lines of a file in UTF-8 or with a byte-order mark, or else in the `fallback` encoding."""
    name = redact(location)
    for setting in dict.fromkeys(("auto", fallback)):
        try:
            with open_location(location, options or {}) as file:
                text = b"\n".join(b"".join(text_blocks(stream, setting)) for stream in members(Stream(name, file)))
        except OSError as error:
            raise InputError(f"{purpose}: cannot read {name} ({error.strerror or error}). Check the path.") from None
        if (invalid := first_invalid(text)) is None:
            return text.decode().split("\n")
    line = text.count(b"\n", 0, invalid) + 1
    raise InputError(f"{purpose}: {name}, line {line}: the bytes are not valid UTF-8. Save it with the encoding UTF-8.")


def text_blocks(stream: Stream, setting: str) -> Iterator[bytes]:
    """Return a text file's blocks in UTF-8, without its byte-order mark. A web page in its place is refused."""
    refuse_error_page(stream.name, stream.head)
    encoding, mark = choose_encoding(stream, setting)
    stream.read(mark)
    return utf8_blocks(stream, encoding)
