"""A run's tokenized text, as its folder holds it."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tallyvec.errors import InputError
from tallyvec.kernels.arrays import Array
from tallyvec.model.stored.corpus_files import changed_since, is_fitted
from tallyvec.model.stored.counts import is_imported
from tallyvec.model.stored.run import StoredRun
from tallyvec.stages.tokenize.origins import Origins, has_origins, read_origins
from tallyvec.stages.tokenize.part_facts import TokenizeFacts, checked_ids
from tallyvec.store.folder import Store
from tallyvec.store.results import Result
from tallyvec.version import __version__

if TYPE_CHECKING:
    from tallyvec.stages.slices.membership import Membership

EDGE = 0  # the id that ends a document
_RUN_ANEW = "run the whole config again. Give it a new name with --name, or it replaces this model."


@dataclass(frozen=True)
class WordList:
    """A part's words in the order of their ids, each between line feeds. The first is the empty one of an edge."""

    text: bytes

    def id_of(self, token: str) -> int | None:
        at = self.text.find(f"\n{token}\n".encode())
        return None if at < 0 else self.text.count(b"\n", 0, at)

    def words(self) -> list[str]:
        return self.text.decode().split("\n")[1:-1]


class StoredText:
    """Make one for each question: `clean` may take the parts away while a model is open."""

    def __init__(self, stored: StoredRun) -> None:
        if is_imported(stored):
            raise InputError(
                f"The run in {stored.location} started from corpus.counts, so it has no text. "
                "Run a config that has the text in corpus.paths."
            )
        self._stored = stored
        self._run = stored.origin[1]
        self._stage = "phrases" if "phrases" in stored.stages else "tokenize"
        result = self._result()
        facts = result.facts_as(TokenizeFacts)
        if not all(part.key in result.files for part in facts.parts):
            raise InputError(
                f"The text in {stored.location} was tokenized by an earlier release, in a form that this one does not "
                "read. Run its config again."
            )
        self.parts = facts.parts
        self.corpus = facts.corpus

    @property
    def has_origins(self) -> bool:
        return all(map(has_origins, self.parts))

    def word_list(self, number: int) -> WordList:
        stored = self.parts[number].open(self._stored.store, "words")[0].expecting("uint8")
        text = stored.read(self._stored.store).tobytes()
        if text.count(b"\n") != self.parts[number].word_starts[-1]:
            raise stored.invalid("its array holds other words than its part's")
        return WordList(b"\n\n" + text)

    def ids(self, number: int) -> Array:
        part = self.parts[number]
        stored = part.open(self._stored.store, "ids")[0].expecting("int32", (part.length,))
        return checked_ids(stored, stored.read(self._stored.store), part.word_starts[-1] + 1)

    def origins(self, number: int) -> Origins:
        return read_origins(self._stored.store, self.parts[number])

    def slices_of(self, origins: Origins) -> Array:
        """For each passage, its slice's number, which is negative for none."""
        if not self._stored.has_slices:
            return np.full(len(origins.stops), -1)
        return self._membership.of_passages(origins)

    def remedy_for_origins(self) -> str:
        return (
            "The text was tokenized by an earlier release, which kept no files and lines. To get them, run "
            "`tallyvec clean` on the folder, then run its config again."
        )

    @cached_property
    def _membership(self) -> "Membership":
        from tallyvec.config.keys import SlicesConfig
        from tallyvec.corpus.slicing.rule import SliceRule
        from tallyvec.stages.slices.membership import Membership

        rule = SliceRule(SlicesConfig.model_validate(self._stored.settings("slices")), self._stored.slices.dates)
        return Membership(rule, self._stored.slices.names)

    def _result(self) -> Result:
        """Runs on other versions of the corpus share the tokenize folder, so the fingerprint tells whose it is."""
        store = Store(self._stored.store.url, self._stored.store.options)  # the model's own would explain a loss
        folder = self._run.folder(self._stage)
        if result := Result.find_own(store, folder, self._run.stages[self._stage].fingerprint):
            return result
        if folder.plan in store.listing(folder.path) and not Result.find(store, folder):
            raise InputError(
                f"The tokenized text in {self._stored.location} is being written by a run that has not ended, or is "
                "damaged. Let that run end, or run the config again, and then open the folder again."
            )
        raise self._absence()

    def _absence(self) -> InputError:
        location = self._stored.location
        cause = f"`tallyvec clean` has freed the tokenized text in {location}, which this needs."
        remedy = f"To bring it back, {self._how_to_tokenize()}, with this folder as the output. That keeps the model."
        if not self._is_where_it_was_made():
            cause = (
                f"{location} lacks the tokenized text, which this needs: a saved or pickled copy of a model leaves it "
                "out, and `tallyvec clean` frees it."
            )
            remedy = (
                f"Ask the run that it was made from, or {self._how_to_tokenize()}, with a saved copy as the output."
            )
        if change := changed_since(self._stored):
            remedy = f"{change} since the run, so {_RUN_ANEW}"
        elif self._run.versions.get("tallyvec") != __version__:
            remedy = f"Another release made the model, and may have tokenized otherwise, so {_RUN_ANEW}"
        return InputError(f"{cause} {remedy}")

    def _how_to_tokenize(self) -> str:
        if is_fitted(self._stored):
            return f'call `fit` again on the same texts, with the same settings and until="{self._stage}"'
        name = self._run.config.get("name")
        naming = f" --name {shlex.quote(name)}" if name else ""
        return f"run `tallyvec run CONFIG{naming} --until {self._stage}` with any --set that it had"

    def _is_where_it_was_made(self) -> bool:
        output = os.path.normpath(os.path.expanduser(self._run.config["output"].removeprefix("file://")))
        steps = [step for step in output.split(os.sep) if step not in ("", os.curdir, os.pardir)]
        here = os.path.normpath(self._stored.location).split(os.sep)
        return here[len(here) - len(steps) :] == steps
