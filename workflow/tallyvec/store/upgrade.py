"""What earlier releases wrote is upgraded here, in memory, as it is read. The folder itself is left as it is.

The functions work on parsed JSON, before it is validated, so the rest of the package sees only today's format.
Five differences cannot be upgraded, and so reach the code that reads them: the rules by which a vocabulary's words
were normalized (`token_rules`), token ids that are plain Zarr arrays (`is_bundled`), format 1's lack of chunk checksums
in an array's metadata, a `lengths` table without the column that tells files apart, and format 2's windows, which are
numbered slice by slice (`is_numbered_by_slice`).
"""

from typing import Any

from tallyvec.store.layout import NodeFolder, blob_key

# Config keys that were added after the first release, each with the value that gives the earlier behaviour.
# Those of `compute` are left out: they change no result, and a model does not read them.
_ADDED_SECTIONS = ("name", "phrases", "slices")
_ADDED_KEYS: dict[str, dict[str, Any]] = {
    "corpus": {
        "header": True,
        "strip": [],
        "exclude": [],
        "counts": None,
        "words": None,
        "fields": [],
        "where": {},
        "duplicates": "keep",
    },
    "tokenize": {"normalize": "nfc", "language": None, "user_words": None},
    "vocab": {"words": None},
    "slices": {"every": None, "date_format": None, "unit": None},
    "ppmi": {"transform": "ppmi"},
    "vectors": {"subword_method": "mean", "align_to": None},
}
UNNAMED_FIELD = ""  # the one field of older token ids, which was that of slices.by
# Format 1 had one chain of stages, so its manifest does not list each stage's inputs.
_FORMAT_1_INPUTS = {
    "vocab": ["tokenize"],
    "count": ["tokenize", "vocab"],
    "reduce": ["count"],
    "ppmi": ["vocab", "reduce"],
    "svd": ["ppmi"],
    "vectors": ["vocab", "svd"],
}


def upgrade_manifest(manifest: dict[str, Any]) -> None:
    """Upgrade every run of a manifest, in place."""
    for history in (manifest["runs"], *manifest.get("named", {}).values()):
        for run in filter(None, map(history.get, ("latest", "complete", "unfinished"))):
            upgrade_run(run)


def upgrade_run(run: dict[str, Any]) -> None:
    """Give a run the added config keys, and each of its nodes a list of inputs, in place."""
    config = run["config"]
    for section in _ADDED_SECTIONS:
        config.setdefault(section, None)
    for section, added in _ADDED_KEYS.items():
        if config.get(section):
            config[section] |= {key: value for key, value in added.items() if key not in config[section]}
    for name, entry in run["stages"].items():
        if entry.get("inputs") is None:
            entry |= {"inputs": _FORMAT_1_INPUTS.get(name, []), "intermediate": name in ("tokenize", "count")}


def upgrade_result(result: dict[str, Any]) -> None:
    """Give a node's result today's facts, in place.

    Token ids that were stored without their files and lines are dropped, which leaves no `parts`. A run makes new ones.
    """
    facts = result["facts"]
    if NodeFolder(result["folder"]).stage == "vocab":
        facts.setdefault("token_rules", 1)
    unbundled = [part for part in facts.get("parts", ()) if blob_key(part["path"]) not in result["files"]]
    for part in unbundled:
        part["is_bundled"] = False
        if not part.get("passages"):
            facts["parts"] = []


def upgrade_origin_names(names: dict[str, Any]) -> None:
    """Turn the one list of labels in a part's origins into a field, in place."""
    if "labels" in names:
        names["fields"] = {UNNAMED_FIELD: names.pop("labels")}


def checksummed_keys(key: str) -> tuple[str, str]:
    """Return the keys that a JSON file's checksum may cover: its own, or the empty one in format 1."""
    return key, ""


def fingerprinted_settings(section: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Drop a config section's added keys where they change nothing, so that earlier results keep their fingerprints."""
    added = _ADDED_KEYS[section]
    return {key: value for key, value in settings.items() if key not in added or value != added[key]}
