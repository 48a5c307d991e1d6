"""These functions remove HTML and URLs from text that is mostly prose, for corpus.strip.

An HTML parser does not fit here: it takes all that follows "if a<b" for a tag, and drops it.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.decoding import is_blank
from tallyvec.corpus.formats.web.markup import SEPARATING, UNSEEN, replaced, with_entities_resolved
from tallyvec.kernels.characters import DOCUMENT_END, RECORD_LINE_END

_RUN_BYTES = 1000
_SPACE = rb"[\s\x1f]"  # a record's lines end with this mark
_BOOLEAN_ATTRIBUTES = (
    rb"async|border|checked|compact|controls|defer|disabled|hidden|itemscope|noshade|nowrap|open|selected"
)
_TAG = re.compile(
    rb"""
    <(?:
        (?P<comment>!--)
      | (?:!doctype|\?xml|!\[(?:if|endif))[^<>]*+>
      | (?P<closes>/?) (?P<name>[a-z][a-z0-9]*+(?:[:-][a-z0-9]++)*+)
        (?:
            (?:%(space)b++(?:%(booleans)b))*+ %(space)b*+ /?>
          | (?:%(space)b++[\w:.@-]++)++ %(space)b*+ =        # other words make a tag only with a value
            (?:(?:[^<>"']++|"[^"]*+"|'[^']*+')*+ | [^<>]*+) >  # the second is for unpaired quotes
        )
    )
    """
    % {b"space": _SPACE, b"booleans": _BOOLEAN_ATTRIBUTES},
    re.VERBOSE | re.IGNORECASE,
)
_ESCAPED_TWICE = re.compile(rb"&amp;(?=(?:#\d++|#[xX][\da-fA-F]++|nbsp);)")  # common in Reddit's archives
_COMMENT = b"!--"
_ENDS = {name.encode(): re.compile(rb"</%b%b*+>" % (name.encode(), _SPACE), re.IGNORECASE) for name in UNSEEN}
_ENDS[_COMMENT] = re.compile(b"-->")
_SEPARATING = {name.encode() for name in SEPARATING}

# These match UTF-8. Chinese, Japanese and Korean may follow a URL without a space, so they count only inside its path.
_URL_CHARACTER = rb"""(?:[^\0-\x20"<>()\[\]\x7f-\xff]|[\xc3-\xe1][\x80-\xbf]++)"""
_CJK_LETTER = rb"(?:\xe3[\x81-\xbf][\x80-\xbf]|[\xe4-\xed][\x80-\xbf]{2})"
_URL = re.compile(
    rb"""
    (?=[hfw]) (?: (?:https?|ftps?):// | (?<![\w.@-]) www\.(?=[\w-]++\.\w) )
    (?: %(character)b | (?<=[/=_\#(])%(letter)b++ | \((?:%(character)b|%(letter)b)*+\) )++
    """
    % {b"character": _URL_CHARACTER, b"letter": _CJK_LETTER},
    re.VERBOSE | re.IGNORECASE,
)


class _Step(NamedTuple):
    applies: Callable[[bytes], bool]  # a quick test, which spares most texts the slow cleaning
    clean: Callable[[bytes], bytes]


def stripped(blocks: Iterable[bytes], settings: CorpusConfig, is_plain: bool) -> Iterator[bytes]:
    """Remove what corpus.strip names. Blocks of plain text may end anywhere; others must hold whole documents."""
    steps = [step for name, step in _STEPS.items() if name in settings.strip]
    if not steps:
        return iter(blocks)
    if is_plain:
        return map(_LineCleaner(steps).cleaned, _whole_lines(blocks, settings.max_record_size))
    return (_cleaned_records(block, steps) for block in blocks)


def _without_html(text: bytes) -> bytes:
    """Remove the tags of one document or line. A comment or a script that ends within it is removed whole."""
    text = _ESCAPED_TWICE.sub(b"&", text)
    result = bytearray()
    unclosed = set()  # so that a missing end tag is searched for only once
    at = 0
    while tag := _TAG.search(text, at):
        result += with_entities_resolved(text[at : tag.start()])
        at = tag.end()
        name = (tag["comment"] or tag["name"] or b"").lower()
        is_opening = not tag["closes"] and not tag[0].endswith(b"/>")
        if name in _SEPARATING:
            result += b" "
        elif name in _ENDS and is_opening:
            if name not in unclosed and (end := _ENDS[name].search(text, at)):
                at = end.end()
            else:
                unclosed.add(name)
                result += b" "
    return bytes(result) + with_entities_resolved(text[at:])


def _without_urls(text: bytes) -> bytes:
    return replaced(_URL, lambda url: b" ", text)


# HTML goes first, since a URL may stand in a tag or hold an entity.
_STEPS = {
    "html": _Step(lambda text: b"<" in text or b"&" in text, _without_html),
    "urls": _Step(lambda text: b"://" in text or b"ww." in text or b"WW." in text, _without_urls),
}


def _cleaned_records(block: bytes, steps: list[_Step]) -> bytes:
    for step in steps:
        if step.applies(block):
            texts = block.split(DOCUMENT_END)
            block = DOCUMENT_END.join([step.clean(text) if step.applies(text) else text for text in texts])
    return block


class _LineCleaner:
    """This class cleans plain text. A line that it leaves blank gets a special end, which ends no paragraph."""

    def __init__(self, steps: list[_Step]) -> None:
        self._steps = steps
        self._had_text = False  # whether the unfinished line had text before it was cleaned
        self._has_text = False  # and after

    def cleaned(self, block: bytes) -> bytes:
        return b"".join(map(self._cleaned_run, _short_runs(block)))

    def _cleaned_run(self, run: bytes) -> bytes:
        is_whole_lines = run.endswith(b"\n") and not self._had_text
        if is_whole_lines and not any(step.applies(run) for step in self._steps):
            return run
        return b"".join(map(self._cleaned_line, io.BytesIO(run)))

    def _cleaned_line(self, line: bytes) -> bytes:
        text = line.removesuffix(b"\n")
        self._had_text = self._had_text or not is_blank(text)
        for step in self._steps:
            if step.applies(text):
                text = step.clean(text)
        self._has_text = self._has_text or not is_blank(text)
        if not line.endswith(b"\n"):
            return text
        is_emptied = self._had_text and not self._has_text
        self._had_text = self._has_text = False
        return text + (RECORD_LINE_END if is_emptied else b"\n")


def _short_runs(block: bytes) -> Iterator[bytes]:
    """Split a block into runs of a few lines, so that one tag does not make the whole block go line by line."""
    start = 0
    while start < len(block):
        end = block.find(b"\n", start + _RUN_BYTES) + 1 or len(block)
        yield block[start:end]
        start = end


def _whole_lines(blocks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Yield blocks of whole lines. A line of over `longest` bytes is cut, at places that no block size changes."""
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
    """Return an offset before a tag, or else before a space, so that no tag or URL is cut."""
    for mark in (b"<", b" "):
        if (cut := line.rfind(mark, longest // 2, longest)) > 0:
            return cut
    return longest
