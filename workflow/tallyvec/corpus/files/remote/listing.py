"""Listing the corpus files that a URL names, each with its filesystem's stamp."""

import contextlib
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tallyvec.config.keys import Config
from tallyvec.corpus.files.folder_contents import Surroundings
from tallyvec.corpus.files.listing import Listing, Reason
from tallyvec.corpus.files.member_names import zip_member_name
from tallyvec.corpus.files.remote.errors import patiently
from tallyvec.corpus.files.remote.reading import hashed, is_in_archive, versioned_filesystem
from tallyvec.corpus.files.selection import (
    Steps,
    fixed_folder,
    is_clutter,
    is_hidden,
    is_output,
    shell_matches,
    steps_of,
)
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST, SPOOL
from tallyvec.urls import filesystem, is_web, links, redact

Info = Mapping[str, Any]

_STAMPS = (
    "ETag",  # S3, HTTP
    "etag",  # Azure, Google
    "generation",  # Google
    "blob_id",  # a Hugging Face repository
    "xet_hash",  # a Hugging Face bucket
    "mtime",  # SFTP, SMB, HDFS, a local archive
    "LastModified",
    "last_modified",
    "Last-Modified",  # HTTP
)
_REQUESTS_AT_ONCE = 16  # for the folders of a partitioned dataset
_QUERY_MARK_DIGITS = 8  # `unmarked_name` takes off as many
_FTP_TIME = re.compile(r"\d{14}(\.\d+)?")  # from MLSD; a server without it tells only the minute or the day


@dataclass(frozen=True)
class _Choice:
    """What a pattern gives on a filesystem, by the paths there."""

    pattern: str
    files: dict[str, Info]
    left_out: dict[str, Reason]
    root: str  # the file or folder that the pattern names, or starts from

    def below(self, path: str) -> Steps:
        return steps_of(path)[len(steps_of(self.root)) :]


def list_remote(url: str, config: Config, listing: Listing) -> None:
    """Add the files, by their full URLs. One whose filesystem has no stamp comes without a version."""
    with contextlib.suppress(FileNotFoundError):
        if is_in_archive(url):
            _list_members(url, config, listing)
        elif is_web(links(url)[0]):
            listing.add(links(url)[0], _single_file(links(url)[0], config.corpus_options), below=())
        else:
            _list_folders(url, config, listing)


def remote_again(file: SourceFile, options: Mapping[str, Any]) -> SourceFile:
    """The file as it is now."""
    if is_in_archive(file.location):
        return replace(file, version=_single_file(links(file.location)[-1], options).version)
    info = patiently(lambda: _info(filesystem(file.location, options)[0], file.path), file.name, options)
    return replace(file, size=_size(info), version=_stamp(info))


def _single_file(url: str, options: Mapping[str, Any]) -> SourceFile:
    def describe() -> SourceFile:
        fs, path = filesystem(url, options)
        info = _info(fs, path)
        return SourceFile(redact(url) + _query_mark(url), _size(info), _stamp(info), url, path)

    return patiently(describe, redact(url), options)


def _list_members(url: str, config: Config, listing: Listing) -> None:
    """A member has its archive's version: its own time may be the same in every build of the archive."""
    options = config.corpus_options
    *inner, outer = links(url)
    archive = _single_file(outer, options)
    version = archive.version or hashed(archive, options).version
    fs, pattern = patiently(lambda: versioned_filesystem(url, version, options), redact(url), options)
    chosen = patiently(lambda: _choose(fs, pattern, url), redact(url), options)
    listing.surroundings = _surroundings(fs, chosen, url, options)
    nested = [link.partition("://")[2] for link in reversed(inner[1:])]

    def address_of(path: str) -> str:
        return "/".join(filter(None, [outer, *nested, path]))

    def name_of(path: str) -> str:  # ends as the member does, which tells its format
        info = chosen.files.get(path, {})
        if "orig_filename" in info:  # a zip's
            path = zip_member_name(info["orig_filename"], info["flag_bits"], info["extra"], config.corpus.encoding)
        return redact(outer) + address_of(path).removeprefix(outer) + _query_mark(outer)

    for path, reason in chosen.left_out.items():
        listing.leave_out(name_of(path), reason)
    for path, info in chosen.files.items():
        if not listing.excludes(name_of(path), chosen.below(path)):
            listing.add(
                address_of(path), SourceFile(name_of(path), _size(info), version, url, path), chosen.below(path)
            )


def _list_folders(url: str, config: Config, listing: Listing) -> None:
    def choose() -> tuple[Any, _Choice]:
        fs, pattern = filesystem(url, config.corpus_options)
        fs.invalidate_cache()  # Hugging Face keeps its listings whatever it is told
        return fs, _choose(fs, pattern, url)

    fs, chosen = patiently(choose, redact(url), config.corpus_options)
    listing.surroundings = _surroundings(fs, chosen, url, config.corpus_options)
    pattern = chosen.pattern
    root = _address(url, pattern, chosen.root.rstrip("/") or chosen.root)
    output = "::".join(links(config.output)).rstrip("/")
    own = set(config.own_files)
    for path, reason in chosen.left_out.items():
        listing.leave_out(redact(_address(url, pattern, path)), reason)
    for path, info in chosen.files.items():
        address = _address(url, pattern, path)
        name = redact(address)
        if address != root and (address in own or is_output(address, output, root)):
            listing.leave_out(name, Reason.OWN)
        elif not listing.excludes(name, chosen.below(path)):
            listing.add(address, SourceFile(name, _size(info), _stamp(info), url, path), chosen.below(path))


