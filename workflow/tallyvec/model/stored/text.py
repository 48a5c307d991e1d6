"""`StoredText` reads a run's tokenized text from its folder."""

import shlex
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.corpus_files import CorpusFiles, is_fitted
from tallyvec.model.stored.reading import reading_of, records_with_its_text
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.parts import TokenizeFacts, checked_ids
from tallyvec.stages.tokenize.origins import Origins, read_origins
from tallyvec.store.folder import Store
from tallyvec.store.results import Result
from tallyvec.version import __version__

if TYPE_CHECKING:
    from tallyvec.stages.slices.membership import Membership

BOUNDARY = 0  # the id that ends a document
_RUN_AGAIN = "run the whole config again. Give it a new name with --name, or it replaces this model."


class WordList(NamedTuple):
    """A word list has a part's words by id, each between line feeds. The first, for `BOUNDARY`, is empty."""

    text: bytes

    def id_of(self, token: str) -> int | None:
        at = self.text.find(f"\n{token}\n".encode())
        return None if at < 0 else self.text.count(b"\n", 0, at)

    def words(self) -> list[str]:
        return self.text.decode().split("\n")[1:-1]


class StoredText:
    """The stored text is read part by part. Make a new reader for each query: `clean` may free the text.

    Without `joined`, it is the text before any phrases were joined, and with `as_read` also before any duplicates were
    dropped. All three have the same parts.
    """

    def __init__(self, run: StoredRun, *, joined: bool = True, as_read: bool = False) -> None:
        if run.is_imported:
            raise InputError(
                f"The run in {run.location} started from corpus.counts, so it has no text. "
                "Run a config that has the text in corpus.paths."
            )
        self._run = run
        self.has_phrases = joined and not as_read and "phrases" in run.stages
        unjoined = "duplicates" if "duplicates" in run.stages and not as_read else "tokenize"
        self._stage = "phrases" if self.has_phrases else unjoined
        result = self._result()
        facts = result.facts_as(TokenizeFacts)
        if not facts.parts:
            raise InputError(
                f"The text in {run.location} was tokenized by an earlier release, in a form that this one does not "
                "read. Run its config again."
            )
        reading = reading_of(run)
        self.parts = reading.renamed_parts(result, facts.parts) if reading else facts.parts
        self.corpus = facts.corpus

    def word_list(self, number: int) -> WordList:
        stored = self.parts[number].open(self._run.store, "words")[0].expecting("uint8")
        text = stored.read(self._run.store).tobytes()
        if text.count(b"\n") != self.parts[number].word_starts[-1]:
            raise stored.invalid("its array holds other words than its part's")
        return WordList(b"\n\n" + text)

    def ids(self, number: int) -> Array:
        part = self.parts[number]
        stored = part.open(self._run.store, "ids")[0].expecting("int32", (part.length,))
        return checked_ids(stored, stored.read(self._run.store), part.word_starts[-1] + 1)

    def origins(self, number: int) -> Origins:
        return read_origins(self._run.store, self.parts[number])

    def slices_of(self, origins: Origins) -> Array:
        """Return the number of each passage's slice, which is negative for a passage in no slice."""
        if not self._run.has_slices:
            return np.full(len(origins.stops), -1)
        return self.membership.of_passages(origins)

    @cached_property
    def membership(self) -> "Membership":
        from tallyvec.config.keys import SlicesConfig
        from tallyvec.corpus.slicing.rule import SliceRule
        from tallyvec.stages.slices.membership import Membership

        rule = SliceRule(SlicesConfig.model_validate(self._run.settings("slices")), self._run.slices.dates)
        return Membership(rule, self._run.slices.names)

    def _result(self) -> Result:
        """Find this run's result by its fingerprint. Runs on other versions of the corpus share the tokenize folder."""
        store = Store(self._run.store.url, self._run.store.options)  # one that reports a missing file plainly
        for record in records_with_its_text(self._run, store):
            if result := Result.find_own(store, record.folder(self._stage), record.stages[self._stage].fingerprint):
                return result
        folder = self._run.record.folder(self._stage)
        if folder.plan in store.listing(folder.path) and not Result.find(store, folder):
            raise InputError(
                f"The tokenized text in {self._run.location} is being written by a run that has not ended, or is "
                "damaged. Let that run end, or run the config again, and then open the folder again."
            )
        raise self._missing_text_error()

    def _missing_text_error(self) -> InputError:
        cause = (
            f"{self._run.location} lacks the tokenized text, which this needs: `tallyvec clean` has freed it, "
            "or this is a saved or pickled copy."
        )
        remedy = (
            f"To bring it back and keep the model, {self._how_to_tokenize()}, with the model's folder as the output. "
            "In place of a copy, you can also open the original run."
        )
        if change := CorpusFiles(self._run).any_change():
            remedy = f"{change} since the run, so {_RUN_AGAIN}"
        elif self._run.record.versions.get("tallyvec") != __version__:
            remedy = f"Another release made the model, and may have split the text differently, so {_RUN_AGAIN}"
        return InputError(f"{cause} {remedy}")

    def _how_to_tokenize(self) -> str:
        if is_fitted(self._run):
            return f'call `fit` again on the same texts, with the same settings and until="{self._stage}"'
        name = self._run.record.config["name"]
        naming = f" --name {shlex.quote(name)}" if name else ""
        return f"run `tallyvec run CONFIG{naming} --until {self._stage}` with any --set that it had"
