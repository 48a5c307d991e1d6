"""The manifest records which nodes make up a run's model, including valid ones after `until` that it did not run."""

import functools
import importlib.metadata
import platform
from collections.abc import Iterator
from dataclasses import replace

from tallyvec.config.keys import Config
from tallyvec.engine.forecast import Known
from tallyvec.engine.graph import Graph
from tallyvec.engine.node import AnyNode
from tallyvec.engine.survey import stored_result
from tallyvec.schema.reading import Reading
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.lock import timestamp
from tallyvec.store.manifest import Entry, History, Run
from tallyvec.store.results import Result
from tallyvec.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "dask", "numcodecs")
_installed_version = functools.cache(importlib.metadata.version)


def begin_run(config: Config, graph: Graph, reused: Run | None) -> Run:
    """Start a run's record. `reused` is the latest run, if this one has nothing to compute."""
    versions = {"tallyvec": __version__, "python": platform.python_version()}
    settings, reading = config.public(), None
    for node in graph:
        if isinstance(node, Tokenize):
            reading = Entry(Reading.folder_for(node.fingerprint).path, node.fingerprint, [], intermediate=False)
            versions |= node.tokenizer.segmenter.versions_by_name() if node.tokenizer.segmenter else {}
            # Queries need the words themselves, wherever their file has gone.
            settings["tokenize"]["user_words"] = list(node.tokenizer.user_words) or None
    made = {entry.fingerprint for entry in reused.stages.values()} if reused else set()
    if reused and versions.items() <= reused.versions.items() and all(node.fingerprint in made for node in graph):
        versions = reused.versions  # those made the result, and looking them up would slow such a run
    else:
        versions |= {name: _installed_version(name) for name in _LIBRARIES}
    return Run(settings, versions, timestamp(), entries_of(graph), reading)


def entries_of(graph: Graph) -> dict[str, Entry]:
    return {node.name: _entry(node) for node in graph}


def end_run(run: Run, history: History, store: Store, whole: Graph, known: Known) -> None:
    """Make the run the latest, with each node's figures, and with the nodes after `until` that are still valid."""
    whole.identify()
    wanted, run.stages = run.stages, {}
    editions: dict[str, str] = {}  # by fingerprint
    before = {entry.fingerprint: entry for earlier in reversed(history.ended) for entry in earlier.stages.values()}
    # These need not be stored, as the node after them was made before, perhaps from the same text in other files.
    behind = set(Graph(*(node for node in whole if node.fingerprint in before)))
    for node in whole:
        if node in known:
            result: Result | None = known.result(node)
            entry = _entry(node, result)
        elif node.name in wanted:  # `clean` has freed it, and an earlier run remembers its figures
            result = None
            entry = _entry(node, before.get(node.fingerprint))
        elif found := next(_valid_entries(node, run, history, store, editions), None):
            entry, result, config = found
            if node.stage in config:
                run.config[node.stage] = config[node.stage]
        elif node.intermediate and node in behind and all(source.name in run.stages for source in node.inputs):
            result = None
            entry = _entry(node, before.get(node.fingerprint))
        else:
            continue
        run.stages[node.name] = entry
        if result:
            editions[result.fingerprint] = result.edition
    history.latest = run
    history.unfinished = None
    if all(node.name in run.stages for node in whole):
        history.complete = run


def replaced_model(earlier: list[Run], run: Run) -> Run | None:
    """Return the earlier run whose model this one replaces: the most complete that has a node which this one lacks."""
    own = {entry.fingerprint for entry in run.stages.values()}

    def is_replaced(each: Run) -> bool:
        # The same text may have been read from other files, which leaves the model as it is.
        kept = (entry for name, entry in each.stages.items() if not (entry.intermediate and each.consumers(name)))
        return any(entry.fingerprint not in own for entry in kept)

    return next(filter(is_replaced, reversed(earlier)), None)


def _entry(node: AnyNode, figures: Result | Entry | None = None) -> Entry:
    entry = Entry(node.folder.path, node.fingerprint, [source.name for source in node.inputs], node.intermediate)
    return replace(entry, tasks=figures.tasks, seconds=figures.seconds) if figures else entry


def _valid_entries(
    node: AnyNode, run: Run, history: History, store: Store, editions: dict[str, str]
) -> Iterator[tuple[Entry, Result | None, Json]]:
    """Yield the entries that the model could use for a node that was not run, each with its result and its config.

    The node's own stored result comes first, and then those of earlier runs with other settings but the same inputs.
    """

    def is_made_from_this_run(inputs: dict[str, str], result: Result | None) -> bool:
        own = {source.name: run.stages[source.name].fingerprint for source in node.inputs}
        lineage = result.lineage if result else {}
        is_stale = any(editions.get(ancestor, edition) != edition for ancestor, edition in lineage.items())
        return inputs == own and not is_stale

    if any(source.name not in run.stages for source in node.inputs):
        return
    result = stored_result(store, node)
    if result and is_made_from_this_run({source.name: source.fingerprint for source in node.inputs}, result):
        yield _entry(node, result), result, run.config
    for earlier in history.ended:
        if entry := earlier.stages.get(node.name):
            result = Result.find(store, earlier.folder(node.name))
            inputs = {name: earlier.stages[name].fingerprint for name in entry.inputs if name in earlier.stages}
            if (result or entry.intermediate) and is_made_from_this_run(inputs, result):
                yield replace(entry), result, earlier.config
