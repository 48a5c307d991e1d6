"""These functions turn pydantic's validation errors into messages that name the key and the remedy."""

from collections.abc import Mapping
from typing import Any

from tallyvec.config.keys import CorpusConfig, FileSettings, PathEntry
from tallyvec.config.suggestions import closest, keys_of, suggest_key
from tallyvec.urls import redact


def explain(problem: Mapping[str, Any]) -> str:
    """Return the message for one item of `ValidationError.errors()`."""
    if problem["loc"][:2] == ("corpus", "paths") and problem["loc"][3:4] == ("entry",):
        return _explain_entry(problem)
    depth = 3 if problem["loc"][:2] == ("compute", "cluster") else 2
    key = ".".join(part for part in problem["loc"][:depth] if isinstance(part, str))
    match problem["type"]:
        case "extra_forbidden":
            return _explain_unknown(key, problem)
        case "missing" | "model_type" if key.startswith("compute.cluster"):
            return "compute.cluster is a section with a kind, for example `cluster: {kind: local, jobs: 2}`."
        case "model_type" if key == "phrases":
            return "phrases must be null, auto, a list of phrases, a file's path, or a section such as {passes: 2}."
        case "missing" | "model_type" if key.startswith("slices"):
            return "slices is a section that names a field or path, for example `slices: {by: party}`."
        case "missing":
            return f"{key} is required, for example `output: runs/first`."
        case "model_type":
            example = "paths" if key == "corpus" else keys_of(key)[0]
            return f"{key} is a section: put keys such as `{example}:` under it."
    return _explain_value(key, problem)


def _explain_unknown(key: str, problem: Mapping[str, Any]) -> str:
    meant = suggest_key(key, holds_keys=isinstance(problem["input"], Mapping))
    if meant == key:
        return f"{key} must be written nested: each part on its own line, indented under the one before."
    if meant:
        return f"unknown key {key}. Did you mean {meant}?"
    section = ".".join(problem["loc"][:-1])
    return f"unknown key {key}. The keys of {section or 'a config'} are {', '.join(keys_of(section))}."


def _explain_entry(problem: Mapping[str, Any]) -> str:
    """Return the message for a mistake in an entry of `corpus.paths` that has its own settings."""
    _, _, index, _, key, *_ = problem["loc"]
    entry = f"corpus.paths, entry {index + 1}"
    if problem["type"] == "missing":
        return f"{entry} needs a path, as in {{path: old/, encoding: cp1252}}. Quote a path that holds a colon."
    if problem["type"] not in ("extra_forbidden", "invalid_key"):
        return _explain_value(f"{entry}: {key}", problem)
    if key in CorpusConfig.model_fields and key != "paths":
        return f"{entry}: {key} holds for the whole corpus. Set corpus.{key} instead."
    meant = closest(str(key), PathEntry.model_fields)
    remedy = f"Did you mean {meant}?" if meant else f"It takes path, {', '.join(FileSettings.model_fields)}."
    return f"{entry}: unknown key {redact(str(key))}. {remedy}"


def _explain_value(key: str, problem: Mapping[str, Any]) -> str:
    cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    if isinstance(problem["input"], Mapping) or "storage_options" in key:  # these may hold secrets
        return f"{key}: {cause}."
    given = "null" if problem["input"] is None else redact(repr(problem["input"]))[:200]
    return f"{key}: {cause} (got {given})."
