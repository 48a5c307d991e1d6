"""Write the reference of config keys, commands and Python from the code: `make docs`.

Each page keeps what stands above its marker. A test fails when the rest is stale.
"""

import ast
import inspect
import itertools
import json
import re
import typing
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

import typer

import tallyvec
from tallyvec import results
from tallyvec.cli import app
from tallyvec.config import keys, presets, values
from tallyvec.model.axes.axis import Axis
from tallyvec.model.documents.rows import Document
from tallyvec.model.documents.table import DocumentTable
from tallyvec.model.documents.terms import DocumentTerms
from tallyvec.model.group import Group
from tallyvec.model.slice import Slice
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.usages.word_usages import Usages
from tallyvec.sizes import MB
from tallyvec.sklearn import TallyVectorizer

FOLDER = Path(__file__).parent / "reference"
MARKER = "<!-- `make docs` writes the rest of this page from the code. -->\n"
RESULTS = (Slice, Group, Document, DocumentTable, DocumentTerms, Usages, Axis)
SHARED_FROM = 3  # an option of this many commands is described once, at the top


def one_line(text: str) -> str:
    """Join a text's lines, and make links of the pages that it names."""
    return re.sub(r"docs/((?:\w+/)?([\w-]+\.md))", r"[\2](../\1)", " ".join(text.split()))


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


# Config keys


def config_page() -> Iterator[str]:
    yield from config_section("", keys.Config)
    for title, choices in (("Presets", presets.PRESETS), ("Data sets", presets.DATASET_SETTINGS)):
        yield f"## {title}"
        rows = ([f"`{name}`", code(dotted(settings))] for name, settings in choices.items() if settings)
        yield table(["Name", "Changes these defaults"], rows)


def config_section(name: str, section: type[keys.Section]) -> Iterator[str]:
    descriptions, rows, subsections = key_descriptions(section), [], {}
    for key, field in section.model_fields.items():
        path, parts = f"{name}.{key}".lstrip("."), list(type_parts(field.rebuild_annotation()))
        if key not in descriptions:
            [subsections[path]] = [part for part in parts if hasattr(part, "model_fields")]
            continue
        choices = [choice for part in parts if typing.get_origin(part) is typing.Literal for choice in part.__args__]
        meaning = descriptions[key] + (f" Choices: {code(choices)}." if len(choices) > 1 else "")
        rows.append([f"`{path}`", "required" if field.is_required() else default_of(field.default, parts), meaning])
    yield f"## {name or 'Top level'}"
    yield one_line(section.__doc__)
    yield table(["Key", "Default", "Meaning"], rows)
    for path, subsection in subsections.items():
        yield from config_section(path, subsection)


