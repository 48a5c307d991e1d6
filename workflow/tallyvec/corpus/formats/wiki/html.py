"""These functions remove the HTML in wikitext. As on a wiki, a tag that MediaWiki does not know stays as text."""

import html
import re
from html.entities import html5

from tallyvec.corpus.formats.context import BadRecordError

_MAX_MARKS = 500_000  # of markup in an article; each takes up to 200 bytes while it is removed
_MARKS = ("\n", "<", "&", "[", "]]", "{", "}}", "''", "__", "://", "ISBN")

_INLINE_TAGS = (
    "abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|noinclude|nowiki|onlyinclude|q|rb|ref|ruby|s|"
    "samp|section|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"
)
_BLOCK_TAGS = (
    "blockquote|br|caption|center|dd|div|dl|dt|gallery|h[1-6]|hr|includeonly|li|math|ol|p|poem|pre|references|rp|rt|"
    "table|tbody|td|tfoot|th|thead|tr|ul"
)
_ATTRIBUTES = r"(?:[\s/]*+|\s[^<>=]*+=[^<>]*+)"  # without a value it is prose: a<b and c>d
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE_TAGS}){_ATTRIBUTES}>", re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK_TAGS})(?:[\s/][^<>]*+)?>", re.IGNORECASE)
_EXPONENT = re.compile(r"<sup>(?<=\d<sup>)(?=\d)")  # 10 to the 5 is not 105
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([a-zA-Z][a-zA-Z0-9]{1,31}));")


def check_amount_of_markup(text: str) -> None:
    """Refuse an article whose markup could not be removed within the memory that a record may take."""
    if len(text) > _MAX_MARKS and sum(map(text.count, _MARKS)) > _MAX_MARKS:
        raise BadRecordError(f"the article has over {_MAX_MARKS:,} lines and marks of markup", "Leave it out")


def without_tags(text: str) -> str:
    text = _EXPONENT.sub(" ", text)
    text = _INLINE_TAG.sub("", text)
    return _BLOCK_TAG.sub(" ", text)


def resolve_entities(text: str) -> str:
    """Resolve the entities that end with a semicolon. html.unescape would also find &not in "this&nothing"."""
    return _ENTITY.sub(_character, text)


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    return html5.get(f"{name};", entity[0]) if name else html.unescape(entity[0])
