"""corpus.strip: HTML and URLs taken out of the stream of `formats.text`."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.formats.web.fragments import may_hold_html, may_hold_urls, without_html, without_urls
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_RUN_BYTES = 1000


@dataclass(frozen=True)
class _Step:
    applies: Callable[[bytes], bool]  # a quick look, which spares most texts the rest
    clean: Callable[[bytes], bytes]


# In this order, since a URL may stand in a tag or hold an entity.
_STEPS = {"html": _Step(may_hold_html, without_html), "urls": _Step(may_hold_urls, without_urls)}


def stripped(blocks: Iterable[bytes], settings: CorpusConfig, is_plain: bool) -> Iterator[bytes]:
    """Plain text may come in any blocks. Otherwise each holds whole documents."""
    steps = [step for name, step in _STEPS.items() if name in settings.strip]
    if not steps:
        return iter(blocks)
    if is_plain:
        return map(_Lines(steps).cleaned, _whole_lines(blocks, settings.max_record_size))
    return (_cleaned_records(block, steps) for block in blocks)


def _cleaned_records(block: bytes, steps: list[_Step]) -> bytes:
    for step in steps:
        if step.applies(block):
            texts = block.split(DOCUMENT_END)
            block = DOCUMENT_END.join([step.clean(text) if step.applies(text) else text for text in texts])
    return block


class _Lines:
    """Cleans plain text. A line that is left blank ends as one in a record does, or it would part two paragraphs."""

    def __init__(self, steps: list[_Step]) -> None:
        self._steps = steps
        self._had_text = False  # the open line, before it was cleaned
        self._has_text = False

    def cleaned(self, block: bytes) -> bytes:
        return b"".join(map(self._cleaned_run, _short_runs(block)))

    def _cleaned_run(self, run: bytes) -> bytes:
        is_whole_lines = run.endswith(b"\n") and not self._had_text
        if is_whole_lines and not any(step.applies(run) for step in self._steps):
            return run
        return b"".join(map(self._cleaned_line, io.BytesIO(run)))

    def _cleaned_line(self, line: bytes) -> bytes:
        text = line.removesuffix(b"\n")
        self._had_text = self._had_text or not _is_blank(text)
        for step in self._steps:
            if step.applies(text):
                text = step.clean(text)
        self._has_text = self._has_text or not _is_blank(text)
        if not line.endswith(b"\n"):
            return text
        is_emptied = self._had_text and not self._has_text
        self._had_text = False
        self._has_text = False
        return text + (RECORD_LINE_END if is_emptied else b"\n")


def _short_runs(block: bytes) -> Iterator[bytes]:
    """So that one tag does not send a whole block the slow way, line by line."""
    start = 0
    while start < len(block):
        end = block.find(b"\n", start + _RUN_BYTES) + 1 or len(block)
        yield block[start:end]
        start = end


def _is_blank(text: bytes) -> bool:
    return not text.decode(errors="replace").strip()


def _whole_lines(blocks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """A line of over `longest` bytes comes in pieces, which do not depend on the blocks."""
    held = bytearray()
    for block in blocks:
        held += block
        while len(held) > longest:
            cut = held.rfind(b"\n", 0, longest) + 1 or _cut_in_line(held, longest)
            yield bytes(held[:cut])
            del held[:cut]
        if b"\n" in block and (cut := held.rfind(b"\n") + 1):
            yield bytes(held[:cut])
            del held[:cut]
    if held:
        yield bytes(held)


def _cut_in_line(line: bytearray, longest: int) -> int:
    """Before a tag, or else before a space, so that no tag or URL is cut."""
    for mark in (b"<", b" "):
        if (cut := line.rfind(mark, longest // 2, longest)) > 0:
            return cut
    return longest
