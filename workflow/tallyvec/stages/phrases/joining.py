"""A part is rewritten with its phrases joined. A phrase that crosses into the next part belongs to the first.

A part's *spans* give, for each token, the length of the phrase that would start there, or 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.phrases import joined_starts, overhang, spell_phrases
from tallyvec.kernels.words import Lexicon, Words
from tallyvec.schema.parts import Part
from tallyvec.stages.tokenize.origins import read_origins, write_origins
from tallyvec.stages.tokenize.parts import begin_part, read_part, write_part
from tallyvec.store.arrays.dense import ZarrArray, save
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class ExtendedPart:
    """An extended part also has up to `reach` of the following tokens, since a phrase may run on into them."""

    part: Part
    following: tuple[Part, ...]
    reach: int

    def read(self, store: Store) -> tuple[Lexicon, Array]:
        """Return the words and the ids. Word 0 is the empty word, which marks a document boundary."""
        words, ids = read_part(store, self.part)
        lexicon = Lexicon.of(words)
        for part in self.following:
            wanted = min(part.length, self.part.length + self.reach - len(ids))
            words, further = read_part(store, part, wanted)
            ids = np.append(ids, lexicon.add(words.take(further.astype(np.int64)).text)[0])
        return lexicon, ids


def extend_parts(parts: Sequence[Part], reach: int) -> list[ExtendedPart]:
    def following(number: int) -> Iterator[Part]:
        tokens = 0
        for at in range(number + 1, len(parts)):
            if tokens >= reach or not (parts[at - 1].ends_open and parts[at].starts_open):
                return
            tokens += parts[at].length
            yield parts[at]

    return [ExtendedPart(part, tuple(following(number)), reach) for number, part in enumerate(parts)]


@dataclass(frozen=True)
class SpanSummary:
    """A task that stored a part's spans returns this."""

    overhangs: list[int]  # at n: the tokens that it takes from later parts, if earlier parts take n of its own
    phrases: int  # an upper bound on the distinct phrases
    text_bytes: int  # and on their bytes


def save_spans(store: Store, path: str, extended: ExtendedPart, spans: Array) -> list[int]:
    """Store a part's spans, and return its `SpanSummary.overhangs`."""
    own = spans[: extended.part.length]
    save(store, f"{path}/spans", own)
    return [overhang(own, skipped) for skipped in range(extended.reach + 1)]


def skipped_tokens(marked: Sequence[SpanSummary]) -> Iterator[int]:
    """Yield how many of each part's first tokens belong to a phrase that starts in an earlier part.

    Where phrases overlap, as "a a" does in "a a a a", that depends on all the earlier parts.
    """
    skipped = 0
    for each in marked:
        yield skipped
        skipped = each.overhangs[skipped]


@dataclass(frozen=True)
class JoinPhrases:
    """This task writes a part with its phrases joined, without the first `skipped` tokens."""

    path: str
    extended: ExtendedPart
    marks: str  # the path of the task that stored the spans
    skipped: int

    def run(self, context: Context) -> Part:
        store = context.store
        words, ids, starts = self._joined(context)
        bundle = begin_part(store, self.path)
        part = write_part(bundle, words, ids)
        del words, ids
        origins = read_origins(store, self.extended.part)
        part = write_origins(bundle, part, replace(origins, stops=np.searchsorted(starts, origins.stops)))
        bundle.close()
        return part

    def _joined(self, context: Context) -> tuple[Words, Array, Array]:
        """Return the new words, the new ids, and each new token's position in the old part."""
        store = context.store
        lexicon, ids = self.extended.read(store)
        stored = ZarrArray.open(store, f"{self.marks}/spans").expecting("uint8", (self.extended.part.length,))
        spans = stored.read(store)
        if not spans.all() or self.extended.part.length + overhang(spans, self.skipped) > max(len(ids), self.skipped):
            raise stored.invalid("its array holds phrases that do not fit their part")
        starts = joined_starts(spans, self.skipped)
        joined = ids[starts]
        is_phrase = spans[starts] > 1
        places = starts[is_phrase]
        new_ids = [np.zeros(0, np.int32)]
        for text in spell_phrases(lexicon.words, ids, places, spans[places], JOINER):
            context.check_stop()
            new_ids.append(lexicon.add(text)[0])
        joined[is_phrase] = np.concatenate(new_ids)
        return lexicon.words, joined, starts
