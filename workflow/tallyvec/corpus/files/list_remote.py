"""These functions list the files that a URL names, by the same rules as in a local folder."""

import contextlib
import re
from typing import Any

from tallyvec.config.keys import Config
from tallyvec.corpus.files import patterns
from tallyvec.corpus.files.archive_members import zip_member_name
from tallyvec.corpus.files.listing import FolderTree, Listing, Reason
from tallyvec.corpus.files.patterns import split_path
from tallyvec.corpus.files.remote_errors import retry_remote
from tallyvec.corpus.files.remote_file import Info, file_info, stat_url, version_of, versioned_filesystem, with_hash
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.errors import InputError
from tallyvec.store.layout import MANIFEST
from tallyvec.urls import is_in_archive, is_web, links, query_hash, redact

_REQUESTS_AT_ONCE = 16  # for the folders of a partitioned dataset


def list_remote(url: str, config: Config, listing: Listing) -> None:
    """Add the files of one entry to a listing, under their full URLs."""
    first = links(url)[0]
    with contextlib.suppress(FileNotFoundError):
        if is_web(first):
            listing.add(first, stat_url(first, config.corpus_options), parts=())
        else:
            _list_matches(url, config, listing)


def _list_matches(url: str, config: Config, listing: Listing) -> None:
    options = config.corpus_options
    version = ""
    if is_in_archive(url):  # a member gets its archive's version, as its own time may be the same in every build
        archive = stat_url(links(url)[-1], options)
        version = archive.version or with_hash(archive, options).version
    fs, pattern = retry_remote(lambda: versioned_filesystem(url, version, options), redact(url), options)
    root, files, skipped = retry_remote(lambda: _find(fs, pattern, url), redact(url), options)
    names = _PathNames(url, pattern)

    def read(path: str) -> bytes:
        return retry_remote(lambda: fs.cat_file(path), names.name(path), options)

    def list_folder(folder: str) -> set[str]:
        with contextlib.suppress(FileNotFoundError, InputError):  # the credentials may allow only one folder
            paths = retry_remote(lambda: fs.ls(folder, detail=False), redact(url), options)
            return {name for path in paths for name in split_path(path)[-1:]}
        return set()

    known = [*files, *skipped] if root == pattern else []
    root = root.rstrip("/") or root
    listing.tree = FolderTree(root, read, list_folder, known, _REQUESTS_AT_ONCE if fs.async_impl else 1)
    root_address, output = names.address(root), "::".join(links(config.output)).rstrip("/")
    own = set(config.own_files)
    for path, reason in skipped.items():
        listing.leave_out(names.name(path), reason)
    for path, info in files.items():
        shown = path
        if "orig_filename" in info:  # fsspec gives the fields of a ZipInfo
            shown = zip_member_name(info["orig_filename"], info["flag_bits"], info["extra"], config.corpus.encoding)
        address, name = names.address(path), names.name(shown)
        parts = split_path(path)[len(split_path(root)) :]
        if address != root_address and (address in own or patterns.is_output(address, output, root_address)):
            listing.leave_out(name, Reason.OWN)
        elif not listing.excludes(name, parts):
            listing.add(address, SourceFile(name, info.get("size") or 0, version or version_of(info), url, path), parts)


def _find(fs: Any, pattern: str, url: str) -> tuple[str, dict[str, Info], dict[str, Reason]]:
    """Return the file or folder that a pattern starts from, the files that it gives, and those that it skips."""
    fs.invalidate_cache()  # Hugging Face caches its listings whatever the options say
    try:
        root, matches = pattern, {pattern: file_info(fs, pattern)}  # a file may have [ or * in its name
    except FileNotFoundError:
        root = patterns.fixed_folder(pattern)
        depth, folders_only = len(split_path(root)), links(url)[0].endswith("/")
        matches = {
            path: info
            for path, info in fs.glob(pattern, detail=True).items()
            if patterns.glob_matches(split_path(path)[depth:], split_path(pattern)[depth:])
            and not patterns.is_clutter(path)
            and (info["type"] == "directory" or not folders_only)
        }
    found: dict[str, Info] = {}
    skipped: dict[str, Reason] = {}
    for match, info in matches.items():
        found |= _files_below(fs, match, skipped) if info["type"] == "directory" else {match: info}
    return root, {path: _follow_link(fs, path, info) for path, info in found.items() if not path.endswith("/")}, skipped


def _files_below(fs: Any, folder: str, skipped: dict[str, Reason]) -> dict[str, Info]:
    """Return a folder's files. Hidden files and those of run folders go into `skipped` instead."""
    found = fs.find(folder, detail=True)
    depth = len(split_path(folder))
    manifests = (path for path in found if path.endswith(f"/{MANIFEST}") and len(split_path(path)) > depth + 1)
    run_folders = tuple(path.removesuffix(MANIFEST) for path in manifests)
    kept = {}
    for path, info in found.items():
        if patterns.is_hidden("/".join(split_path(path)[depth:])):
            skipped[path] = Reason.HIDDEN
        elif path.startswith(run_folders):
            skipped[path] = Reason.OWN
        else:
            kept[path] = info
    return kept


def _follow_link(fs: Any, path: str, info: Info) -> Info:
    """Describe a symbolic link's target, since a listing describes the link itself."""
    if info["type"] == "link" and (info := file_info(fs, path))["type"] == "directory":
        raise InputError(f"{path} is a link to a remote folder. Give corpus.paths the folders themselves.")
    return info


class _PathNames:
    """A listed path is turned back into a URL like the config's. Such URLs identify files, and are never opened."""

    def __init__(self, url: str, pattern: str) -> None:
        first, *others = links(url)
        self._archive = others[-1] if is_in_archive(url) else ""
        if self._archive:  # a name then ends as the member's does, whose suffix tells its format
            nested = (link.partition("://")[2] for link in reversed(others[:-1]))
            self._prefix, self._omitted, self._suffix = "/".join(filter(None, [self._archive, *nested])) + "/", "", ""
        else:  # fsspec's `unstrip_protocol` leaves out the host, so the files of two servers would have one name
            written, pattern = re.sub(r"(?<![:/])/+$", "", first), pattern.rstrip("/")
            common_end = next(written[at:] for at in range(len(written) + 1) if pattern.endswith(written[at:]))
            self._prefix, self._omitted = written.removesuffix(common_end), pattern.removesuffix(common_end)
            self._suffix = "".join(f"::{link}" for link in others)

    def address(self, path: str) -> str:
        return self._prefix + path.removeprefix(self._omitted) + self._suffix

    def name(self, path: str) -> str:
        """Return the address without its secrets."""
        if archive := self._archive:
            return redact(archive) + self.address(path).removeprefix(archive) + query_hash(archive)
        return redact(self.address(path))