def _surroundings(fs: Any, chosen: _Choice, url: str, options: Mapping[str, Any]) -> Surroundings:
    def read(path: str) -> bytes:
        return patiently(lambda: fs.cat_file(path), redact(_address(url, chosen.pattern, path)), options)

    def list_folder(folder: str) -> set[str]:
        try:
            paths = patiently(lambda: fs.ls(folder, detail=False), redact(url), options)
        except (FileNotFoundError, InputError):  # keys may give access to one folder alone
            return set()
        return {name for path in paths for name in steps_of(path)[-1:]}

    is_listed_whole = chosen.root == chosen.pattern
    known = [*chosen.files, *chosen.left_out] if is_listed_whole else []
    return Surroundings(chosen.root, read, list_folder, known, _REQUESTS_AT_ONCE if fs.async_impl else 1)


def _choose(fs: Any, pattern: str, url: str) -> _Choice:
    """The files that the same pattern would give in a local folder."""
    try:
        tops = {pattern: _info(fs, pattern)}  # a file may have [ or * in its name
        start = pattern
    except FileNotFoundError:
        tops = _glob(fs, pattern)
        start = fixed_folder(pattern)
        if links(url)[0].endswith("/"):
            tops = {top: info for top, info in tops.items() if info["type"] == "directory"}
    found: dict[str, Info] = {}
    left_out: dict[str, Reason] = {}
    for top, info in tops.items():
        found |= _below(fs, top, left_out) if info["type"] == "directory" else {top: info}
    files = {path: _followed(fs, path, info) for path, info in found.items() if not path.endswith("/")}
    return _Choice(pattern, files, left_out, start)


def _glob(fs: Any, pattern: str) -> dict[str, Info]:
    fixed = len(steps_of(fixed_folder(pattern)))
    steps = steps_of(pattern)[fixed:]
    matches = fs.glob(pattern, detail=True).items()
    return {top: info for top, info in matches if shell_matches(steps_of(top)[fixed:], steps) and not is_clutter(top)}


def _below(fs: Any, folder: str, left_out: dict[str, Reason]) -> dict[str, Info]:
    """A folder's files, less the hidden ones and those of run folders within it."""
    found = fs.find(folder, detail=True)
    depth = len(steps_of(folder))
    manifests = (path for path in found if path.endswith(f"/{MANIFEST}") and len(steps_of(path)) > depth + 1)
    outputs = tuple(path.removesuffix(MANIFEST) for path in manifests)
    kept = {}
    for path, info in found.items():
        relative = "/".join(steps_of(path)[depth:])
        if is_hidden(relative):
            left_out[path] = Reason.HIDDEN
        elif path.startswith(outputs):
            left_out[path] = Reason.OWN
        else:
            kept[path] = info
    return kept


def _followed(fs: Any, path: str, info: Info) -> Info:
    """A listing describes a link itself, and not the file that will be read."""
    if info["type"] != "link":
        return info
    target = _info(fs, path)
    if target["type"] == "directory":
        raise InputError(f"{path} is a link to a remote folder. Give corpus.paths the folders themselves.")
    return target


def _info(fs: Any, path: str) -> Info:
    if fs.protocol == "hf":  # otherwise it answers from an old listing, or leaves out the stamp
        return fs.info(path, refresh=True, expand_info=True)
    return fs.info(path)


def _size(info: Info) -> int:
    return info.get("size") or 0


def _stamp(info: Info) -> str:
    if spool := SPOOL.search(info.get("name", "")):  # named by its content, and `fit` uploads it anew each time
        return spool[0]
    if _FTP_TIME.fullmatch(str(info.get("modify"))):
        return info["modify"]
    return next((str(info[stamp]) for stamp in _STAMPS if info.get(stamp)), "")


def _address(url: str, pattern: str, path: str) -> str:
    """A listed path, spelled as `url` spells `pattern`. It names the file, and is never opened.

    fsspec's own `unstrip_protocol` leaves out the host, so two servers' files would have one name.
    """
    first, *others = links(url)
    written = re.sub(r"(?<![:/])/+$", "", first)
    pattern = pattern.rstrip("/")
    shared = _common_ending(written, pattern)
    spelled = written.removesuffix(shared) + path.removeprefix(pattern.removesuffix(shared))
    return "::".join([spelled, *others])


def _common_ending(one: str, other: str) -> str:
    while not other.endswith(one):
        one = one[1:]
    return one


def _query_mark(url: str) -> str:
    """A query may be a secret, yet tell two files apart."""
    if not is_web(url) or "?" not in url:
        return ""
    return "#" + hashlib.sha256(url.partition("?")[2].encode()).hexdigest()[:_QUERY_MARK_DIGITS]
