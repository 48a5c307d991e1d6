"""These are the types of a config's values. Each converts what people type, and checks it."""

import codecs
import contextlib
import datetime
import itertools
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, WrapValidator

from tallyvec.config.slice_edges import as_points
from tallyvec.sizes import parse_size

MAX_WINDOW = 1000
MAX_SLICES = 500  # each slice stores its own counts and PPMI
TOKENIZERS = ("words", "whitespace", "korean", "japanese", "chinese")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "none")  # `phrases: yes` is a mistake, not a file's name
_MISSING_VALUES = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas print them
_COLLECTIONS = (list, tuple, set, frozenset)


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and re.search(r"\d\s*[smh]|:", value):
        raise ValueError("must be a number of seconds, without a unit, such as 300")
    return value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE][-+]?\d+", value):
        return float(value)  # so that 1e5 can be a whole number
    return value


def _size(value: Any) -> Any:
    return parse_size(value) if isinstance(value, str) else _number(value)


def _auto(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() == "auto" else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _language(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(_lower(value))
    except ValidationError:
        raise ValueError(
            "must be fr, it, ca, tr or fa. Korean, Japanese and Chinese are chosen by tokenize.tokenizer, and other "
            "languages need no setting"
        ) from None


def _lowercase(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(_lower(value))
    except ValidationError:
        raise ValueError("must be true, false or turkish") from None


def _path_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _path(value: Any) -> Any:
    value = _path_text(value)
    if isinstance(value, str) and not os.path.exists(value):
        if not value.strip():
            raise ValueError("must not be empty")
        if re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", value):
            raise ValueError("holds a control character; write a Windows path in 'single quotes', or with /")
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]", value):
            raise ValueError("names a Windows drive, and this machine has none; give a path on this machine")
    return value


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike | Mapping) else value


def _both_sides(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError("must be a number, or [left, right]")
    return value


def _sorted_strings(value: Any, wanted: str) -> list[str]:
    if not (isinstance(value, _COLLECTIONS) and all(isinstance(item, str) for item in value)):
        raise ValueError(f"must be {wanted}")
    return sorted(value)


def _stopwords(value: Any) -> Any:
    if value is None or isinstance(value, str | os.PathLike):
        return _path(value)
    return _sorted_strings(value, "a list of words, or the path of a file with a word a line")


def _ordered_words(value: Any) -> Any:
    if value is None or isinstance(value, str | os.PathLike):
        return _path(value)
    if isinstance(value, set | frozenset):
        raise ValueError("must be a list, since a set has no order")
    if not (isinstance(value, _COLLECTIONS) and all(isinstance(item, str) for item in value)):
        raise ValueError("must be a list of words, or the path of a file with a word a line")
    return list(value)


def phrase_settings(value: Any) -> Any:
    """Expand the short forms of `phrases` (`auto`, a list or a path) into its section."""
    value = _path_text(value)
    if isinstance(value, _COLLECTIONS):
        return {"list": value}
    if not isinstance(value, str) or value.lower() in _SWITCHES:
        return value
    return {} if value.lower() == "auto" else {"file": value}


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}. Correct it, and put it in 'single quotes'") from None
    return pattern


def _date_format(date_format: str) -> str:
    sample = datetime.datetime(2020, 3, 4, tzinfo=datetime.UTC)
    with contextlib.suppress(ValueError, re.error):
        if re.search("%[YyGcx]", date_format) and datetime.datetime.strptime(sample.strftime(date_format), date_format):
            return date_format
    raise ValueError("must be a format of Python's strptime that has the year, such as '%d/%m/%Y' or '%y.%m.%d'")


def _edges(value: Any) -> list[str]:
    """Check `slices.edges`, and return them as text, since they name the bins."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise ValueError("must be a list, such as [1790, 1900, 2022] or [2020-01-01, 2020-07-01, 2021-01-01]")
    edges = list(map(_edge_text, itertools.islice(value, MAX_SLICES + 2)))
    if not 2 <= len(edges) <= MAX_SLICES + 1:
        raise ValueError(f"must have from 2 to {MAX_SLICES + 1} edges, as each bin lies between two")
    if (points := as_points(edges)) is None:
        raise ValueError("must all be numbers, or all be dates such as 2020-07-01")
    if points != sorted(set(points)):
        raise ValueError("must rise, with no edge given twice")
    return edges


def _edge_text(edge: Any) -> str:
    if isinstance(edge, datetime.datetime):
        return edge.replace(tzinfo=None).isoformat().removesuffix("T00:00:00")
    return str(edge).removesuffix(".0") if isinstance(edge, numbers.Real) else str(edge).strip()


def condition_settings(field: str, given: Any) -> str | list[str] | dict[str, str]:
    """Check what a field is asked to be, and return it as text: a value, a sorted list, or a range's edges."""
    if isinstance(given, tuple):
        if len(given) != 2:
            raise ValueError(f"{field} has a tuple, which must be a range's two edges. Give several values as a list")
        given = {"from": given[0], "to": given[1]}
    if isinstance(given, Mapping):
        return _range(field, given)
    if isinstance(given, str) or not isinstance(given, Iterable):
        return _value_text(given)
    values = list(given)
    if not values or any(isinstance(value, Iterable) and not isinstance(value, str) for value in values):
        raise ValueError(f"{field} must have at least one value in its list, and only plain values")
    return sorted(set(map(_value_text, values)))


def _value_text(value: Any) -> str:
    if not isinstance(value, str) and str(value) in _MISSING_VALUES:
        return ""
    if isinstance(value, datetime.datetime):  # with its time even at midnight, since a date matches the whole day
        return value.replace(tzinfo=None).isoformat()
    return _edge_text(value)


def _range(field: str, given: Mapping[str, Any]) -> dict[str, str]:
    edges = {key: _edge_text(given[key]) for key in ("from", "to") if given.get(key) is not None}
    edges = {key: edge for key, edge in edges.items() if (key, edge) not in (("from", "-inf"), ("to", "inf"))}
    if not edges or given.keys() - {"from", "to"}:
        raise ValueError(
            f"{field} must have a value, a list, or a range such as {{from: 1946, to: 2022}}. "
            "Name a nested field with dots, as in meta.year"
        )
    if (points := as_points(list(edges.values()))) is None:
        raise ValueError(
            f"{field} has a range, whose edges must be numbers, or dates such as 2020-07-01. "
            "Give several values as a list"
        )
    if points != sorted(set(points)):
        raise ValueError(f"{field} has an empty range: it holds its lower edge and not its upper, so they must rise")
    return edges


def _conditions(value: Any) -> Any:
    if not isinstance(value, Mapping | None):
        raise ValueError("must give fields their values, as in {party: [Whig, Federalist], year: {from: 1800}}")
    given = {str(field): wanted for field, wanted in (value or {}).items() if wanted is not None}
    return {field: condition_settings(field, given[field]) for field in sorted(given)}


def _encoding(name: str) -> str:
    if name.lower() == "auto":
        return "auto"
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("must be auto or an encoding such as utf-8, cp949, shift_jis or latin-1") from None
    return codecs.lookup(name).name


def _walltime(value: Any) -> Any:
    if isinstance(value, int | float):  # PyYAML reads 4:00:00 as 14400, which SLURM would take for minutes
        raise ValueError('must be text in quotes, such as "04:00:00"')
    return value


def _must(test: Callable[[Any], object], message: str) -> AfterValidator:
    """Return a validator that refuses, with this message, a value that fails the test."""

    def check(value: Any) -> Any:
        if not test(value):
            raise ValueError(message)
        return value

    return AfterValidator(check)


def _is_tokenizer(name: str) -> bool:
    return name in TOKENIZERS or re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name) is not None


