"""These classes describe the stored token ids. Nothing heavy is imported, so that a concordance starts at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tallyvec.corpus.fields.field_types import FieldType
from tallyvec.kernels.arrays import Array
from tallyvec.schema.facts import CorpusFacts
from tallyvec.store.arrays.blobs import Bundle
from tallyvec.store.arrays.dense import ZarrArray, open_all
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Part:
    """A part is a run of tokenized text, stored as the arrays `ids`, `words`, `counts`, `origins` and `names`.

    Id 0 is a document boundary, and id 1 is the first of the part's own words.
    """

    path: str
    length: int  # of `ids`; 0 if a phrase that starts in the part before took all its tokens
    tokens: int
    documents: int  # one that began in the part before counts here too
    starts_open: bool  # it starts with a token, so it may continue the previous part's document
    ends_open: bool
    word_starts: list[int]  # where each hash bucket starts in the word list
    text_starts: list[int]  # the same, in bytes
    passages: int = 0  # runs of ids from one line or record
    lines_before: int = 0  # in its file, before the line that its stored numbers count from
    is_bundled: bool = True  # False for the plain Zarr arrays of the first release, which a concordance still reads
    first_file: str = ""  # none of its files has a name that sorts before this
    last_file: str = ""  # nor after this
    field_types: dict[str, FieldType] = field(default_factory=dict)  # of the kept fields, over the whole corpus
    digest: str = ""  # a hash of its words and ids, whatever files they came from
    layout: str = ""  # in the tokenize stage, a hash of all the parts and of the order of their files
    new_names: dict[str, str] = field(default_factory=dict)  # of files that were renamed since; set when it is read

    def open(self, store: Store, *names: str) -> list[ZarrArray]:
        if not self.is_bundled:
            return open_all(store, (f"{self.path}-{name}" for name in names))
        bundle = Bundle.read(store, self.path)
        return [ZarrArray.open_in(bundle, f"{self.path}/{name}") for name in names]


@dataclass(frozen=True)
class TokenizeFacts(CorpusFacts):
    parts: list[Part]
    text_problems: tuple[str, ...] = field(default=(), kw_only=True)  # as `text_checks.find_problems` names them


def open_parts(store: Store, parts: Sequence[Part], *names: str) -> list[ZarrArray]:
    """Open the named arrays of the first part, then those of the second, and so on."""
    return [array for arrays in store.map(lambda part: part.open(store, *names), parts) for array in arrays]


def checked_ids(stored: ZarrArray, ids: Array, words: int) -> Array:
    """Return ids that were read from `stored`, after checking that each is below this number of words."""
    if ids.view(np.uint32).max(initial=0) >= words:  # as unsigned, a negative id is a large one
        raise stored.invalid("its array holds ids beyond its part's words")
    return ids
