"""Backslash escapes in a table's cells, as PostgreSQL's COPY, MySQL and many scripts write them."""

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


def unescaped(cell: str, delimiter: str) -> str:
    """The cell with the characters that its escapes stand for, unless its backslashes are those of a path or TeX.

    Escapes are usual in a TSV. A CSV can quote its line ends, so there a cell must have one that starts no word.
    """
    if "\\" not in cell:
        return cell
    if cell == _NULL:
        return ""
    singles = cell.replace("\\\\", " ")
    if _PLAIN_BACKSLASH.search(singles) or (delimiter != "\t" and not _SURE_ESCAPE.search(singles)):
        return cell
    return _ESCAPE.sub(lambda escape: _CHARACTERS[escape[1]], cell)
