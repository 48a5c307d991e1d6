"""The vocab stage's files hold the kept words, every distinct token, the stop words and the phrases."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import compress
from typing import Any

from tallyvec.kernels.arrays import Array
from tallyvec.schema.facts import VocabFacts, VocabInputs
from tallyvec.store.arrays.dense import ArrayCursor, ZarrArray, load
from tallyvec.store.documents import read_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder


@dataclass(frozen=True)
class VocabFiles:
    store: Store
    folder: NodeFolder
    facts: VocabFacts
    settings: Mapping[str, Any]  # the config's `vocab` section

    def load(self, name: str) -> Array:
        return load(self.store, f"{self.folder.data}/{name}")

    def inputs(self) -> VocabInputs:
        return read_document(self.store, self.folder.inputs, VocabInputs)

    def stopwords(self) -> list[str]:
        return self.inputs().stopwords

    def phrases(self) -> list[list[str]]:
        """Return the phrases of each pass, with spaces between their words."""
        texts = (b"".join(self.load(f"{group}/words").tobytes() for group in groups) for groups in self.facts.phrases)
        return [text.decode().split("\n")[:-1] for text in texts]

    @property
    def is_listed(self) -> bool:
        """Check whether `vocab.words` gave the words, which may then be in any order and have the count 0."""
        return self.settings.get("words") is not None

    @property
    def has_rare_tokens(self) -> bool:
        """Check whether the tokens outside the vocabulary are stored. A saved model leaves them out."""
        return bool(self.facts.seen) or self.facts.corpus.tokens == self.facts.tokens

    def occurrences(self, token: str) -> int:
        """Count any token of the corpus. The count is 0 unless `has_rare_tokens`."""
        line = f"\n{token}\n".encode("utf-8", "surrogatepass")
        for group in self.facts.seen if "\n" not in token else ():
            index = 0
            for text in self._token_lines(group):
                if (at := text.find(line)) >= 0:
                    index += text.count(b"\n", 0, at)
                    return int(load(self.store, f"{self.folder.data}/{group}/counts", index, index + 1)[0])
                index += text.count(b"\n") - 1
        return 0

    def frequent_among(self, tokens: Set[str]) -> set[str]:
        """Select the tokens that reach `vocab.min_count`, in the vocabulary or not. This needs `has_rare_tokens`."""
        frequent: set[str] = set()
        for group in self.facts.seen if tokens else ():
            counts = ArrayCursor(self.store, ZarrArray.open(self.store, f"{self.folder.data}/{group}/counts"), 0)
            for text in self._token_lines(group):
                words = text.split(b"\n")[1:-1]
                is_frequent = counts.take(len(words)) >= self.settings["min_count"]
                frequent.update(word for word in map(bytes.decode, compress(words, is_frequent)) if word in tokens)
        return frequent

    def _token_lines(self, group: str) -> Iterator[bytes]:
        """Yield a group's tokens chunk by chunk. Each token stands between two line feeds in exactly one chunk."""
        rest = b"\n"
        for chunk in ZarrArray.open(self.store, f"{self.folder.data}/{group}/words").chunks(self.store):
            text = rest + chunk.tobytes()
            yield text
            rest = text[text.rindex(b"\n") :]
