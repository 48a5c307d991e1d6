"""What is known of a part. A concordance reads parts, and has no time to import Numba."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.stages.shared.facts import CorpusFacts
from tallyvec.store.arrays import ZarrArray, open_all
from tallyvec.store.bundles import Bundle
from tallyvec.store.folder import Store
from tallyvec.store.layout import blob_key, metadata_key


@dataclass(frozen=True)
class Part:
    """The arrays `ids` (0 is a document's edge, 1 the first word), `words`, `counts`, and the two of `passages`."""

    path: str
    length: int  # 0 where a phrase from the part before took all of its tokens
    tokens: int
    documents: int  # one that began in the part before counts here too
    starts_open: bool  # with a token, not an edge
    ends_open: bool
    word_starts: list[int]  # of each bucket, in words
    text_starts: list[int]  # and in bytes
    passages: int = 0  # 0 where its origins are unknown
    lines_before: int = 0  # in its file, before the line that its stored numbers count from
    is_bundled: bool = False  # an earlier release's parts are plain Zarr arrays

    @property
    def key(self) -> str:
        """The file that describes its ids."""
        return blob_key(self.path) if self.is_bundled else metadata_key(f"{self.path}-ids")

    def open(self, store: Store, *names: str) -> list[ZarrArray]:
        if not self.is_bundled:
            return open_all(store, (f"{self.path}-{name}" for name in names))
        bundle = Bundle.read(store, self.path)
        return [ZarrArray.open_in(bundle, f"{self.path}/{name}") for name in names]


@dataclass(frozen=True)
class TokenizeFacts(CorpusFacts):
    parts: list[Part]


def open_parts(store: Store, parts: Sequence[Part], *names: str) -> list[ZarrArray]:
    """The named arrays of the first part, then those of the second, and so on."""
    return [array for arrays in store.map(lambda part: part.open(store, *names), parts) for array in arrays]


def checked_ids(stored: ZarrArray, ids: Array, words: int) -> Array:
    if ids.view(np.uint32).max(initial=0) >= words:  # a negative id is a large one here
        raise stored.invalid("its array holds ids beyond its part's words")
    return ids
