"""These functions turn wikitext into the prose that a reader of the wiki sees.

mwparserfromhell builds a whole tree, at a twentieth of this speed, and still leaves tables, files and references in its
plain text. Here each kind of markup is removed in one pass of linear time, in about the order of MediaWiki's parser.
Markup that is never closed is dropped and its words are kept, except that a comment then runs to the page's end.
"""

import re

from tallyvec.corpus.formats.wiki.html import check_amount_of_markup, resolve_entities, without_tags
from tallyvec.corpus.formats.wiki.links import without_addresses, without_links
from tallyvec.corpus.formats.wiki.namespaces import Namespaces
from tallyvec.corpus.formats.wiki.templates import without_templates

# Elements whose content is not wikitext. Notes may stand inside a word, while the others separate words.
_NOTES = ("ref", "includeonly", "rt", "rp")
_NOT_PROSE = (
    *("references", "gallery", "imagemap", "timeline", "graph", "mapframe", "maplink", "score", "hiero"),
    *("math", "chem", "ce", "pre", "source", "syntaxhighlight", "templatedata", "templatestyles", "indicator"),
    *("inputbox", "categorytree", "charinsert", "dynamicpagelist", "pages", "pagelist"),
)
_FLAGS = re.IGNORECASE | re.ASCII
_ELEMENT_ENDS = {name: re.compile(rf"</{name}\s*+>", _FLAGS) for name in ("nowiki", *_NOTES, *_NOT_PROSE)}
_COMMENT_END = re.compile(r"-->|\Z")
_ELEMENT_START = re.compile(rf"<(?:!--|({'|'.join(_ELEMENT_ENDS)})(?:[\s/][^<>]*+)?>)", _FLAGS)
# Control characters, which XML cannot hold, stand in for the characters that must not be taken for markup.
_STAND_INS = {mark: chr(code) for code, mark in enumerate("[]{}<>|'=*!_", 0x0E)}
_TO_STAND_INS = str.maketrans(_STAND_INS)

_TABLE_MARK = re.compile(r"\n[ \t:]*+(?:(\{\|)|\|\})")
_HTML_TABLE_MARK = re.compile(r"<(?:(table)|/table)(?:\s[^<>]*+)?>", _FLAGS)
_TABLE_ROW = re.compile(r"\n[ \t:]*+(?:\{?\||!(?=\s|.*(?:!!|\|))).*")  # of a table that a template opens or closes
_VARIANTS = re.compile(r"-\{(?:([A-Za-z;]{0,9})\|)?([^{}]*+)\}-")  # -{zh-hans:计算机; zh-hant:電腦}-
_FIRST_VARIANT = re.compile(r"\s*+[a-z]{2,3}(?:-[A-Za-z]{2,8})?\s*+:([^;]*+)")
_SILENT_FLAGS = ("H", "T")  # these set a conversion rule or the page's title, and show nothing
_SWITCH = re.compile(r"__[^\W_]++(?:_[^\W_]++)*+__")
_LINE_MARKS = re.compile(r"\n(?:[*#:;][*#:; \t]*+|-{4,})")
_HEADING = re.compile(r"\n(=++)(.*)=[ \t]*+(?=\n)")
_EMPTY_SECTION = re.compile(r"\s*+(?:\Z|(?<=\n)(=++))")
_QUOTES = re.compile("''+")
_BOLD_IN_A_WORD = re.compile(r"'''(?<=\w''')(?=\w)")
_BOLD_AND_APOSTROPHE = re.compile(r"'{4}(?<=\w'{4})(?=\w)")
_ITALIC, _BOLD, _BOTH = 2, 3, 5  # the number of apostrophes for each


def prose(text: str, namespaces: Namespaces) -> str:
    """Return the text of a page without its markup."""
    check_amount_of_markup(text)
    text = f"\n{_without_elements(text)}\n"  # a pattern that starts with a line's end is found faster than ^
    text = without_templates(text)
    text = _without_tables(text, _HTML_TABLE_MARK)
    text = _without_tables(text, _TABLE_MARK)
    text = without_links(text, namespaces)
    text = _TABLE_ROW.sub("\n", text)
    text = _VARIANTS.sub(_one_variant, text)
    text = _without_quotes(text)
    text = without_addresses(text)
    text = without_tags(text)
    text = _SWITCH.sub(_unless_a_switch, text)
    text = _LINE_MARKS.sub("\n", text)
    text = _HEADING.sub(_heading, text)
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, mark)
    return resolve_entities(text)


def _without_elements(text: str) -> str:
    """Remove comments, references, formulas and the like, and hide the content of <nowiki> from the later passes."""
    kept = []
    unclosed = set()  # so that a missing end tag is searched for only once
    at = 0
    while start := _ELEMENT_START.search(text, at):
        kept.append(text[at : start.start()])
        at = start.end()
        name = (start[1] or "").lower()
        if start[0].endswith("/>") or name in unclosed:
            kept.append("<nowiki/>")  # keeps the markup on its two sides apart, until tags are removed
            continue
        end = _ELEMENT_ENDS.get(name, _COMMENT_END).search(text, at)
        if end is None:
            unclosed.add(name)
            continue
        if name == "nowiki":
            kept.append(text[at : end.start()].translate(_TO_STAND_INS))
        elif name in _NOT_PROSE:
            kept.append(" ")
        at = end.end()
    return "".join([*kept, text[at:]])


def _without_tables(text: str, marks: re.Pattern[str]) -> str:
    """Remove tables, which may be nested. `marks` matches their starts, with its group 1, and their ends."""
    kept = []
    opened = []
    at = 0
    for mark in marks.finditer(text):
        kept.append(text[at : mark.start()])
        at = mark.end()
        if mark[1]:
            opened.append(len(kept))
            kept.append(mark[0])
        elif opened:
            kept[opened.pop() :] = ["\n"]
        else:
            kept.append("\n")
    return "".join([*kept, text[at:]])


def _one_variant(rule: re.Match[str]) -> str:
    """Return the first spelling of a word that is given in several scripts, as on the Chinese Wikipedia."""
    flags, text = rule.groups()
    if flags in _SILENT_FLAGS:
        return ""
    first = _FIRST_VARIANT.match(text)
    return first[1] if first else text


def _unless_a_switch(word: re.Match[str]) -> str:
    """Drop a behaviour switch, such as __NOTOC__ or __목차__, but keep a word such as __init__."""
    is_switch = word[0] == word[0].upper() or word[0].lower().endswith(("toc__", "editsection__"))
    return "" if is_switch else word[0]


def _without_quotes(text: str) -> str:
    lines = (_with_apostrophe(line) if "'''" in line else line for line in text.split("\n"))
    return _QUOTES.sub("", "\n".join(lines))


def _with_apostrophe(line: str) -> str:
    """Protect an apostrophe that stands beside the quotes of italics or bold, as in: the ''Iliad'''s hero."""
    runs = list(map(len, _QUOTES.findall(line)))
    italics = sum(run == _ITALIC or run >= _BOTH for run in runs)
    bolds = sum(run >= _BOLD for run in runs)
    if italics % 2 and bolds % 2:
        line = _BOLD_IN_A_WORD.sub(_STAND_INS["'"], line, count=1)
    return _BOLD_AND_APOSTROPHE.sub(_STAND_INS["'"], line)


def _heading(heading: re.Match[str]) -> str:
    """Return a heading's text, unless its section is left empty, as References is."""
    after = _EMPTY_SECTION.match(heading.string, heading.end())
    is_empty = after is not None and len(after[1] or "") <= len(heading[1])
    return "\n" if is_empty else "\n" + heading[2].rstrip("=")
