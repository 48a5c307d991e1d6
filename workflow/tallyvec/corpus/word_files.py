"""The small text files that are not corpus: stop words and evaluation sets."""

from collections.abc import Mapping
from typing import Any

from tallyvec.corpus.containers.failed_downloads import refuse_error_page
from tallyvec.corpus.containers.members import Stream, members
from tallyvec.corpus.decoding import choose_encoding, first_invalid, utf8_blocks
from tallyvec.corpus.files.access import open_location
from tallyvec.errors import InputError
from tallyvec.urls import redact


def read_lines(
    location: str, purpose: str, fallback: str = "auto", options: Mapping[str, Any] | None = None
) -> list[str]:
    """The lines of a file in UTF-8 or with a byte-order mark, or else in the `fallback` encoding."""
    name = redact(location)
    for setting in dict.fromkeys(("auto", fallback)):
        texts = []
        try:
            with open_location(location, options or {}) as file:
                for stream in members(Stream(name, file)):
                    refuse_error_page(stream.name, stream.head)
                    encoding, mark = choose_encoding(stream, setting)
                    stream.read(mark)
                    texts.append(b"".join(utf8_blocks(stream, encoding)))
        except OSError as error:
            raise InputError(f"{purpose}: cannot read {name} ({error.strerror or error}). Check the path.") from None
        text = b"\n".join(texts)
        if (invalid := first_invalid(text)) is None:
            return text.decode().split("\n")
    line = text.count(b"\n", 0, invalid) + 1
    raise InputError(f"{purpose}: {name}, line {line}: the bytes are not valid UTF-8. Save it with the encoding UTF-8.")
