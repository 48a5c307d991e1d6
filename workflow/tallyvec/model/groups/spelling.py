"""A group is written as in `party=Whig|Federalist,year=1800..1850`, on the command line and in its name.

Commas separate the conditions, `|` the values of a list, and `..` the edges of a range, either of which may be left
out. A name or value that holds one of these, or `=`, goes in double quotes, where a double quote is doubled.
"""

import re
from typing import Any

from tallyvec.corpus.fields.conditions import Condition
from tallyvec.errors import ConfigError

_PLAIN = r'(?:(?!\.\.)[^,|="])*'
_ITEM = rf'(?:\s*"(?:[^"]|"")*"\s*|{_PLAIN})'
_CONDITION = re.compile(rf"({_ITEM})=(?:({_ITEM})\.\.({_ITEM})|({_ITEM}(?:\|{_ITEM})*))(?:,|\Z)")
_LISTED = re.compile(rf"({_ITEM})\|")


def parsed(text: str) -> dict[str, Any]:
    """Return the conditions as `Model.where` takes them. The values stay text, since each field has its own type."""
    conditions: dict[str, Any] = {}
    at = 0
    while at < len(text):
        if not (found := _CONDITION.match(text, at)):
            raise _misspelt(text, f"{text[at:]!r} is not a field, `=` and a value")
        field, low, high, listed = found.groups()
        if field.endswith(("<", ">", "!")):
            raise _misspelt(text, f"there is no `{field[-1]}=`, so give a range such as 1946.. or list the values")
        if (field := _unquoted(field)) is None:
            raise _misspelt(text, "a field's name is missing")
        if field in conditions:
            raise _misspelt(text, f"it names {field!r} twice")
        if listed is None:
            conditions[field] = _unquoted(low), _unquoted(high)
        elif None in (values := [_unquoted(item) for item in _LISTED.findall(f"{listed}|")]):
            raise _misspelt(text, f"a value of {field!r} is missing")
        else:
            conditions[field] = values if len(values) > 1 else values[0]
        at = found.end()
    return conditions


def spelled(condition: Condition) -> str:
    """Return the text that `parsed` reads as this condition."""
    if condition.values:
        wanted = "|".join(map(_quoted, condition.values))
    else:
        wanted = "..".join(_quoted(edge) if edge else "" for edge in (condition.low, condition.high))
    return f"{_quoted(condition.field)}={wanted}"


def _quoted(text: str) -> str:
    is_plain = text and text == text.strip().strip(".") and re.fullmatch(_PLAIN, text)
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def _unquoted(item: str) -> str | None:
    item = item.strip()
    return item[1:-1].replace('""', '"') if item.startswith('"') else item or None


def _misspelt(text: str, cause: str) -> ConfigError:
    return ConfigError(
        f"Cannot read the group {text!r}: {cause}. Write it as in party=Whig|Federalist,year=1800..1850, "
        'and put a value that holds a comma, "|", "=" or ".." in double quotes.'
    )
