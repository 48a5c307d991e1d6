"""From what people type (a YAML file, `--set` pairs, a dict) to a checked `Config`."""

import difflib
import json
import os
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from tallyvec.config import DATASET_READINGS, PRESETS, Config, Section
from tallyvec.errors import ConfigError
from tallyvec.urls import redact

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_DEPTH = 8
_MAX_BYTES = 10**7
_OPTIONS = "storage_options"
_CLUSTER = "compute.cluster"
_SOURCES = ("paths", "dataset", "counts", "words")
_TEXT_SECTIONS = ("corpus", "tokenize", "vocab", "count")
_READ_WITHOUT_TEXT = ("counts", "words", "encoding", "storage_options")
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_LIKENESS = 0.55  # of a known key to a misspelt one


def load_config(source: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    """Precedence: the `key=value` overrides, the source, the data set's reading, the preset, the default."""
    if isinstance(source, Mapping):
        label = "config"
        given = dict(source)
    else:
        label = os.path.expanduser(source)
        given = _read(label)
    for override in overrides:
        given = _override(given, override)

    config = _validate(given, label)
    if config.corpus.counts:
        _refuse_text_settings(given, config, label)
    if not isinstance(source, Mapping):
        config._file = os.path.abspath(label)
        config._base = os.path.dirname(config._file)
    return config


def split_grid(option: str) -> tuple[str, list[Any]]:
    """The key and the values of `--grid key=a,b`. A value may be a list in brackets, or be quoted."""
    key, equals, text = (piece.strip() for piece in option.partition("="))
    if not (key and equals and text):
        raise ConfigError(f"--grid {key}: write it as key=value,value, for example --grid count.window=2,5")
    try:
        values = yaml.load(f"[{text}]", yaml.BaseLoader)  # every scalar stays text
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"--grid {key}: not a list of values. Put one that holds , [ ? or : in 'quotes'.") from None
    return key, list(map(_as_number, values))


def _as_number(value: Any) -> Any:
    """What reads as a number, a truth value or null is shown as one. The schema still decides its type."""
    if isinstance(value, list):
        return list(map(_as_number, value))
    if isinstance(value, str) and _JSON_SCALAR.fullmatch(value):
        return json.loads(value)
    return value


def _validate(given: dict[str, Any], label: str) -> Config:
    corpus = given.get("corpus")
    dataset = corpus.get("dataset") if isinstance(corpus, Mapping) else None
    preset = PRESETS.get(str(given.get("preset", "default")).lower(), {})
    reading = DATASET_READINGS.get(str(dataset).lower(), {})
    settings = _merge(_merge({"corpus": {}, **preset}, reading), given)
    sections = _sections()
    try:
        return Config.model_validate({k: v for k, v in settings.items() if v is not None or k not in sections})
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in error.errors())
        raise ConfigError("\n".join(f"{label}: {problem}" for problem in problems)) from None


def _refuse_text_settings(given: Mapping[str, Any], config: Config, label: str) -> None:
    """With counts from elsewhere, a setting of the reading or the counting would be ignored without a word."""
    for section in _TEXT_SECTIONS:
        for key, value in (given.get(section) or {}).items():
            keeps_every_word = key == "min_count" and config.vocab.min_count == 1
            if not (value is None or key in _READ_WITHOUT_TEXT or keeps_every_word):
                raise ConfigError(
                    f"{label}: {section}.{key} needs the text, and corpus.counts starts from counts that are already "
                    "made. Remove it, or give corpus.paths."
                )


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            text = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Name a config file, or write one with `tallyvec init`.") from None
    settings = _parse(text, path) if len(text) <= _MAX_BYTES else None
    if not isinstance(settings, dict):
        raise ConfigError(f"{path}: a config is a YAML file of `key: value` lines. `tallyvec init` writes one.")
    return settings


def _parse(text: str | bytes, label: str) -> Any:
    """YAML with every scalar left as typed: only the schema knows whether `no` or `1e-4` is text."""
    try:
        node = yaml.compose(text, yaml.BaseLoader)
        return None if node is None else _value(node, label, depth=0, in_options=_OPTIONS in label)
    except yaml.MarkedYAMLError as error:
        # str(error) would quote the line, and it may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Use no tabs or no-break spaces, and put a value that holds \\, *, : or # in 'single quotes'."
        raise ConfigError(f"{label}, line {line}: not valid YAML ({error.problem}). {remedy}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{label}: not readable as text. Save it with the encoding UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{label}: nested too deeply for a config.") from None


