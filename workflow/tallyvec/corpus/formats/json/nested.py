"""From parsed JSON to its texts, by a dotted field that reaches through lists."""

from collections.abc import Callable
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.bad_records import Remedy
from tallyvec.corpus.formats.fields import SHOWN_CHARACTERS, BadRecordError, find_step, too_large
from tallyvec.corpus.formats.json.frames import is_row_number
from tallyvec.corpus.formats.pretokenized import list_text

MAX_NESTING = 200
TOO_DEEP = (f"the record is nested over {MAX_NESTING} deep", "Flatten it")
BY_RECORDS = 'if pandas wrote this, write it with to_json(orient="records")'
_LONGEST_CHARACTER = 4  # bytes of UTF-8

Trail = tuple[str | int, ...]  # the keys and indices that lead to a value
Path = str | None  # what is left of corpus.text_field; None at the field itself


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def is_a_column(trail: Trail) -> bool:
    """Whether the value there lies in no list and in no row, so that a list may be a whole column of a table."""
    return bool(trail) and all(isinstance(step, str) and not is_row_number(step) for step in trail)


class Gatherer:
    """Collects documents in `texts`. A bad place costs only itself: the texts beside it are kept."""

    def __init__(self, settings: CorpusConfig, report: Callable[[str, Remedy], None]) -> None:
        self.texts: list[str] = []
        self.trails: list[Trail] = []  # to the latest texts, for the reader to clear
        self.has_found_field = False
        self.misses = 0  # objects without the field
        self.first_miss: tuple[str, str] | None = None
        self._settings = settings
        self._report = report
        self._surely_fits = settings.max_record_size // _LONGEST_CHARACTER

    def gather(self, value: Any, path: Path, trail: Trail = ()) -> None:
        if value is None:
            is_a_field = bool(trail) and isinstance(trail[-1], str)
            self.has_found_field |= is_a_field  # it stands for whatever it would have held
        elif len(trail) > MAX_NESTING:
            self.refuse((), *TOO_DEEP)
        elif path is None:
            self._take(value, trail)
        elif type(value) is dict:
            try:
                key, rest = (path, None) if path in value else find_step(list(value), path)
            except BadRecordError as bad:
                self.miss(bad, next(iter(value), ""), trail)
            else:
                self.gather(value[key], rest, (*trail, key))
        elif type(value) is list:
            for index, item in enumerate(value):
                self.gather(item, path, (*trail, index))
        else:
            self.refuse(trail, f"no JSON object with the field {path!r}", "Check corpus.text_field")

    def add(self, text: str, trail: Trail) -> None:
        if len(text) > self._surely_fits and utf8_size(text) > self._settings.max_record_size:
            self.refuse(trail, *too_large(self._settings).args)
        else:
            self.texts.append(text)
            self.trails.append(trail)

    def miss(self, bad: BadRecordError, first_key: str, trail: Trail) -> None:
        cause, remedy = bad.args
        if is_row_number(first_key):
            remedy += f" or, {BY_RECORDS}"
        self.misses += 1
        self.first_miss = self.first_miss or (cause, remedy)
        self.refuse(trail, cause, remedy)

    def refuse_as_no_text(self, trail: Trail, first_key: str | None = None) -> None:
        """`first_key` is that of an object which stands where the text should."""
        field = self._settings.text_field
        remedy = "Check corpus.text_field"
        if first_key is not None:
            remedy = (
                f"Reach into it, as with corpus.text_field: {field}.{first_key[:SHOWN_CHARACTERS]} or, {BY_RECORDS}"
            )
        self.refuse(trail, f"the field {field!r} is not a string or a list of strings", remedy)

    def refuse(self, trail: Trail, cause: str, remedy: Remedy) -> None:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in trail)
        self._report(f"{cause}, at {place}" if place else cause, remedy)

    def _take(self, value: Any, trail: Trail) -> None:
        self.has_found_field = True
        if type(value) is str:
            self.add(value, trail)
        elif type(value) is list:
            self._take_list(value, trail)
        elif type(value) is not dict:
            self.refuse_as_no_text(trail)
        elif is_row_number(first_key := next(iter(value), "0")):
            for key, cell in value.items():
                self.gather(cell, None, (*trail, key))
        else:
            self.refuse_as_no_text(trail, first_key)

    def _are_documents(self, items: list[Any], trail: Trail) -> bool:
        """Whether a list holds documents, and not one document's tokens."""
        return type(items[0]) is list

    def _take_list(self, items: list[Any], trail: Trail) -> None:
        filled = [item for item in items if item is not None]
        if filled and self._are_documents(filled, trail):
            for index, item in enumerate(items):
                self.gather(item, None, (*trail, index))
            return
        try:
            text = list_text(filled)
        except TypeError:
            self.refuse_as_no_text(trail, next(iter(filled[0]), None) if type(filled[0]) is dict else None)
        else:
            self.add(text, trail)
