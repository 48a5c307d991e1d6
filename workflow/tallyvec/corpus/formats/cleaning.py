"""corpus.strip: HTML and URLs taken out of the stream of `formats.text`."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tallyvec.config import CorpusConfig
from tallyvec.corpus.formats.faults import Faults
from tallyvec.corpus.formats.fragments import may_hold_html, may_hold_urls, without_html, without_urls
from tallyvec.kernels.characters import DOCUMENT_END


@dataclass(frozen=True)
class _Step:
    applies: Callable[[bytes], bool]  # a quick look, which spares most texts the rest
    clean: Callable[[bytes], bytes]


# In this order, since a URL may stand in a tag or hold an entity.
_STEPS = {"html": _Step(may_hold_html, without_html), "urls": _Step(may_hold_urls, without_urls)}


def stripped(blocks: Iterable[bytes], settings: CorpusConfig, faults: Faults, is_plain: bool) -> Iterator[bytes]:
    """Plain text may come in any blocks. Otherwise each holds whole documents."""
    steps = [step for name, step in _STEPS.items() if name in settings.strip]
    if not steps:
        return iter(blocks)
    if is_plain:
        return _cleaned_lines(_whole_lines(blocks, settings.max_record_size), steps)
    return (_cleaned_records(block, steps) for block in blocks)


def _cleaned_records(block: bytes, steps: list[_Step]) -> bytes:
    for step in steps:
        if step.applies(block):
            texts = block.split(DOCUMENT_END)
            block = DOCUMENT_END.join([step.clean(text) if step.applies(text) else text for text in texts])
    return block


def _cleaned_lines(blocks: Iterable[bytes], steps: list[_Step]) -> Iterator[bytes]:
    """A line that is left blank loses its end, or it would part two paragraphs."""
    had_text = False  # the open line, before it was cleaned
    has_text = False
    for block in blocks:
        applies = any(step.applies(block) for step in steps)
        if not applies and not had_text and block.endswith(b"\n"):
            yield block
            continue
        result = bytearray()
        for line in io.BytesIO(block):
            original = text = line.removesuffix(b"\n")
            for step in steps:
                text = step.clean(text) if step.applies(text) else text
            result += text
            if had_text or text is not original or not line.endswith(b"\n"):
                had_text = had_text or not _is_blank(original)
                has_text = has_text or not _is_blank(text)
            if line.endswith(b"\n"):
                result += b"\n" if has_text or not had_text else b""
                had_text = has_text = False
        yield bytes(result)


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
