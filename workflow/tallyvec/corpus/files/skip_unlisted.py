"""Where a dataset lists its own files, only those are read. A second save or a failed job leaves others behind."""

import functools
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from tallyvec.corpus.files.listing import FolderTree, Listing, Reason
from tallyvec.errors import InputError
from tallyvec.store.folder import map_in_threads

_STATE, _SPLITS = "state.json", "dataset_dict.json"  # of Hugging Face's `save_to_disk`
_COMMITTED, _STARTED = "_committed_", "_started_"  # of Spark on Databricks, followed by a transaction's id
_TRANSACTION = re.compile(r"-tid-(\d+)-")  # in the name of a file that the transaction wrote
_STREAM_LOG = "_spark_metadata"  # has a file for each batch; a compact one includes all before it
_BATCH = re.compile(r"(\d+)(\.compact)?")
_SHARD = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<total>\d{5})(?:-[0-9a-f]{16})?(?P<suffix>\.(?:arrow|parquet))")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}

_Findings = tuple[set[str], dict[str, set[str]]]  # a folder's unlisted data files, and each list's missing files


def is_data_file(name: str) -> bool:
    """Tell whether a file has a name that a dataset's list could hold."""
    return name.startswith("part-") or name.endswith((".arrow", ".parquet"))


def skip_unlisted(listing: Listing) -> None:
    """Remove the data files that their dataset does not list, and the lists themselves."""
    if not (tree := listing.tree):
        return
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)  # addresses, by file name
    for address, (_, parts) in listing.found.items():
        if parts and (is_data_file(name := parts[-1]) or name == _STATE or name.startswith(_COMMITTED)):
            by_folder[posixpath.join(tree.root, *parts[:-1])][name] = address
    read_log = functools.cache(lambda log: _read_stream_log(tree, log))  # all partitions share one log

    def check(folder: str) -> _Findings:
        shown = posixpath.dirname(listing.found[min(by_folder[folder].values())].file.name) or "."
        return _check_folder(tree, folder, shown, set(filter(is_data_file, by_folder[folder])), read_log)

    findings = map_in_threads(check, list(by_folder), tree.requests_at_once)
    for addresses, (unlisted, missing) in zip(by_folder.values(), findings, strict=True):
        # A pattern that does not match the list asks for only some of the dataset's files, so others may be missing.
        for name in sorted(missing.keys() & addresses.keys()):
            if missing[name]:
                raise InputError(
                    f"{listing.found[addresses[name]].file.name} lists {min(missing[name])}, which is not there "
                    f"({len(missing[name]):,} missing in all). Copy the whole dataset again. To read only the files "
                    "that are there, match them with a pattern in corpus.paths, such as *.arrow or part-*."
                )
            listing.remove(addresses[name], Reason.METADATA)
        for name in unlisted:
            listing.remove(addresses[name], Reason.UNLISTED)
    _refuse_two_saves(listing)


def _check_folder(tree: FolderTree, folder: str, shown: str, files: set[str], read_log: Callable) -> _Findings:
    above = list(_dataset_roots(tree, folder))
    if files and (kind := next(filter(None, (_table_format(tree, each) for each in above)), None)):
        raise InputError(
            f"{shown}/{min(files)} belongs to a table in the {kind} format, whose folder may also hold old versions "
            "and deleted rows. Only the table's log tells them apart, and it is not read. Write the table out as "
            "plain Parquet, and give corpus.paths that folder."
        )
    try:
        unlisted, missing = _check_commits(tree, folder, files)
        if "_data_files" in (state := _read_object(tree, folder, _STATE)):
            listed = {file["filename"] for file in state["_data_files"]}
            parent, split = posixpath.split(folder)
            if folder != tree.root and split not in _read_object(tree, parent, _SPLITS).get("splits", [split]):
                listed = set()
            unlisted |= {name for name in files - listed if name.endswith(".arrow")}
            missing[_STATE] = listed.difference(tree.names_in(folder))
        if logs := [posixpath.join(each, _STREAM_LOG) for each in above if _STREAM_LOG in tree.names_in(each)]:
            unlisted |= files - read_log(logs[0])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{shown}: the dataset's list of its files ({_STATE}, {_SPLITS}, {_COMMITTED}* or {_STREAM_LOG}) is "
            f"damaged ({error}). Copy it again, or name the data files themselves in corpus.paths."
        ) from None
    return unlisted, missing


