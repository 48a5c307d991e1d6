"""These functions remove the templates of wikitext. Those that stand for words of a sentence leave these words behind.

No template is expanded, since its definition may be anywhere in the dump. So an inline template gives what the author
wrote in it, and not what it would add: {{convert|5|km}} is "5 km", without the miles.
"""

import re
from collections.abc import Callable

Arguments = dict[str, str]  # by name; positional ones are named "1", "2" and so on
Render = Callable[[Arguments], str]

_MAX_NESTING = 20  # deeper templates give nothing, so that nesting cannot make the time quadratic
_BRACES = re.compile(r"\{\{+|\}\}+")
_LONGEST_NAME = 50  # characters, with the white space around it
_FORMAT_NUMBER = "formatnum:"
_ARGUMENT = re.compile(r"\|(?:([^|=\[]*+)=)?((?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*+)")  # a link's bar ends no argument
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d")


def _unnamed(arguments: Arguments) -> list[str]:
    return [value for name, value in arguments.items() if name.isdigit() and value]


def _first_of(*names: str) -> Render:
    return lambda arguments: next(filter(None, map(arguments.get, names)), "")


def _each_of(*names: str) -> Render:
    return lambda arguments: " ".join(filter(None, map(arguments.get, names)))


def _after(words: str, render: Render) -> Render:
    return lambda arguments: words + render(arguments)


def _spaced(arguments: Arguments) -> str:
    return " ".join(_unnamed(arguments))


def _joined(arguments: Arguments) -> str:
    return "".join(_unnamed(arguments))


def _quotation(arguments: Arguments) -> str:
    return f" {arguments.get('text') or arguments.get('quote') or arguments.get('1', '')} "


def _quantity(arguments: Arguments) -> str:
    """Return each number with the word after it, as in 5|to|7|km or 6|ft|2|in, without the units to convert to."""
    values = _unnamed(arguments)
    words: list[str] = []
    for number, word in zip(values[::2], values[1::2], strict=False):
        if not _NUMBER.match(number):
            break
        words += (number, word)
    return " ".join(words)


_IN_A_LANGUAGE = _each_of("text", "1", "2", "3")  # the text, its transliteration and its translation
# The commonest inline templates of the English Wikipedia, and their counterparts in a few others, in lower case.
_RENDERERS: dict[str, Render] = {
    name: render
    for names, render in {
        "lang,rtl-lang,script,color,colour,llang": _first_of("text", "2"),
        "transl,translit,transliteration,tlit,langue,resize": _first_of("texte", "3", "2", "1"),
        "langx": _each_of("text", "2", "3", "4"),
        "nihongo,nihongo2,nihongo3": _each_of("1", "2", "3"),
        "zh,lang-zh": _each_of("1", "c", "s", "t", "p", "l"),
        "korean": _each_of("1", "hangul", "hanja", "rr", "lit"),
        "nowrap,nobr,nobreak,small,smaller,big,larger,sc,smallcaps,small caps,em,strong,var,mvar,sub": _first_of("1"),
        "abbr,tooltip,vanchor,visible anchor,flag,flagcountry,nts,angbr,vr,lit,gloss,citation": _first_of("1"),
        "ruby,ルビ,読み仮名,読み仮名 ruby不使用": _first_of("1"),
        "ill,illm,interlanguage link,interlanguage link multi,仮リンク": _first_of("lt", "label", "1"),
        "lien": _first_of("texte", "fr", "1", "trad"),
        "linktext,sic,not a typo,proper name,chem": _joined,
        "frac,sfrac,date,date-,unité,nombre": _spaced,
        "val": _each_of("1", "u", "ul"),
        "convert,cvt": _quantity,
        "quote,blockquote,cquote,quotation": _quotation,
        "as of": _after("as of ", _first_of("1")),
        "circa,c.": _after("c. ", _spaced),
        "hms": _after("HMS ", _first_of("1")),
        "uss": _after("USS ", _first_of("1")),
        "'": lambda _: "&#39;",  # an entity, so that it does not join the quotes of bold or italics beside it
        "'s": lambda _: "&#39;s",
    }.items()
    for name in names.split(",")
}


def without_templates(text: str) -> str:
    """Replace each template by its words, if it has any. A run of braces may open or close several: {{a|{{{b}}}}}."""
    kept = []
    opened: list[tuple[int, int]] = []  # where each open template starts in `kept`, and its number of braces
    at = 0
    for run in _BRACES.finditer(text):
        kept.append(text[at : run.start()])
        at = run.end()
        braces = len(run[0])
        if run[0].startswith("{"):
            kept.append(" ")
            opened.append((len(kept), braces))
            continue
        if not opened:
            kept.append(" ")
        while opened and braces > 1:
            start, waiting = opened.pop()
            words = _words(kept, start) if waiting == len("{{") and len(opened) < _MAX_NESTING else ""
            del kept[start:]
            if words:
                kept[-1] = words  # with no space around it, since a suffix or a particle may follow
            if waiting - braces > 1:
                opened.append((start, waiting - braces))
            braces -= waiting
    return "".join([*kept, text[at:]])


def _words(kept: list[str], start: int) -> str:
    """Return the words of the template whose name and arguments are `kept[start:]`."""
    name = kept[start][:_LONGEST_NAME].partition("|")[0].strip().lower().replace("_", " ")
    if name.startswith(_FORMAT_NUMBER):
        return "".join(kept[start:]).partition(":")[2].partition("|")[0].strip()
    render = _RENDERERS.get(name, _IN_A_LANGUAGE if name.startswith("lang-") else None)
    return render(_arguments("".join(kept[start:]))) if render else ""


def _arguments(inside: str) -> Arguments:
    arguments = {}
    position = 0
    for name, value in _ARGUMENT.findall(inside):
        position += not name
        arguments[name.strip() or str(position)] = value.strip()
    return arguments
