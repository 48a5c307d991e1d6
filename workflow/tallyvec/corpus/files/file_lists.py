"""A dataset's own list of its files decides which are read.

Writing a dataset again, or a job that failed, leaves files in its folder that are no part of it.
"""

import functools
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from tallyvec.corpus.files.folder_contents import Surroundings
from tallyvec.corpus.files.listing import Listing, Reason
from tallyvec.errors import InputError
from tallyvec.store.folder import overlapped

_STATE, _SPLITS = "state.json", "dataset_dict.json"  # of Hugging Face's `save_to_disk`
_COMMITTED, _STARTED = "_committed_", "_started_"  # of Spark on Databricks, followed by a transaction's id
_TRANSACTION = re.compile(r"-tid-(\d+)-")  # in the name of a part that it wrote
_STREAM_LOG = "_spark_metadata"  # has a file for each batch; a compact one includes all before it
_BATCH = re.compile(r"(\d+)(\.compact)?")
_SHARD = re.compile(r"(?P<stem>.+)-\d{5}-of-(?P<total>\d{5})(?:-[0-9a-f]{16})?(?P<suffix>\.(?:arrow|parquet))")
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


class _Verdict(NamedTuple):
    """What one list says of the files of one folder."""

    list_name: str
    unlisted: Iterable[str]
    missing: Collection[str] = ()


def leave_out_unlisted(listing: Listing) -> None:
    """Take out of what an entry found the files that their dataset does not list."""
    if not (around := listing.surroundings):
        return
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)  # addresses, by name
    for address, (_, below) in listing.found.items():
        if below and (is_part(below[-1]) or below[-1] == _STATE or below[-1].startswith(_COMMITTED)):
            by_folder[posixpath.join(around.root, *below[:-1])][below[-1]] = address
    lists = _Lists(around)

    def judge(folder: str) -> list[_Verdict]:
        addresses = by_folder[folder]
        example = listing.found[next(iter(addresses.values()))].file.name
        return lists.verdicts(folder, list(filter(is_part, addresses)), posixpath.dirname(example) or ".")

    judged = overlapped(judge, list(by_folder), around.requests_at_once)
    for addresses, verdicts in zip(by_folder.values(), judged, strict=True):
        for list_name, unlisted, missing in verdicts:
            # A pattern that does not match the list asks for only some of the dataset's files.
            if own := listing.found.pop(addresses.get(list_name, ""), None):
                _refuse_missing(own.file.name, missing)
                listing.leave_out(own.file.name, Reason.METADATA)
            for name in unlisted:
                if found := listing.found.pop(addresses[name], None):
                    listing.leave_out(found.file.name, Reason.UNLISTED)
    _refuse_two_series(listing)


def _refuse_two_series(listing: Listing) -> None:
    """Shards that say how many they are, such as train-00000-of-00002, show a second saving even without a list."""
    first_of: dict[tuple[str, ...], tuple[str, str]] = {}  # a series' total, and one of its files
    for file, below in listing.found.values():
        if below and (shard := _SHARD.fullmatch(below[-1])):
            total, other = first_of.setdefault(
                (*below[:-1], shard["stem"], shard["suffix"]), (shard["total"], file.name)
            )
            if total != shard["total"]:
                raise InputError(
                    f"{other} and {below[-1]} are shards of two savings of one dataset, which would count twice. "
                    f"Leave the older out, as with corpus.exclude: '*-of-{total}*'. If both are corpus, give each a "
                    "pattern of its own in corpus.paths."
                )


def is_part(name: str) -> bool:
    """Whether a dataset's list may have a say about a file of this name."""
    return name.startswith("part-") or name.endswith((".arrow", ".parquet"))


def _refuse_missing(list_name: str, missing: Collection[str]) -> None:
    if missing:
        raise InputError(
            f"{list_name} lists {min(missing)}, which is not there ({len(missing):,} missing in all). "
            "Copy the whole dataset again. To read only the files that are there, match them with a pattern in "
            "corpus.paths, such as *.arrow or part-*."
        )