def key_descriptions(section: type[keys.Section]) -> dict[str, str]:
    """Read the docstring under each key. pydantic could do it, but on every import of the package."""
    classes = [base for base in section.__mro__ if issubclass(base, keys.Section)]
    statements = [each for base in classes for each in ast.parse(inspect.getsource(base)).body[0].body]
    pairs = itertools.pairwise(statements)
    return {
        key.target.id: one_line(below.value.value)
        for key, below in pairs
        if isinstance(key, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def type_parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from type_parts(argument)


def default_of(value: Any, parts: list[Any]) -> str:
    if any(part is values.Auto for part in parts):
        return "`auto`"
    if isinstance(value, int) and value >= MB:
        return f"`{value // MB}MB`"
    return "" if value in (None, []) else f"`{as_yaml(value)}`"


def as_yaml(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def dotted(settings: dict[str, dict[str, Any]]) -> list[str]:
    return [f"{name}.{key}: {as_yaml(value)}" for name, section in settings.items() for key, value in section.items()]


# Commands


def commands_page() -> Iterator[str]:
    program = typer.main.get_command(app)
    uses = Counter(describe_parameter(each) for command in program.commands.values() for each in command.params)
    common = [line for line, count in uses.items() if line and count >= SHARED_FROM]
    names = Counter(line.partition(":")[0] for line in common)
    shared = [line for line in common if names[line.partition(":")[0]] == 1]  # others differ between commands
    yield "## Common options"
    yield "In each command's usage below, the value after an option is its default."
    yield "\n".join(dict.fromkeys([*map(describe_parameter, program.params), *shared]))
    for name, command in program.commands.items():
        yield f"## {name}"
        yield f"    tallyvec {name} {' '.join(map(usage_of, command.params))}"
        yield one_line(command.help)
        yield "\n".join(line for line in map(describe_parameter, command.params) if line and line not in shared)


def usage_of(parameter: Any) -> str:
    """Return a parameter as it is typed. An option's value is shown as its default, if it has one."""
    if parameter.param_type_name == "argument":
        text = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
    elif parameter.is_flag or parameter.count:
        text = parameter.opts[0]
    else:
        text = f"{parameter.opts[0]} {'…' if parameter.default is None else parameter.default}"
    return text if parameter.required else f"[{text}]"


def describe_parameter(parameter: Any) -> str:
    if not parameter.help:
        return ""
    if parameter.param_type_name == "option":
        return f"- `{', '.join(parameter.opts)} {parameter.metavar or ''}".rstrip() + f"`: {one_line(parameter.help)}"
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return f"- `{parameter.name.upper()}`: {one_line(parameter.help)}{default}"


# Python


def python_page() -> Iterator[str]:
    exported = {name: getattr(tallyvec, name) for name in tallyvec.__all__}
    groups = {"Functions": {f"tallyvec.{name}": each for name, each in exported.items() if inspect.isfunction(each)}}
    shared = members(tallyvec.Model).keys() & members(Slice).keys()
    for kind in (tallyvec.Model, *RESULTS, DenseView, SparseView, TallyVectorizer):
        own = {name: each for name, each in members(kind).items() if not issubclass(kind, Slice) or name not in shared}
        groups[kind.__name__] = {kind.__name__: kind} | own

    for title, group in groups.items():
        yield f"## {title}"
        for name, each in group.items():
            yield describe_object(name, each)
        if title == "Slice":
            yield f"A slice also has these, as a model does: {code(sorted(shared - {'__getitem__'}))}."
    yield "## Result rows"
    yield "Queries return these named tuples of `tallyvec.results`. A list of them makes a pandas DataFrame."
    tuples = [each for each in vars(results).values() if hasattr(each, "_fields")]
    rows = ([f"`{each.__name__}`", code(each._fields), summary_of(each)] for each in tuples)
    yield table(["Class", "Fields", "Meaning"], rows)
    yield "## Errors and warnings"
    errors = {name: each for name, each in exported.items() if inspect.isclass(each) and issubclass(each, Exception)}
    rows = ([f"`{name}`", code(b.__name__ for b in each.__bases__), summary_of(each)] for name, each in errors.items())
    yield table(["Class", "Bases", "Meaning"], rows)


def members(kind: type) -> dict[str, Any]:
    """Return the documented public methods and properties that the package defines for a class."""
    own = [vars(base) for base in reversed(kind.__mro__) if base.__module__.startswith("tallyvec")]
    found = {name: each for names in own for name, each in names.items() if name[0] != "_" or name == "__getitem__"}
    kinds = (property, cached_property, FunctionType)
    return {name: each for name, each in found.items() if isinstance(each, kinds) and each.__doc__}


def describe_object(name: str, found: Any) -> str:
    if inspect.isfunction(found) or found is TallyVectorizer:
        title = f"**`{name}{signature_of(found)}`**: "
    else:  # users are given the other classes, and do not construct them
        title = "" if inspect.isclass(found) else f"**`{name}`**: "
    lines = [title + summary_of(found), *arguments_of(found)]
    for heading, verb in (("Attributes", "Has"), ("Returns", "Returns"), ("Raises", "Raises")):
        lines += [f"- {verb} `{term.partition(' : ')[0]}`: {text}" for term, text in entries(found, heading) if text]
    return "\n".join(lines)


def signature_of(function: Any) -> str:
    parameters = [each for name, each in inspect.signature(function).parameters.items() if name != "self"]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def arguments_of(found: Any) -> list[str]:
    lines = []
    for term, text in entries(found, "Parameters"):
        name, _, kind = term.partition(" : ")
        choices = re.match(r"\{(.*?)\}", kind)
        lines += [f"- `{name}`{f' ({choices[1]})' if choices else ''}: {text}"] if text else []
    return lines


def sections(found: Any) -> dict[str, str]:
    """Split a docstring in NumPy's style by its headings. The text before the first has the heading ""."""
    pieces = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(found), flags=re.MULTILINE)]
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def summary_of(found: Any) -> str:
    return one_line(sections(found)[""])


def entries(found: Any, heading: str) -> list[tuple[str, str]]:
    items = re.findall(r"^(\S.*)\n?((?: .*\n?)*)", sections(found).get(heading, ""), flags=re.MULTILINE)
    return [(term, one_line(text)) for term, text in items]


def pages() -> dict[Path, str]:
    """Return each generated page as it should be."""
    texts = {}
    for name, blocks in {"config": config_page(), "commands": commands_page(), "python": python_page()}.items():
        path = FOLDER / f"{name}.md"
        written = path.read_text(encoding="utf-8").partition(MARKER)[0]
        texts[path] = f"{written}{MARKER}\n" + "\n\n".join(filter(None, blocks)) + "\n"
    return texts


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, encoding="utf-8")
