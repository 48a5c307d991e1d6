"""What the schema finds wrong with a config, in words that name the key and the remedy."""

import difflib
import typing
from collections.abc import Mapping
from typing import Any

from tallyvec.config.keys import Config, CorpusConfig, FileSettings, PathEntry, PhrasesConfig, Section, SlicesConfig
from tallyvec.urls import redact

OPTIONS = "storage_options"
CLUSTER = "compute.cluster"
PATHS = "corpus.paths"
PHRASES = "phrases"
SLICES = "slices"
_LIKENESS = 0.55  # of a known key to a misspelt one


def sections() -> dict[str, type[Section]]:
    kinds = {name: field.annotation for name, field in Config.model_fields.items()}
    return {
        name: kind
        for name, kind in kinds.items()
        if typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Section)
    }


def _nearest_key(key: str) -> str | None:
    kinds = sections() | {SLICES: SlicesConfig}
    kinds[PHRASES] = PhrasesConfig  # last, so that a stray min_count is taken for the vocabulary's
    keys = [*Config.model_fields, *(f"{name}.{k}" for name, kind in kinds.items() for k in kind.model_fields)]
    leaves = {known.rpartition(".")[2]: known for known in reversed(keys)}
    section, _, leaf = key.lower().rpartition(".")
    siblings = {known.rpartition(".")[2]: known for known in keys if known.rpartition(".")[0] == section}
    if section == PHRASES:
        leaves |= siblings
    if leaf in leaves:
        return leaves[leaf]
    for candidates in (siblings, leaves):
        if close := difflib.get_close_matches(leaf, candidates, 1, cutoff=_LIKENESS):
            return candidates[close[0]]
    return None


def _explain_entry(problem: Mapping[str, Any]) -> str:
    _, _, index, _, key, *_ = problem["loc"]
    entry = f"{PATHS}, entry {index + 1}"
    if problem["type"] == "missing":
        return f"{entry} needs a path, as in {{path: old/, encoding: cp1252}}. Quote a path that holds a colon."
    if problem["type"] not in ("extra_forbidden", "invalid_key"):
        return _explain_value(f"{entry}: {key}", problem)
    if key in CorpusConfig.model_fields and key != "paths":
        return f"{entry}: {key} holds for the whole corpus. Set corpus.{key} instead."
    close = difflib.get_close_matches(str(key).lower(), PathEntry.model_fields, 1, cutoff=_LIKENESS)
    remedy = f"Did you mean {close[0]}?" if close else f"It takes path, {', '.join(FileSettings.model_fields)}."
    return f"{entry}: unknown key {redact(str(key))}. {remedy}"


def explain(problem: Mapping[str, Any]) -> str:
    if problem["loc"][:2] == ("corpus", "paths") and problem["loc"][3:4] == ("entry",):
        return _explain_entry(problem)
    depth = 3 if problem["loc"][:2] == ("compute", "cluster") else 2
    key = ".".join(part for part in problem["loc"][:depth] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            nearest = _nearest_key(key)
            if nearest == key:
                return f"{key} must be written nested: each part on its own line, indented under the one before."
            return f"unknown key {key}. " + (f"Did you mean {nearest}?" if nearest else "See docs/config.md.")
        case "missing" | "model_type" if key.startswith(CLUSTER):
            return f"{CLUSTER} is a section with a kind, for example `cluster: {{kind: local, jobs: 2}}`."
        case "model_type" if key == PHRASES:
            return f"{key} must be null, auto, a list of phrases, a file's path, or a section such as {{passes: 2}}."
        case "missing" | "model_type" if key.startswith(SLICES):
            return f"{SLICES} is a section that names a field or path, for example `slices: {{by: party}}`."
        case "missing":
            return f"{key} is required, for example `output: runs/first`."
        case "model_type":
            example = "paths" if key == "corpus" else next(iter(sections()[key].model_fields))
            return f"{key} is a section: put keys such as `{example}:` under it."
    return _explain_value(key, problem)


def _explain_value(key: str, problem: Mapping[str, Any]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    if isinstance(problem["input"], Mapping) or OPTIONS in key:
        return f"{key}: {cause}."
    given = "null" if problem["input"] is None else redact(repr(problem["input"]))[:200]
    return f"{key}: {cause} (got {given})."
