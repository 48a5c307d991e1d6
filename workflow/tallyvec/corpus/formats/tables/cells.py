"""These functions read a table's cells: their backslash escapes, and the values that they spell."""

import contextlib
import datetime
import re

_NULL = r"\N"
_ESCAPE = re.compile(r"\\([\\nrt])")
_CHARACTERS = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_PLAIN_BACKSLASH = re.compile(
    r"""
      \\(?![nrt])[A-Za-z]{2}                                    # \alpha, \Users
    | \b[cC-H]:\\[a-z]                                          # C:\temp
    | \$[^$\s\\]{0,20}+\\[a-z][^$]{0,200}+(?<!\s)\$(?!\d)       # $\theta$
    """,
    re.VERBOSE,
)
_SURE_ESCAPE = re.compile(r"\\n(?![a-z])")

_WHOLE_FLOAT = re.compile(r"(-?[1-9][0-9]*|0)\.0+|-(0)\.0+")
_LARGE_FLOAT = re.compile(r"-?[1-9](?:\.[0-9]+)?e\+[0-9]{2}")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?", re.ASCII)
# NA and nan are not listed, since they are also the codes of a country and of a language.
_SPELLINGS = {"NaN": None, "True": True, "TRUE": True, "False": False, "FALSE": False}


def unescaped(cell: str, delimiter: str) -> str:
    """Resolve escapes as PostgreSQL, MySQL and many scripts write them, unless the backslashes are of a path or TeX.

    Escapes are usual in a TSV. A CSV can quote its line ends, so there a cell needs an escaped one that starts no word.
    """
    if "\\" not in cell:
        return cell
    if cell == _NULL:
        return ""
    singles = cell.replace("\\\\", " ")
    if _PLAIN_BACKSLASH.search(singles) or (delimiter != "\t" and not _SURE_ESCAPE.search(singles)):
        return cell
    return _ESCAPE.sub(lambda escape: _CHARACTERS[escape[1]], cell)


def cell_value(cell: str) -> object:
    """Return the value of a cell. A table has no types, so they are told by how pandas, R and spreadsheets write."""
    if cell.isalnum():
        return _SPELLINGS.get(cell, cell)
    if whole := _WHOLE_FLOAT.fullmatch(cell):
        return whole[1] or whole[2]
    if _LARGE_FLOAT.fullmatch(cell):
        return float(cell)
    if _TIMESTAMP.fullmatch(cell):
        with contextlib.suppress(ValueError):
            return datetime.datetime.fromisoformat(cell)
    return cell
