"""A node plans from the results of the finished nodes. `tallyvec plan` also needs forecasts for the other nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from tallyvec.engine.budget import Allowance
from tallyvec.store.folder import Store
from tallyvec.store.results import Result

Facts = TypeVar("Facts")
Facts_co = TypeVar("Facts_co", covariant=True)


class HasFacts(Protocol[Facts_co]):
    """This protocol stands for `Node`, which cannot be imported here because it imports this module."""

    @property
    def fingerprint(self) -> str: ...

    def read_facts(self, result: Result) -> Facts_co: ...


@dataclass(frozen=True)
class Traffic:
    """Traffic is the data that an iterative stage is expected to move. Sizes are in bytes."""

    requests: int  # to the store
    read: int  # from the store
    written: int
    exchanged: int  # between the workers
    barriers: int  # rounds of tasks, each of which waits for the one before


@dataclass(frozen=True)
class Forecast:
    """A forecast has the tasks, disk space and memory that a node is expected to take. Sizes are in bytes."""

    tasks: int = 1
    reused: int = 0  # of those tasks
    disk: int = 0
    scratch: int = 0  # freed when the node ends
    cached: int = 0  # what it keeps in memory, where the limit leaves room
    traffic: Traffic | None = None


class Known:
    """This object holds the results and the facts of the finished nodes."""

    estimates: bool = False  # whether an unknown size is estimated. Otherwise it counts as 0, and refuses nothing.

    def __init__(self) -> None:
        self._results: dict[str, Result] = {}
        self._facts: dict[str, Any] = {}

    def __contains__(self, node: HasFacts[Any]) -> bool:
        return node.fingerprint in self._results

    def add(self, node: HasFacts[Any], result: Result) -> None:
        self._facts[node.fingerprint] = node.read_facts(result)
        self._results[node.fingerprint] = result

    def forget(self, node: HasFacts[Any]) -> None:
        self._results.pop(node.fingerprint, None)
        self._facts.pop(node.fingerprint, None)

    def result(self, node: HasFacts[Any]) -> Result:
        return self._results[node.fingerprint]

    def facts(self, node: HasFacts[Facts]) -> Facts | None:
        return self._facts.get(node.fingerprint)


class Forecaster(Known):
    """A forecaster makes and remembers the forecasts of unfinished nodes. With it, nodes estimate unknown sizes."""

    estimates = True

    def __init__(self, known: Known, store: Store, allowance: Callable[[Any, "Forecaster"], Allowance]) -> None:
        self._results = dict(known._results)
        self._facts = dict(known._facts)
        self.store = store
        self._allowance = allowance
        self._forecasts: dict[str, Forecast] = {}

    def allowance(self, node: HasFacts[Any]) -> Allowance:
        return self._allowance(node, self)

    def forecast(self, node: Any) -> Forecast:
        if node.fingerprint not in self._forecasts:
            self._forecasts[node.fingerprint] = node.forecast(self)
        return self._forecasts[node.fingerprint]
