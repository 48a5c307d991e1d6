"""The two stages that give token ids, tokenize and phrases, share this base class."""

from abc import abstractmethod
from typing import TypeVar

from tallyvec.engine.forecast import Forecaster, Known
from tallyvec.engine.node import Node, OwnPlan
from tallyvec.engine.work import Work
from tallyvec.schema.parts import TokenizeFacts

PartFacts = TypeVar("PartFacts", bound=TokenizeFacts)


class TokenSource(Node[OwnPlan, PartFacts]):
    intermediate = True

    @abstractmethod
    def likely_tokens(self, known: Known) -> int: ...

    @abstractmethod
    def likely_parts(self, forecaster: Forecaster) -> int: ...

    def keep_phrases(self, work: Work) -> tuple[tuple[str, ...], ...]:
        """Copy any phrases to the node of `work`, since `clean` frees this one, and return `VocabFacts.phrases`."""
        return ()
