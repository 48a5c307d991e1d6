"""Rewriting a part with its phrases joined. A phrase that runs over a part's end belongs to the part it starts in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.engine.task import Context
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.phrases import overhang, spelled, walk
from tallyvec.kernels.words import Lexicon, Words
from tallyvec.stages.tokenize.origins import has_origins, read_origins, write_origins
from tallyvec.stages.tokenize.parts import Part, begin_part, read_part, write_part
from tallyvec.store.arrays import ZarrArray, save
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Stretch:
    """A part, and the tokens after it that a phrase may reach."""

    part: Part
    following: tuple[Part, ...]
    reach: int

    def read(self, store: Store) -> tuple[Lexicon, Array]:
        """Its words, the first of which is the empty one of an edge, and its ids."""
        words, ids = read_part(store, self.part)
        lexicon = Lexicon.of(words)
        for part in self.following:
            wanted = min(part.length, self.part.length + self.reach - len(ids))
            words, further = read_part(store, part, wanted)
            ids = np.append(ids, lexicon.add(words.take(further.astype(np.int64)).text)[0])
        return lexicon, ids


def stretches(parts: Sequence[Part], reach: int) -> list[Stretch]:
    def following(number: int) -> Iterator[Part]:
        tokens = 0
        for at in range(number + 1, len(parts)):
            if tokens >= reach or not (parts[at - 1].ends_open and parts[at].starts_open):
                return
            tokens += parts[at].length
            yield parts[at]

    return [Stretch(part, tuple(following(number)), reach) for number, part in enumerate(parts)]


@dataclass(frozen=True)
class Marked:
    """What a task found that stored a part's spans."""

    overhangs: list[int]  # the tokens that it takes from later parts, by the number that earlier parts take
    phrases: int  # distinct ones, at the most
    text_bytes: int  # of those


def save_spans(store: Store, path: str, stretch: Stretch, spans: Array) -> list[int]:
    """Gives `Marked.overhangs`."""
    own = spans[: stretch.part.length]
    save(store, f"{path}/spans", own)
    return [overhang(own, skipped) for skipped in range(stretch.reach + 1)]


def skipped_tokens(marked: Sequence[Marked]) -> Iterator[int]:
    """For each part, how many tokens a phrase from before it takes. In a a a a, that depends on every earlier part."""
    skipped = 0
    for each in marked:
        yield skipped
        skipped = each.overhangs[skipped]


@dataclass(frozen=True)
class Join:
    path: str
    stretch: Stretch
    marks: str  # the path of the task that stored the spans
    skipped: int

    def run(self, context: Context) -> Part:
        store = context.store
        words, ids, starts = self._joined(context)
        bundle = begin_part(store, self.path)
        part = write_part(bundle, words, ids)
        del words, ids
        if has_origins(self.stretch.part):
            origins = read_origins(store, self.stretch.part)
            part = write_origins(bundle, part, replace(origins, stops=np.searchsorted(starts, origins.stops)))
        bundle.close()
        return part

    def _joined(self, context: Context) -> tuple[Words, Array, Array]:
        """Its words, its ids, and where each of those started in the part as it was."""
        store = context.store
        lexicon, ids = self.stretch.read(store)
        stored = ZarrArray.open(store, f"{self.marks}/spans").expecting("uint8", (self.stretch.part.length,))
        spans = stored.read(store)
        if not spans.all() or self.stretch.part.length + overhang(spans, self.skipped) > max(len(ids), self.skipped):
            raise stored.invalid("its array holds phrases that do not fit their part")
        starts = walk(spans, self.skipped)
        joined = ids[starts]
        is_phrase = spans[starts] > 1
        places = starts[is_phrase]
        new_ids = [np.zeros(0, np.int32)]
        for text in spelled(lexicon.words, ids, places, spans[places], JOINER):
            context.check_stop()
            new_ids.append(lexicon.add(text)[0])
        joined[is_phrase] = np.concatenate(new_ids)
        return lexicon.words, joined, starts