class _Lists:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._streamed = functools.cache(self._read_stream_log)  # all partitions have one log

    def verdicts(self, folder: str, parts: list[str], shown: str) -> list[_Verdict]:
        """`shown` is the folder's name in messages."""
        if parts:
            self._refuse_tables(folder, f"{shown}/{parts[0]}")
        try:
            return [*self._hugging_face(folder, parts), *self._commits(folder, parts), *self._stream(folder, parts)]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{shown}: the dataset's list of its files ({_STATE}, {_SPLITS}, {_COMMITTED}* or {_STREAM_LOG}) is "
                f"damaged ({error}). Copy it again, or name the data files themselves in corpus.paths."
            ) from None

    def _hugging_face(self, folder: str, parts: list[str]) -> Iterator[_Verdict]:
        state = self._object(folder, _STATE)
        if "_data_files" not in state:
            return
        listed = {file["filename"] for file in state["_data_files"]}
        parent, split = posixpath.split(folder)
        if folder != self._around.root and split not in self._object(parent, _SPLITS).get("splits", [split]):
            listed = set()
        unlisted = [name for name in parts if name.endswith(".arrow") and name not in listed]
        yield _Verdict(_STATE, unlisted, listed.difference(self._around.names_in(folder)))

    def _commits(self, folder: str, parts: list[str]) -> Iterator[_Verdict]:
        """A part whose transaction has no marker stays: Spark deletes the markers of old transactions."""
        names = self._around.names_in(folder)
        commits = {name: self._object(folder, name) for name in names if name.startswith(_COMMITTED)}
        added = {part for commit in commits.values() for part in commit.get("added", ())}
        removed = {part for commit in commits.values() for part in commit.get("removed", ())}

        def is_uncommitted(part: str) -> bool:
            found = _TRANSACTION.search(part)
            is_marked = found is not None and (_STARTED + found[1] in names or _COMMITTED + found[1] in names)
            return is_marked and part not in added

        yield _Verdict("", [part for part in parts if part in removed or is_uncommitted(part)])
        for name, commit in commits.items():
            beside = {part for part in commit.get("added", ()) if "/" not in part}
            yield _Verdict(name, (), beside.difference(removed, names))

    def _stream(self, folder: str, parts: list[str]) -> Iterator[_Verdict]:
        for above in self._folders_above(folder):
            if _STREAM_LOG in self._around.names_in(above):
                listed = self._streamed(posixpath.join(above, _STREAM_LOG))
                yield _Verdict("", [part for part in parts if part not in listed])
                return

    def _read_stream_log(self, log: str) -> set[str]:
        """The parts' names, which are unique. Their paths are those of the cluster that wrote them."""
        batches = sorted(filter(None, map(_BATCH.fullmatch, self._around.names_in(log))), key=lambda each: int(each[1]))
        first = max((at for at, batch in enumerate(batches) if batch[2]), default=0)
        actions = {}
        for batch in batches[first:]:
            _version, *lines = self._around.read(posixpath.join(log, batch[0])).splitlines()
            for entry in map(json.loads, filter(None, lines)):
                actions[unquote(posixpath.basename(entry["path"]))] = entry.get("action")
        return {name for name, action in actions.items() if action != "delete"}

    def _refuse_tables(self, folder: str, part: str) -> None:
        for above in self._folders_above(folder):
            if kind := self._table_at(above):
                raise InputError(
                    f"{part} belongs to a table in the {kind} format, whose folder may also hold old versions and "
                    "deleted rows. Only the table's log tells them apart, and it is not read. Write the table out as "
                    "plain Parquet, and give corpus.paths that folder."
                )

    def _table_at(self, folder: str) -> str | None:
        names = self._around.names_in(folder)
        if "data" in names and "metadata" in names:
            metadata = self._around.names_in(posixpath.join(folder, "metadata"))
            if any(".metadata.json" in name for name in metadata):
                return "Iceberg"
        return next((kind for log, kind in _TABLE_LOGS.items() if log in names), None)

    def _folders_above(self, folder: str) -> Iterator[str]:
        """From it up to the entry's folder, and further while that is a partition or Iceberg's data folder."""
        while True:
            yield folder
            parent, name = posixpath.split(folder)
            if len(folder) <= len(self._around.root) and "=" not in name and name != "data":
                return
            folder = parent

    def _object(self, folder: str, name: str) -> dict[str, Any]:
        """Empty where there is no such file, or it is some other file of that name."""
        content = self._around.read(posixpath.join(folder, name)) if name in self._around.names_in(folder) else b""
        return json.loads(content) if content.lstrip().startswith(b"{") else {}
