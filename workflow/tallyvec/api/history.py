"""A run's entry in the manifest, which says what its model is made of."""

import functools
import importlib.metadata
import platform
from dataclasses import replace

from tallyvec.config.keys import Config
from tallyvec.engine.graph import Graph
from tallyvec.engine.node import AnyNode
from tallyvec.engine.outlook import Known
from tallyvec.engine.survey import stored_result
from tallyvec.store.folder import Store
from tallyvec.store.lock import timestamp
from tallyvec.store.manifest import Entry, History, Run
from tallyvec.store.results import Result
from tallyvec.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "dask", "numcodecs")
_installed_version = functools.cache(importlib.metadata.version)


def begin_run(config: Config, graph: Graph) -> Run:
    versions = {"tallyvec": __version__, "python": platform.python_version()}
    versions |= {name: _installed_version(name) for name in _LIBRARIES}
    return Run(config.public(), versions, timestamp(), {node.name: _entry(node) for node in graph})


def end_run(run: Run, history: History, store: Store, whole: Graph, known: Known) -> None:
    """Make the run the latest, with each node's figures, and with the nodes after `until` that are still valid."""
    wanted = set(run.stages)
    ending = _Ending(run, history, store)
    for node in whole:
        if node in known:
            ending.add(node, known.result(node))
        elif node.name in wanted:
            ending.add_freed(node)
        else:
            ending.add_if_valid(node)
    history.latest = run
    history.unfinished = None
    if all(node.name in run.stages for node in whole):
        history.complete = run


def replaced_model(earlier: list[Run], run: Run) -> Run | None:
    """Of a name's `History.ended` before this run: the most complete that has a node which this run lacks."""
    own = {entry.fingerprint for entry in run.stages.values()}
    replaced = (each for each in reversed(earlier) if any(node.fingerprint not in own for node in each.stages.values()))
    return next(replaced, None)


def _entry(node: AnyNode) -> Entry:
    return Entry(node.folder.path, node.fingerprint, [source.name for source in node.inputs], node.intermediate)


class _Ending:
    """Fills a run's entries anew, each after its inputs."""

    def __init__(self, run: Run, history: History, store: Store) -> None:
        self._run = run
        self._earlier = history.ended
        self._store = store
        self._editions: dict[str, str] = {}  # by fingerprint
        run.stages = {}

    def add(self, node: AnyNode, result: Result) -> None:
        self._run.stages[node.name] = replace(_entry(node), tasks=result.tasks, seconds=result.seconds)
        self._editions[result.fingerprint] = result.edition

    def add_freed(self, node: AnyNode) -> None:
        """An earlier run remembers the figures of a node that `clean` has freed."""
        entries = (entry for run in self._earlier for entry in run.stages.values())
        same = (entry for entry in entries if entry.fingerprint == node.fingerprint)
        remembered = next(same, _entry(node))
        self._run.stages[node.name] = replace(_entry(node), tasks=remembered.tasks, seconds=remembered.seconds)

    def add_if_valid(self, node: AnyNode) -> None:
        """The node's own result, or else an earlier run's, which had other settings but the same inputs."""
        if any(source.name not in self._run.stages for source in node.inputs):
            return
        result = stored_result(self._store, node)
        if result and self._has_inputs({source.name: source.fingerprint for source in node.inputs}, result):
            self.add(node, result)
            return
        for earlier in self._earlier:
            if node.name in earlier.stages and self._carry_over(node, earlier):
                return

    def _carry_over(self, node: AnyNode, earlier: Run) -> bool:
        entry = earlier.stages[node.name]
        result = Result.find(self._store, earlier.folder(node.name))
        inputs = {name: earlier.stages[name].fingerprint for name in entry.inputs or () if name in earlier.stages}
        if inputs.keys() != {source.name for source in node.inputs}:
            return False
        if not (result or entry.intermediate) or not self._has_inputs(inputs, result):
            return False
        self._run.stages[node.name] = replace(entry)
        if node.stage in earlier.config:
            self._run.config[node.stage] = earlier.config[node.stage]
        if result:
            self._editions[result.fingerprint] = result.edition
        return True

    def _has_inputs(self, fingerprints: dict[str, str], result: Result | None) -> bool:
        if any(self._run.stages[name].fingerprint != fingerprint for name, fingerprint in fingerprints.items()):
            return False
        lineage = result.lineage if result else {}
        return all(self._editions.get(fingerprint, edition) == edition for fingerprint, edition in lineage.items())
