"""The stages that hold the corpus's text or its documents share these base classes."""

from abc import abstractmethod
from dataclasses import replace
from typing import TypeVar, cast

from tallyvec.engine.forecast import Forecaster, Known
from tallyvec.engine.node import Facts, Node, OwnPlan
from tallyvec.engine.work import Work
from tallyvec.schema.parts import TokenizeFacts
from tallyvec.schema.reading import NAMES, Reading, StoredNames
from tallyvec.store.documents import Json, digest, write_document
from tallyvec.store.results import Result

PartFacts = TypeVar("PartFacts", bound=TokenizeFacts)


class TextNode(Node[OwnPlan, Facts]):
    """A text node stores something for each token or document of its first input, with the names of their files.

    Its tokens must follow from its input's tokens alone, and likewise for each other hash of the content.
    """

    @property
    def reading(self) -> Reading | None:
        """Return the record of the corpus's files, once they have been read."""
        return cast(TextNode, self.inputs[0]).reading

    def identity(self, aspect: str | None) -> str:
        if aspect is None:
            return self.fingerprint
        return digest(self.stage, self.version, self.settings, [node.identity(aspect) for node in self.inputs])

    def edition(self, result: Result) -> str:
        return digest(result.edition, self.reading and self.reading.content[NAMES])

    def finish(self, work: Work) -> Json:
        assert self.reading
        write_document(work.store, work.folder.inputs, StoredNames(self.reading.names()))
        return {NAMES: self.reading.content[NAMES]}


class TokenSource(TextNode[OwnPlan, PartFacts]):
    """A token source stores token ids. One that rewrites another's keeps its parts, as a concordance expects."""

    intermediate = True
    follows_inputs = True
    reads = "parts"

    @abstractmethod
    def likely_tokens(self, known: Known) -> int: ...

    @abstractmethod
    def likely_parts(self, forecaster: Forecaster) -> int: ...

    def read_facts(self, result: Result) -> PartFacts:
        facts = super().read_facts(result)
        return replace(facts, parts=self.reading.renamed_parts(result, facts.parts)) if self.reading else facts

    def keep_phrases(self, work: Work) -> tuple[tuple[str, ...], ...]:
        """Copy any phrases to the node of `work`, since `clean` frees this one, and return `VocabFacts.phrases`."""
        return ()
