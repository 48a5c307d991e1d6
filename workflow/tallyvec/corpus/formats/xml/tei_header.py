"""This module takes a text's title, author and date from its TEI header."""

import re
from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, TreeBuilder

from tallyvec.corpus.formats.context import ReadContext, too_large
from tallyvec.corpus.formats.xml.events import Event

_ELEMENT_SIZE = 50  # what an element counts toward the record limit
_TITLES = ("filedesc/titlestmt/title[@type='main']", "filedesc/titlestmt/title", "filedesc/sourcedesc//title")
_AUTHORS = ("filedesc/titlestmt/author", "filedesc/sourcedesc//author")
_DATES = (
    "profiledesc/creation//date",
    "profiledesc/creation[@date]",
    "profiledesc//correspaction/date",
    "profiledesc//setting/date",
    "filedesc/sourcedesc//date",
    "filedesc/publicationstmt/date",
)
_DATE_ATTRIBUTES = ("when", "when-iso", "value", "date", "from", "notBefore", "to", "notAfter")
_NOT_IN_A_NAME = {"idno", "note", "date", "birth", "death", "affiliation", "email"}
_NAME_PARTS = {"forename", "surname", "namelink", "rolename", "addname", "genname", "persname"}
_YEAR = re.compile(r"^-\d+|\d{4}|^\d{3}$")


def read_header(events: Iterator[Event], context: ReadContext) -> dict[str, str]:
    """Consume the events up to the end of a <teiHeader> that has just started, and return the fields that it has."""
    header = _as_tree(events, context)
    life_dates = {*header.iterfind(".//author//date"), *header.iterfind(".//editor//date")}
    dates = (each for path in _DATES for each in header.iterfind(path) if each not in life_dates)
    fields = {
        "title": next(iter(_texts(header, _TITLES)), ""),
        "author": "; ".join(_texts(header, _AUTHORS)),
        "date": earliest(*(date_in(each.attrib) or _text(each) for each in dates)),
    }
    return {name: value for name, value in fields.items() if value}


def date_in(attributes: Mapping[str, str]) -> str:
    """Return the date that an element's attributes give, or the start of their period. The BNC has 0000 for none."""
    return next((date for name in _DATE_ATTRIBUTES if (date := attributes.get(name, "")).strip("0")), "")


def earliest(*dates: str) -> str:
    """Return the first date with the earliest year. That is the text's own, and the others are those of editions."""
    years = {date: int(year[0]) for date in dates if (year := _YEAR.search(date))}
    return min(years, key=years.__getitem__, default="")


def _as_tree(events: Iterator[Event], context: ReadContext) -> Element:
    builder = TreeBuilder()
    header = builder.start("teiheader", {})
    size = 0
    for kind, value, attributes, line in events:
        if kind == "end":
            if builder.end(value) is header:
                break
            continue
        if kind == "start":
            builder.start(value, dict(attributes))
            size += _ELEMENT_SIZE
        elif kind == "text":
            builder.data(value)
        size += len(value)
        if size > context.settings.max_record_size:
            raise context.error(line, *too_large(context.settings).args)
    return header


def _texts(header: Element, paths: tuple[str, ...]) -> list[str]:
    """Return the distinct texts at the first of the paths that has any."""
    found = (dict.fromkeys(filter(None, map(_text, header.iterfind(path)))) for path in paths)
    return list(next(filter(None, found), ()))


def _text(element: Element) -> str:
    for child in list(element.iter())[1:]:
        if child.tag in _NOT_IN_A_NAME and element.tag == "author":
            child.text, child[:] = "", []
        elif child.tag in _NAME_PARTS or child.tag == "lb":  # a name's parts often have no space between them
            child.text = f" {child.text or ''}"
    return " ".join("".join(element.itertext()).split()).strip(" ,")