def _check_commits(tree: FolderTree, folder: str, files: set[str]) -> _Findings:
    """Compare a folder with Spark's commit markers. A file without one stays, as Spark deletes old markers."""
    names = tree.names_in(folder)
    commits = {name: _read_object(tree, folder, name) for name in names if name.startswith(_COMMITTED)}
    added = {name: {file for file in commit.get("added", ()) if "/" not in file} for name, commit in commits.items()}
    removed = {file for commit in commits.values() for file in commit.get("removed", ())}
    uncommitted = {
        file
        for file in files.difference(*added.values())
        if (match := _TRANSACTION.search(file)) and (_STARTED + match[1] in names or _COMMITTED + match[1] in names)
    }
    return (files & removed) | uncommitted, {name: each.difference(removed, names) for name, each in added.items()}


def _read_stream_log(tree: FolderTree, log: str) -> set[str]:
    """Return the bare names of the files that a Spark stream wrote, as the log has another cluster's paths."""
    batches = sorted(filter(None, map(_BATCH.fullmatch, tree.names_in(log))), key=lambda batch: int(batch[1]))
    first = max((at for at, batch in enumerate(batches) if batch[2]), default=0)
    actions = {}
    for batch in batches[first:]:
        _version, *lines = tree.read(posixpath.join(log, batch[0])).splitlines()
        for entry in map(json.loads, filter(None, lines)):
            actions[unquote(posixpath.basename(entry["path"]))] = entry.get("action")
    return {name for name, action in actions.items() if action != "delete"}


def _table_format(tree: FolderTree, folder: str) -> str | None:
    names = tree.names_in(folder)
    metadata = tree.names_in(posixpath.join(folder, "metadata")) if "data" in names and "metadata" in names else ()
    if any(".metadata.json" in name for name in metadata):
        return "Iceberg"
    return next((kind for log, kind in _TABLE_LOGS.items() if log in names), None)


def _dataset_roots(tree: FolderTree, folder: str) -> Iterator[str]:
    """Yield a folder and its parents up to the entry's folder, and further above a partition or Iceberg's `data`."""
    yield folder
    parent, name = posixpath.split(folder)
    if len(folder) > len(tree.root) or "=" in name or name == "data":
        yield from _dataset_roots(tree, parent)


def _read_object(tree: FolderTree, folder: str, name: str) -> dict[str, Any]:
    """Return a file's JSON object, or an empty one if the file is missing or holds something else."""
    content = tree.read(posixpath.join(folder, name)) if name in tree.names_in(folder) else b""
    return json.loads(content) if content.lstrip().startswith(b"{") else {}


def _refuse_two_saves(listing: Listing) -> None:
    """Refuse shards that disagree on their number, such as train-00000-of-00001 and train-00000-of-00002."""
    first_shards: dict[tuple[str, ...], tuple[str, str]] = {}
    for file, parts in listing.found.values():
        if parts and (shard := _SHARD.fullmatch(parts[-1])):
            series = (*parts[:-1], shard["stem"], shard["suffix"])
            total, other = first_shards.setdefault(series, (shard["total"], file.name))
            if total != shard["total"]:
                raise InputError(
                    f"{other} and {parts[-1]} are shards of two saves of one dataset, which would count twice. "
                    f"Leave the older out, as with corpus.exclude: '*-of-{total}*'. If both are corpus, give each a "
                    "pattern of its own in corpus.paths."
                )
