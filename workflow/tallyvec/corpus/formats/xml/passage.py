"""A passage collects the text of one document from the events of XML."""

from tallyvec.corpus.formats.context import ReadContext, too_large
from tallyvec.corpus.formats.xml.events import undefined_entity

_PART_SIZE = 8  # what a part counts toward the record limit beside its characters, since each is a string in memory


class Passage:
    """A passage that is too large, or that has an undefined entity, is a bad record and keeps no text."""

    def __init__(self, line: int, context: ReadContext) -> None:
        self.line = line
        self._context = context
        self._parts: list[str] = []
        self._space = context.settings.max_record_size
        self._is_bad = False

    def add(self, text: str) -> None:
        self._space -= len(text) + _PART_SIZE
        if self._space < 0:
            self._reject(self.line, *too_large(self._context.settings).args)
        elif not self._is_bad:
            self._parts.append(text)

    def add_undefined(self, entity: str, line: int) -> None:
        self._reject(line, *undefined_entity(entity))

    def text(self) -> str:
        return "".join(self._parts)

    def _reject(self, line: int, cause: str, remedy: str) -> None:
        if not self._is_bad:
            self._context.bad_record(line, cause, remedy)
        self._is_bad = True
        self._parts.clear()