def _value(node: yaml.Node, label: str, depth: int, in_options: bool) -> Any:
    if depth > _MAX_DEPTH:
        raise RecursionError
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return node.value
        if in_options and (node.value.lower() in ("true", "false") or _is_short_number(node.value)):
            return yaml.safe_load(node.value.lower())  # these have no schema to give them a type
        return None if node.value in _NULLS else node.value
    if isinstance(node, yaml.SequenceNode):
        if not all(isinstance(item, yaml.ScalarNode) for item in node.value):
            line = node.start_mark.line + 1
            raise ConfigError(f"{label}, line {line}: a list holds plain values. Quote one that holds : or [.")
        return [item.value for item in node.value]  # in a list, `null` is a word

    merged: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key_node, value_node in node.value:
        key = str(key_node.value)
        line = key_node.start_mark.line + 1
        if key in lines:
            raise ConfigError(f"{label}: the key {key} is given twice, on lines {lines[key]} and {line}. Keep one.")
        lines[key] = line
        value = _value(value_node, label, depth + 1, in_options or key == _OPTIONS)
        if key == "<<" and isinstance(value, dict):  # YAML's merge: the mapping's own keys win
            merged = value | merged
        else:
            merged[key] = value
    return merged


def _is_short_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 6 and str(int(text)) == text


def _override(settings: dict[str, Any], override: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not key:
        raise ConfigError(f"--set {key}: write it as key=value, for example --set svd.dims=100")
    is_yaml = text.startswith(("[", "{", "'", '"')) or text in _NULLS or (_OPTIONS in key and text.isalnum())
    change: Any = _parse(text, f"--set {key}") if is_yaml else text
    for name in reversed(key.split(".")):
        change = {name: change}
    if key in ("corpus.paths", "corpus.dataset"):  # a new source replaces the file's
        change["corpus"] = dict.fromkeys(_SOURCES) | change["corpus"]
    elif key == "corpus.counts":
        change["corpus"] |= {"paths": None, "dataset": None}
    merged = _merge(settings, change)
    if key == _CLUSTER:  # it replaces the file's, whose options may be another kind's
        merged["compute"] = merged["compute"] | change["compute"]
    return merged


def _merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        below = merged.get(key)
        if isinstance(below, Mapping) and (value is None or isinstance(value, Mapping)):
            value = _merge(below, value or {})
        merged[key] = value
    return merged


def _sections() -> dict[str, type[Section]]:
    kinds = {name: field.annotation for name, field in Config.model_fields.items()}
    return {
        name: kind
        for name, kind in kinds.items()
        if typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)
    }


def _nearest_key(key: str) -> str | None:
    keys = [*Config.model_fields, *(f"{name}.{k}" for name, kind in _sections().items() for k in kind.model_fields)]
    leaves = {known.rpartition(".")[2]: known for known in reversed(keys)}
    section, _, leaf = key.lower().rpartition(".")
    siblings = {known.rpartition(".")[2]: known for known in keys if known.rpartition(".")[0] == section}
    if leaf in leaves:
        return leaves[leaf]
    for candidates in (siblings, leaves):
        if close := difflib.get_close_matches(leaf, candidates, 1, cutoff=_LIKENESS):
            return candidates[close[0]]
    return None


def _explain(problem: Mapping[str, Any]) -> str:
    depth = 3 if problem["loc"][:2] == ("compute", "cluster") else 2
    key = ".".join(part for part in problem["loc"][:depth] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            nearest = _nearest_key(key)
            if nearest == key:
                return f"{key} must be written nested: each part on its own line, indented under the one before."
            return f"unknown key {key}. " + (f"Did you mean {nearest}?" if nearest else "See docs/config.md.")
        case "missing" | "model_type" if key.startswith(_CLUSTER):
            return f"{_CLUSTER} is a section with a kind, for example `cluster: {{kind: local, jobs: 2}}`."
        case "missing":
            return f"{key} is required, for example `output: runs/first`."
        case "model_type":
            return f"{key} is a section: put keys such as `{next(iter(_sections()[key].model_fields))}:` under it."
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    if isinstance(problem["input"], Mapping) or _OPTIONS in key:
        return f"{key}: {cause}."
    given = "null" if problem["input"] is None else redact(repr(problem["input"]))[:200]
    return f"{key}: {cause} (got {given})."
