"""A file that was touched, copied or renamed is cut as before, so that the same text gives the same parts.

Such a file is recognized by its size. It is read again in any case, so a wrong match does no harm.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.reading.shards import FileLayout, Shard, unchanged_shards
from tallyvec.store.documents import Json

Identity = tuple[Any, ...]  # a file's name, size, version and settings
Layouts = dict[SourceFile, FileLayout]


def shards_cut_as_before(
    earlier: Sequence[Json], files: Sequence[SourceFile], layouts_of: Callable[[Sequence[SourceFile]], Layouts]
) -> list[Shard]:
    """Return an earlier plan's shards in order: those of unchanged files, and those that fit a file's successor."""
    successors = _successors(earlier, files)
    if not successors:
        return unchanged_shards(earlier, files)
    new_identities = {old: file.identity for old, file in successors.items()}
    moved = [each | {"files": [new_identities.get(tuple(old), old) for old in each["files"]]} for each in earlier]
    shards = unchanged_shards(moved, files)

    new = set(successors.values())
    cuts: dict[SourceFile, list[Shard]] = defaultdict(list)
    for shard in shards:
        if shard.kind != "pack" and shard.files[0] in new:
            cuts[shard.files[0]].append(shard)
    misfits = {file for file, layout in layouts_of(list(cuts)).items() if not _fits(cuts[file], layout)}
    return [shard for shard in shards if shard.files[0] not in misfits and _is_sorted(shard.files)]


def _successors(earlier: Sequence[Json], files: Sequence[SourceFile]) -> dict[Identity, SourceFile]:
    """Match each file that is gone with a new one of its size: that of its name, or else the first with a new name."""
    before = {tuple(identity) for shard in earlier for identity in shard["files"]}
    gone = before.difference(tuple(file.identity) for file in files) if before else before
    if not gone:
        return {}
    old_names = {identity[0] for identity in before}
    by_name = {file.name: file for file in files}
    by_size: dict[int, deque[SourceFile]] = defaultdict(deque)
    for file in files:
        if file.name not in old_names:
            by_size[file.size].append(file)
    found = {}
    for identity in sorted(gone):
        name, size = identity[:2]
        if name in by_name and by_name[name].size == size:
            found[identity] = by_name[name]
        elif name not in by_name and by_size[size]:
            found[identity] = by_size[size].popleft()
    return found


def _fits(shards: Sequence[Shard], layout: FileLayout) -> bool:
    """Tell whether all the shards of one file cover a file of the same size with this layout."""
    last = shards[-1]
    if last.kind == "span":
        return (layout.kind, layout.format) == (last.kind, last.format)
    if last.entries is None:
        return layout.kind == "stream"
    kind = "entries" if last.kind == "stream" else last.kind
    return (layout.kind, len(layout.sizes)) == (kind, last.span[1])


def _is_sorted(files: Sequence[SourceFile]) -> bool:
    names = [file.name for file in files]
    return names == sorted(names)
