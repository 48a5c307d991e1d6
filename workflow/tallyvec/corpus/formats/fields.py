"""What the record formats share: finding the text's field, and the limit on a record."""

from collections.abc import Sequence

from tallyvec.config import CorpusConfig
from tallyvec.corpus.tokenizers.normalize import normalize
from tallyvec.sizes import format_size

RECORD_COPIES = 8  # of a record in memory at once; Python holds a string in up to 4 bytes a character
RAISE_THE_LIMIT = "Raise corpus.max_record_size"
_SHOWN_FIELDS = 12
_SHOWN_CHARACTERS = 40


class BadRecordError(Exception):
    """Its arguments are a cause and a remedy. The reader adds the place."""


def plain_name(name: str) -> str:
    return normalize(name.strip().strip("\ufeff\u200b"), lowercase=True)


def find_field(names: Sequence[str], wanted: str) -> int:
    """The index of the field with this very name, or else of the one that differs only in case and spacing."""
    matches = [at for at, name in enumerate(names) if name == wanted]
    if not matches:
        matches = [at for at, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(matches) > 1:
        raise BadRecordError(f"{len(matches)} fields are named {wanted!r}", "Rename one, or change corpus.text_field")
    if not matches:
        present = ", ".join(repr(name[:_SHOWN_CHARACTERS]) for name in names[:_SHOWN_FIELDS]) or "none"
        raise BadRecordError(f"no field is named {wanted!r}", f"Set corpus.text_field to one of its fields ({present})")
    return matches[0]


def too_large(settings: CorpusConfig) -> BadRecordError:
    return BadRecordError(f"the record is over {format_size(settings.max_record_size)}", RAISE_THE_LIMIT)
