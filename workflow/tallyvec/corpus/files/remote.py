"""Listing the corpus files that a URL names, each with its filesystem's stamp."""

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tallyvec.config import Config
from tallyvec.corpus.files.remote_errors import patiently
from tallyvec.corpus.files.remote_reading import hashed, is_in_archive, versioned_filesystem
from tallyvec.corpus.files.selection import fixed_folder, is_clutter, is_hidden, is_output, shell_matches
from tallyvec.corpus.files.source import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST
from tallyvec.urls import filesystem, is_web, links, redact

logger = logging.getLogger(__name__)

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
_QUERY_MARK_DIGITS = 8  # `unmarked_name` takes off as many
_FTP_TIME = re.compile(r"\d{14}(\.\d+)?")  # from MLSD; a server without it tells only the minute or the day


def remote_files(url: str, config: Config) -> dict[str, SourceFile]:
    """The files, by their full URLs. One whose filesystem has no stamp comes without a version."""
    options = config.corpus_options
    try:
        if is_in_archive(url):
            return _members(url, options)
        if is_web(links(url)[0]):
            return {links(url)[0]: _single_file(links(url)[0], options)}
        return patiently(lambda: _listed_files(url, config), redact(url), options)
    except FileNotFoundError:
        return {}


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


def _members(url: str, options: Mapping[str, Any]) -> dict[str, SourceFile]:
    """A member has its archive's version: its own time may be the same in every build of the archive."""
    *inner, outer = links(url)
    archive = _single_file(outer, options)
    version = archive.version or hashed(archive, options).version
    chosen = patiently(lambda: _choose(*versioned_filesystem(url, version, options), url), redact(url), options)
    nested = [link.partition("://")[2] for link in reversed(inner[1:])]
    found = {}
    for path, info in chosen.items():
        within = "/".join(filter(None, [*nested, path]))
        name = f"{redact(outer)}/{within}{_query_mark(outer)}"  # ends as the member does, which tells its format
        found[f"{outer}/{within}"] = SourceFile(name, _size(info), version, url, path)
    return found


def _listed_files(url: str, config: Config) -> dict[str, SourceFile]:
    fs, pattern = filesystem(url, config.corpus_options)
    fs.invalidate_cache()  # Hugging Face keeps its listings whatever it is told
    chosen = _choose(fs, pattern, url)
    top = pattern if pattern in chosen else fixed_folder(pattern.rstrip("/") + "/")
    root = _address(url, pattern, top)
    output = "::".join(links(config.output)).rstrip("/")
    own = set(config.own_files)
    found = {}
    for path, info in chosen.items():
        address = _address(url, pattern, path)
        if address == root or not (address in own or is_output(address, output, root)):
            found[address] = SourceFile(redact(address), _size(info), _stamp(info), url, path)
        else:
            logger.debug("%s: left out, as the output or a file of the config", redact(address))
    return found


def _choose(fs: Any, pattern: str, url: str) -> dict[str, Info]:
    """The files that the same pattern would give in a local folder."""
    try:
        tops = {pattern: _info(fs, pattern)}  # a file may have [ or * in its name
    except FileNotFoundError:
        tops = _glob(fs, pattern)
        if links(url)[0].endswith("/"):
            tops = {top: info for top, info in tops.items() if info["type"] == "directory"}
    found: dict[str, Info] = {}
    for top, info in tops.items():
        found |= _below(fs, top) if info["type"] == "directory" else {top: info}
    return {path: _followed(fs, path, info) for path, info in found.items() if not path.endswith("/")}


def _glob(fs: Any, pattern: str) -> dict[str, Info]:
    fixed = len(_components(fixed_folder(pattern)))
    steps = _components(pattern)[fixed:]
    matches = fs.glob(pattern, detail=True).items()
    return {
        top: info for top, info in matches if shell_matches(_components(top)[fixed:], steps) and not is_clutter(top)
    }


def _below(fs: Any, folder: str) -> dict[str, Info]:
    """A folder's files, less the hidden ones and those of run folders within it."""
    found = fs.find(folder, detail=True)
    depth = len(_components(folder))
    manifests = (path for path in found if path.endswith(f"/{MANIFEST}") and len(_components(path)) > depth + 1)
    outputs = tuple(path.removesuffix(MANIFEST) for path in manifests)
    kept = {}
    for path, info in found.items():
        relative = "/".join(_components(path)[depth:])
        if is_hidden(relative):
            logger.debug("%s: left out, as hidden", redact(relative))
        elif path.startswith(outputs):
            logger.debug("%s: left out, as in an output folder", redact(relative))
        else:
            kept[path] = info
    return kept


def _components(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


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