Choice = BeforeValidator(_lower)  # a choice may be typed in any case
Auto = BeforeValidator(_auto)  # `auto` becomes None
OneOrMany = BeforeValidator(_listed)  # one value stands for a list of it
Whole = Annotated[int, BeforeValidator(_number), Field(ge=0, lt=2**63)]
Positive = Annotated[Whole, Field(ge=1)]
Real = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]
Seconds = Annotated[Real, BeforeValidator(_seconds)]
Size = Annotated[int, BeforeValidator(_size), Field(ge=1)]
PathOrUrl = Annotated[str, BeforeValidator(_path)]
Side = Annotated[Whole, Field(le=MAX_WINDOW)]
Token = Annotated[str, _must(lambda token: token.split() == [token] and len(token) < 100, "must be one short token")]
Name = Annotated[str, _must(lambda name: name.strip() and name.isprintable(), "must be one line of text")]
FormatName = Annotated[
    Literal[
        "auto", "text", "jsonl", "json", "csv", "parquet", "arrow",
        "mediawiki", "wikiextractor", "wet", "html", "conllu", "subtitles",
        "xlsx", "xls", "ods", "docx", "odt", "pdf", "epub", "tei", "xml", "vertical", "tagged", "gutenberg",
    ],
    Choice,
]  # fmt: skip
FieldName = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
NamedField = Annotated[FieldName, _must(str.strip, "must name a field")]
Conditions = Annotated[dict[NamedField, str | list[str] | dict[str, str]], BeforeValidator(_conditions)]
Delimiter = Annotated[
    str,
    BeforeValidator(lambda value: "\t" if value in ("tab", "\\t") else value),
    _must(lambda value: len(value) == 1 and value not in '"\r\n', "must be auto, tab or one character"),
]
Encoding = Annotated[str, AfterValidator(_encoding)]
Pattern = Annotated[
    str,
    BeforeValidator(_path_text),
    _must(lambda pattern: pattern.strip("!/. "), "must name something; put a pattern with ! or * in 'single quotes'"),
]
TokenizerName = Annotated[str, _must(_is_tokenizer, f"must be {', '.join(TOKENIZERS)} or module:function")]
Language = Annotated[Literal["fr", "it", "ca", "tr", "fa"] | None, WrapValidator(_language)]
Lowercase = Annotated[bool | Literal["turkish"], WrapValidator(_lowercase)]
Stopwords = Annotated[list[str] | str | None, BeforeValidator(_stopwords)]
OrderedWords = Annotated[list[str] | str | None, BeforeValidator(_ordered_words)]
PhraseList = Annotated[list[str], BeforeValidator(lambda value: _sorted_strings(value, "a list such as [new york]"))]
Regex = Annotated[str, Field(min_length=1), AfterValidator(_regex)]
DateFormat = Annotated[str, AfterValidator(_date_format)]
BinEdges = Annotated[list[str], BeforeValidator(_edges)]
WindowSides = Annotated[tuple[Side, Side], BeforeValidator(_both_sides), _must(any, "must be at least 1")]
Walltime = Annotated[Name, BeforeValidator(_walltime)]
