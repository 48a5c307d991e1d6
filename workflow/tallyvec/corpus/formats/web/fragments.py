"""HTML and URLs in text that is mostly prose.

A parser of pages does not fit: it takes all that follows "if a<b" for a tag, and drops it.
"""

import re

from tallyvec.corpus.formats.web.markup import SEPARATING, UNSEEN, replaced, resolved

_SPACE = rb"[\s\x1f]"  # a record's lines end with this mark
_FLAGS = rb"async|border|checked|compact|controls|defer|disabled|hidden|itemscope|noshade|nowrap|open|selected"
_TAG = re.compile(
    rb"""
    <(?:
        (?P<comment>!--)
      | (?:!doctype|\?xml|!\[(?:if|endif))[^<>]*+>
      | (?P<closes>/?) (?P<name>[a-z][a-z0-9]*+(?:[:-][a-z0-9]++)*+)
        (?:
            (?:%(space)b++(?:%(flags)b))*+ %(space)b*+ /?>
          | (?:%(space)b++[\w:.@-]++)++ %(space)b*+ =        # other words make a tag only with a value
            (?:(?:[^<>"']++|"[^"]*+"|'[^']*+')*+ | [^<>]*+) >  # the second is for unpaired quotes
        )
    )
    """
    % {b"space": _SPACE, b"flags": _FLAGS},
    re.VERBOSE | re.IGNORECASE,
)
_ESCAPED_TWICE = re.compile(rb"&amp;(?=(?:#\d++|#[xX][\da-fA-F]++|nbsp);)")  # as Reddit's archives are
_COMMENT = b"!--"
_ENDS = {name.encode(): re.compile(rb"</%b%b*+>" % (name.encode(), _SPACE), re.IGNORECASE) for name in UNSEEN}
_ENDS[_COMMENT] = re.compile(b"-->")
_SEPARATING = {name.encode() for name in SEPARATING}

# In UTF-8. Chinese, Japanese and Korean may follow a URL without a space, so they count only as a part of a path.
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


def may_hold_html(text: bytes) -> bool:
    return b"<" in text or b"&" in text


def may_hold_urls(text: bytes) -> bool:
    return b"://" in text or b"ww." in text or b"WW." in text


def without_html(text: bytes) -> bytes:
    """Of one document or line. A comment or a script goes whole if it ends there."""
    text = _ESCAPED_TWICE.sub(b"&", text)
    result = bytearray()
    unclosed = set()  # so that the rest is searched only once for each
    at = 0
    while tag := _TAG.search(text, at):
        result += resolved(text[at : tag.start()])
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
    return bytes(result) + resolved(text[at:])


def without_urls(text: bytes) -> bytes:
    return replaced(_URL, lambda url: b" ", text)
