"""What a stage provides. A subclass of `Node` is a stage, and an instance of it is a node of a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from tallyvec.engine.outlook import Forecast, Known, Outlook
from tallyvec.engine.work import Work
from tallyvec.store.documents import digest
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Result
from tallyvec.store.typed import returned_type


@dataclass(frozen=True)
class Plan:
    """How a node's work is cut into tasks. It is stored, so that a run goes on as it began."""

    task_memory: int  # the bytes that its largest task needs


@dataclass(frozen=True)
class NoFacts:
    """For a stage whose arrays say everything."""


OwnPlan = TypeVar("OwnPlan", bound=Plan)
Facts = TypeVar("Facts")


class Node(ABC, Generic[OwnPlan, Facts]):
    """A stage needs a name, `plan` and `execute`. Their return annotations name the dataclasses that are stored."""

    stage: ClassVar[str]  # small letters; names the folder
    version: ClassVar[int] = 1  # raise it when the same settings come to give another result
    intermediate: ClassVar[bool] = False  # no model reads it, so `clean` frees it
    exact: ClassVar[bool] = True  # its result is the same for any plan
    holds_arrays: ClassVar[bool] = False  # its tasks pass arrays in memory, which a pool of processes cannot

    def __init__(self, *inputs: "Node[Any, Any]", settings: Any = None, name: str | None = None) -> None:
        """`settings` are all that the result depends on besides the inputs, as JSON. `name` is its name in a run."""
        self.inputs = inputs
        self.name = name or self.stage
        self.fingerprint: str = digest(self.stage, self.version, settings, [node.fingerprint for node in inputs])
        self.folder = NodeFolder.named(self.stage, self.fingerprint)

    @abstractmethod
    def plan(self, work: Work) -> OwnPlan:
        """Choose the blocks, within `work.allowance`."""

    @abstractmethod
    def execute(self, work: Work, plan: OwnPlan) -> Facts:
        """Have `work` run the tasks, and return what later nodes need to know."""

    def revise(self, work: Work, plan: OwnPlan) -> OwnPlan:
        """The plan to go on with, given the stored one."""
        return plan

    def least_room(self, known: Known) -> int:
        """The bytes that a task needs at the least."""
        return 0

    def purpose(self, known: Known) -> str:
        """What that room is for, in a refusal of the memory limit."""
        return f"the {self.name} stage"

    def forecast(self, outlook: Outlook) -> Forecast:
        return Forecast()

    @property
    def holds_gil(self) -> bool:
        """Whether its tasks run enough Python to be worth starting processes for."""
        return False

    @property
    def driver_memory(self) -> int:
        """The bytes that the node itself takes in the driver, throughout the run."""
        return 0

    def worker_check(self) -> Callable[[], str | None] | None:
        """Sent to each worker of a cluster before any work. It says what that worker lacks."""
        return None

    def worker_clean_up(self) -> Callable[[], None] | None:
        """Called in each process that ran its tasks, when the node ends."""
        return None

    def check_result(self, result: Result) -> None:
        """Raise where a result, new or reused, is unfit for a setting that is no part of the fingerprint."""

    def after_run(self, anything_computed: bool) -> None:
        """Called in the driver, once the run has ended well."""

    def read_facts(self, result: Result) -> Facts:
        return result.facts_as(returned_type(type(self).execute))


AnyNode = Node[Any, Any]
