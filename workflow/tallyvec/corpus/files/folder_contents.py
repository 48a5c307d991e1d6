"""The folders around an entry's files, with all that they hold, whatever the entry's pattern matches."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property


class Surroundings:
    """Paths are those of one filesystem or archive, written with /."""

    def __init__(
        self,
        root: str,
        read: Callable[[str], bytes],
        list_folder: Callable[[str], Collection[str]] = lambda _: (),
        known: Iterable[str] = (),
        requests_at_once: int = 1,
    ) -> None:
        """`root` is the entry's folder. `known` is every file below it, if those have been listed already."""
        self.root = root.rstrip("/") or root
        self.read = read
        self.requests_at_once = requests_at_once
        self._list_folder = list_folder
        self._known = known

    def names_in(self, folder: str) -> Collection[str]:
        """Those of its files and folders. There are none where it cannot be listed."""
        if folder not in self._names:
            self._names[folder] = self._list_folder(folder)
        return self._names[folder]

    @cached_property
    def _names(self) -> dict[str, Collection[str]]:
        names = defaultdict(set)
        for path in self._known:
            while len(path) > len(self.root) and path != "/":
                path, name = posixpath.split(path)
                names[path].add(name)
        return dict(names)
