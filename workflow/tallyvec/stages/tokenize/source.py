"""What the vocab and count stages ask of the node that gives them token ids."""

from abc import abstractmethod
from typing import TypeVar

from tallyvec.engine.node import Node, OwnPlan
from tallyvec.engine.outlook import Known, Outlook
from tallyvec.engine.work import Work
from tallyvec.stages.tokenize.parts import TokenizeFacts

PartFacts = TypeVar("PartFacts", bound=TokenizeFacts)


class TokenSource(Node[OwnPlan, PartFacts]):
    intermediate = True

    @abstractmethod
    def likely_tokens(self, known: Known) -> int: ...

    @abstractmethod
    def likely_parts(self, outlook: Outlook) -> int: ...

    def keep_phrases(self, work: Work) -> tuple[tuple[str, ...], ...]:
        """Store them with the node that `work` is for, since `clean` frees this one. Gives `VocabFacts.phrases`."""
        return ()
