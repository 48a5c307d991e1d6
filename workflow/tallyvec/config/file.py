"""These functions read a YAML file or a dict, with any `--set` options, into a checked `Config`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from tallyvec.config.keys import Config
from tallyvec.config.mistakes import explain
from tallyvec.config.presets import DATASET_SETTINGS, PRESETS
from tallyvec.config.values import phrase_settings
from tallyvec.errors import ConfigError

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_DEPTH = 8
_MAX_BYTES = 10**7
_SOURCES = ("paths", "dataset", "counts", "words")
_TEXT_SECTIONS = ("corpus", "tokenize", "vocab", "count")
_KEYS_FOR_COUNTS = ("counts", "words", "encoding", "storage_options")
_TYPED_OPTION = re.compile(r"true|false|0|[1-9][0-9]{0,4}")  # a longer number may be a key, which must stay text
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


def load_config(source: ConfigSource, overrides: Sequence[str] = ()) -> Config:
    """Read and check a config. The `key=value` overrides win over the source, and that wins over its preset."""
    label = "config" if isinstance(source, Mapping) else os.path.expanduser(source)
    given = dict(source) if isinstance(source, Mapping) else _read(label)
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
    """Split `--grid key=a,b` into its key and its values. A value may be a list in brackets, or be quoted."""
    key, equals, text = (piece.strip() for piece in option.partition("="))
    if not (key and equals and text):
        raise ConfigError(f"--grid {key}: write it as key=value,value, for example --grid count.window=2,5")
    try:
        values = yaml.load(f"[{text}]", yaml.BaseLoader)  # every scalar stays text
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"--grid {key}: not a list of values. Put one that holds , [ ? or : in 'quotes'.") from None
    return key, list(map(_as_json_scalar, values))


def _as_json_scalar(value: Any) -> Any:
    """Convert text that is a JSON number, boolean or null, so that a sweep's results show it as one."""
    if isinstance(value, list):
        return list(map(_as_json_scalar, value))
    if isinstance(value, str) and _JSON_SCALAR.fullmatch(value):
        return json.loads(value)
    return value


def _validate(given: dict[str, Any], label: str) -> Config:
    corpus = given.get("corpus")
    dataset = corpus.get("dataset") if isinstance(corpus, Mapping) else None
    preset = PRESETS.get(str(given.get("preset", "default")).lower(), {})
    defaults = _merge({"corpus": {}, **preset}, DATASET_SETTINGS.get(str(dataset).lower(), {}))
    sections: dict[str, Any] = {name: {} for name, field in Config.model_fields.items() if field.default_factory}
    settings = _merge(sections | defaults, given)  # a section that is given with no keys keeps its defaults
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problems = dict.fromkeys(explain(problem) for problem in error.errors())
        raise ConfigError("\n".join(f"{label}: {problem}" for problem in problems)) from None


def _refuse_text_settings(given: Mapping[str, Any], config: Config, label: str) -> None:
    """Refuse settings for reading or counting text, which a run from `corpus.counts` would silently ignore."""
    unusable = [key for key in ("phrases", "slices") if getattr(config, key)]
    for section in _TEXT_SECTIONS:
        for key, value in (given.get(section) or {}).items():
            keeps_every_word = key == "min_count" and config.vocab.min_count == 1
            if not (value is None or key in _KEYS_FOR_COUNTS or keeps_every_word):
                unusable.append(f"{section}.{key}")
    if unusable:
        raise ConfigError(
            f"{label}: {unusable[0]} needs the text, and corpus.counts starts from counts that are already "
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


def _parse(text: str | bytes, label: str, key: str = "") -> Any:
    """Parse YAML, leaving every scalar as text: only the schema knows whether `no` or `1e-4` is a word."""
    try:
        node = yaml.compose(text, yaml.BaseLoader)
        return None if node is None else _value(node, label, key.split(".") if key else [])
    except yaml.MarkedYAMLError as error:
        # str(error) would quote the line, and it may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Use no tabs or no-break spaces, and put a value that holds \\, *, %, : or # in 'single quotes'."
        raise ConfigError(f"{label}, line {line}: not valid YAML ({error.problem}). {remedy}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{label}: not readable as text. Save it with the encoding UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{label}: nested too deeply for a config.") from None


def _value(node: yaml.Node, label: str, keys: list[str]) -> Any:
    """Convert a YAML node to Python. `keys` is the node's path from the top of the config."""
    if len(keys) > _MAX_DEPTH:
        raise RecursionError
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return node.value
        if "storage_options" in keys and _TYPED_OPTION.fullmatch(node.value.lower()):
            return json.loads(node.value.lower())  # these have no schema to give them a type
        return None if node.value in _NULLS else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_item(item, label, keys) for item in node.value]

    merged: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key_node, value_node in node.value:
        key = str(key_node.value)
        line = key_node.start_mark.line + 1
        if key in lines:
            raise ConfigError(f"{label}: the key {key} is given twice, on lines {lines[key]} and {line}. Keep one.")
        lines[key] = line
        value = _value(value_node, label, [*keys, key])
        if key == "<<" and isinstance(value, dict):  # YAML's merge: the mapping's own keys win
            merged = value | merged
        else:
            merged[key] = value
    return merged


def _item(node: yaml.Node, label: str, keys: list[str]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value  # in a list, `null` is a word
    if isinstance(node, yaml.MappingNode) and keys[-1:] == ["paths"]:
        return _value(node, label, keys)
    line = node.start_mark.line + 1
    raise ConfigError(f"{label}, line {line}: a list holds plain values. Quote one that holds : or [.")


def _override(settings: dict[str, Any], override: str) -> dict[str, Any]:
    """Apply one `--set key=value` to the settings."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not key:
        raise ConfigError(f"--set {key}: write it as key=value, for example --set svd.dims=100")
    is_untyped = "storage_options" in key and text.isalnum()
    is_yaml = is_untyped or text.startswith(("[", "{", "'", '"')) or text in _NULLS
    change: Any = _parse(text, f"--set {key}", key) if is_yaml else text
    is_condition = key.startswith("corpus.where.")
    for name in reversed(key.split(".", 2 if is_condition else -1)):  # a field's name may hold dots
        change = {name: change}
    if key in ("corpus.paths", "corpus.dataset"):  # a new source replaces the file's
        change["corpus"] = dict.fromkeys(_SOURCES) | change["corpus"]
    elif key == "corpus.counts":
        change["corpus"] |= {"paths": None, "dataset": None}
    elif key in ("phrases", "slices"):  # it replaces the file's, so that null turns them off
        return settings | change
    elif key.startswith("phrases."):
        settings = settings | {"phrases": phrase_settings(settings.get("phrases"))}
    merged = _merge(settings, change)
    if key == "compute.cluster":  # it replaces the file's, whose options may be another kind's
        merged["compute"] = merged["compute"] | change["compute"]
    elif key == "corpus.where":  # it replaces the file's, so that null reads every record
        merged["corpus"] = merged["corpus"] | change["corpus"]
    elif is_condition:  # it replaces the whole of that field's range
        merged["corpus"]["where"] = merged["corpus"]["where"] | change["corpus"]["where"]
    return merged


def _merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        is_section = isinstance(merged.get(key), Mapping) and key != "paths"  # a lone entry is replaced, as a list is
        if is_section and (value is None or isinstance(value, Mapping)):
            value = _merge(merged[key], value or {})
        merged[key] = value
    return merged
