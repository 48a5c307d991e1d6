"""The metadata that Hugging Face, Spark and Wikimedia keep beside a dataset's data is not read as corpus."""

import re

from tallyvec.corpus.files.listing import ListedFile, Listing, Reason
from tallyvec.corpus.files.patterns import WILDCARD, PathParts, folders_above, split_path
from tallyvec.corpus.files.source_file import ReadHead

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
_DATA = re.compile(
    r"\.(parquet|pq|arrow|feather|jsonl|ndjson|json|csv|tsv)(\.(gz|bz2|xz|zst|zstd|zip))?$"
    r"|^part-([mr]-)?\d{5}|-\d{5}-of-\d{5}",
    re.IGNORECASE,
)
_CARD_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?)(?:\n---|\Z)", re.DOTALL)
_CARD_KEY = re.compile(
    rb"^(dataset_info|configs|pretty_name|(task|size)_categories|(annotations|language)_creators):", re.MULTILINE
)


def skip_metadata(listing: Listing, pattern: str, head_of: ReadHead) -> None:
    """Remove datasets' metadata from a listing, unless the pattern asks for it by name, as */README.md does."""
    suspects = {address: each for address, each in listing.found.items() if each.parts and may_be_metadata(each.parts)}
    if not suspects:
        return
    others = [parts for address, (_, parts) in listing.found.items() if parts and address not in suspects]
    marked = {each.parts[:-1] for each in suspects.values() if _marks_a_dataset(each, head_of)}
    data = {parts for parts in others if parts[:-1] in marked or _DATA.search(parts[-1])}
    datasets = marked | (folders_above(data) - folders_above(set(others) - data))
    with_arrow = {parts[:-1] for parts in others if parts[-1].endswith(".arrow")}
    spelled_out = split_path(pattern)[-1] if WILDCARD.search(pattern) else None
    for address, (_, parts) in suspects.items():
        name = parts[-1]
        folders = with_arrow if _SAVED_STATE.fullmatch(name) else marked if name.endswith(".py") else datasets
        if name != spelled_out and (_is_always_metadata(parts) or parts[:-1] in folders):
            listing.remove(address, Reason.METADATA)


def may_be_metadata(parts: PathParts) -> bool:
    """Tell whether a file's name could make it metadata. Whether it is depends on the other files in its folder."""
    name = parts[-1]
    is_script = len(parts) == 1 and name.endswith(".py")  # a Hugging Face loading script
    return bool(is_script or _is_always_metadata(parts) or _CARD.fullmatch(name) or _SAVED_STATE.fullmatch(name))


def _is_always_metadata(parts: PathParts) -> bool:
    name = parts[-1]
    return bool(_BOOKKEEPING.fullmatch(name) or _COMPANION.fullmatch(name)) or not _SPARK_FOLDERS.isdisjoint(parts[:-1])


def _marks_a_dataset(listed: ListedFile, head_of: ReadHead) -> bool:
    if listed.parts != ("README.md",):  # only the top one is opened: a folder of texts may hold thousands
        return bool(_BOOKKEEPING.fullmatch(listed.parts[-1]))
    header = _CARD_HEADER.match(head_of(listed.file))
    return bool(header and _CARD_KEY.search(header[1]))
