"""The files that Hugging Face, Spark, Wikimedia and their like keep beside a dataset's data."""

import re
from collections.abc import Iterable

from tallyvec.corpus.files.listing import Found, Listing, Reason
from tallyvec.corpus.files.selection import Steps, has_wildcard, steps_of
from tallyvec.corpus.files.source import HeadOf

# No text has such a name, so it also shows that its folder is a dataset's.
_BOOKKEEPING = re.compile(
    r"dataset_(info|infos|dict)\.json|dataset-metadata\.json|datapackage\.json"
    r"|_(common_)?metadata|_(committed|started)_(vacuum)?\d+|.*_\$folder\$"
)
_SPARK_FOLDERS = {"_temporary", "_spark_metadata", "_delta_log"}  # unfinished parts, and logs
# What comes with a download: the index and status of a Wikimedia dump, Common Crawl's paths, bgzip's index, checksums.
_COMPANION = re.compile(
    r".+-multistream-index\d*\.txt(-p\d+p\d+)?(\.bz2)?|.+wiki.*-rss\.xml|dumpstatus\.json|wet\.paths(\.gz)?|.+\.gzi"
    r"|(.+-)?(md5|sha1|sha256|sha512)sums(\.txt)?|.+\.(md5|sha1|sha256|sha512)(sum)?",
    re.IGNORECASE,
)
# These are metadata in a dataset's folder, and may be corpus in any other.
_CARD = re.compile(
    r"(readme([._-][a-z]{2})?|licen[cs]e|copying|notice|citation|changelog|datasheet|data(set)?_?card)"
    r"(\.(md|txt|rst|cff|bib|ya?ml))?|croissant\.json",
    re.IGNORECASE,
)
_SAVED_STATE = re.compile(r"state\.json|cache-.+\.arrow")  # of `save_to_disk`, and of `map`, which copies the rows
_SCRIPT_SUFFIX = ".py"  # a dataset's loading script
_DATA = re.compile(
    r"\.(parquet|pq|arrow|feather|jsonl|ndjson|json|csv|tsv)(\.(gz|bz2|xz|zst|zstd|zip))?$"
    r"|^part-([mr]-)?\d{5}|-\d{5}-of-\d{5}",
    re.IGNORECASE,
)
_CARD_NAME = "README.md"
_CARD_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?)(?:\n---|\Z)", re.DOTALL)
_CARD_KEY = re.compile(
    rb"^(dataset_info|configs|pretty_name|(task|size)_categories|(annotations|language)_creators):", re.MULTILINE
)


def leave_out_metadata(listing: Listing, pattern: str, head_of: HeadOf) -> None:
    """Take it out of what the pattern found. A name that the pattern spells out stays, as in */README.md."""
    last_step = "".join(steps_of(pattern)[-1:])
    spelled = last_step if has_wildcard(pattern) else None
    within = {address: found for address, found in listing.found.items() if found.below}
    suspects = {address: found for address, found in within.items() if may_be_metadata(found.below)}
    if not suspects:
        return
    others = [found.below for address, found in within.items() if address not in suspects]
    marked = {found.below[:-1] for found in suspects.values() if _marks_a_dataset(found, head_of)}
    datasets = marked | _folders_of_data(others, marked)
    saved = {below[:-1] for below in others if below[-1].endswith(".arrow")}

    for address, (file, below) in suspects.items():
        if _is_bookkeeping(below):
            is_metadata = True
        elif _SAVED_STATE.fullmatch(below[-1]):
            is_metadata = below[:-1] in saved
        elif below[-1].endswith(_SCRIPT_SUFFIX):
            is_metadata = below[:-1] in marked
        else:
            is_metadata = below[:-1] in datasets
        if is_metadata and below[-1] != spelled:
            del listing.found[address]
            listing.leave_out(file.name, Reason.METADATA)


def _is_bookkeeping(below: Steps) -> bool:
    name = below[-1]
    return bool(_BOOKKEEPING.fullmatch(name) or _COMPANION.fullmatch(name)) or not _SPARK_FOLDERS.isdisjoint(below[:-1])


def may_be_metadata(below: Steps) -> bool:
    name = below[-1]
    is_script = len(below) == 1 and name.endswith(_SCRIPT_SUFFIX)
    return is_script or _is_bookkeeping(below) or bool(_CARD.fullmatch(name) or _SAVED_STATE.fullmatch(name))


def _marks_a_dataset(found: Found, head_of: HeadOf) -> bool:
    if found.below != (_CARD_NAME,):  # only the top one is opened: a folder of texts may hold thousands
        return bool(_BOOKKEEPING.fullmatch(found.below[-1]))
    header = _CARD_HEADER.match(head_of(found.file))
    return bool(header and _CARD_KEY.search(header[1]))


def _folders_of_data(files: Iterable[Steps], marked: set[Steps]) -> set[Steps]:
    """The folders that hold records or numbered parts, at any depth, and no other text."""
    with_data: set[Steps] = set()
    with_texts: set[Steps] = set()
    for below in files:
        is_data = below[:-1] in marked or _DATA.search(below[-1])
        (with_data if is_data else with_texts).add(below[:-1])
    return _with_parents(with_data) - _with_parents(with_texts)


def _with_parents(folders: Iterable[Steps]) -> set[Steps]:
    return {folder[:depth] for folder in folders for depth in range(len(folder) + 1)}
