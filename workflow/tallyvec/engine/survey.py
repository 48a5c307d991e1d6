"""A survey finds out which of a graph's nodes are finished, and which must be computed.

A node is inexact if its result's bits depend on its plan, as the SVD's do. Computing it again may therefore make the
results downstream stale, although their fingerprints stay the same.
"""

import itertools
from dataclasses import dataclass

from tallyvec.engine.forecast import Known
from tallyvec.engine.graph import Graph, inexact_ancestors
from tallyvec.engine.node import AnyNode
from tallyvec.errors import DamagedError
from tallyvec.store.documents import find_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NODE_FOLDER, NodeFolder
from tallyvec.store.results import Result, all_present


@dataclass(frozen=True)
class GraphSurvey:
    known: Known
    due: list[AnyNode]  # those to compute, in order
    begun: list[AnyNode]  # those whose stage has a folder; no other can have a result
    unread: list[AnyNode]  # those that must run before the later nodes have their final fingerprints


def survey(store: Store, graph: Graph) -> GraphSurvey:
    """Read the stored results of a graph's nodes, and list the nodes that a run must compute."""
    nodes = list(graph)
    unread = [node for node in nodes if not node.recall(store)]
    graph.identify()
    known = Known()
    stages = store.folders()  # one request rules out every stage that has never run
    begun = [node for node in nodes if node.stage in stages]
    for node, result in zip(begun, store.map(lambda node: stored_result(store, node), begun), strict=True):
        if result and node not in unread and is_current(result, node, known):
            known.add(node, result)

    # An intermediate node that `clean` freed runs only where it is needed.
    lacking = [node for node in nodes if node not in known]
    is_due = store.map(lambda node: node in graph.wanted or not _is_freed(store, node, node in begun), lacking)
    due = set(itertools.compress(lacking, is_due)).union(unread)
    for node in lacking:
        has_inputs = node.inputs and all(source in known or source in due for source in node.inputs)
        if node.follows_inputs and node not in due and has_inputs and _has_any_result(store, node.stage):
            due.add(node)
    while True:
        needed = {source for node in due for source in node.inputs if source not in known}
        maybe_stale = {node for node in nodes if node in known and due.intersection(inexact_ancestors(node))}
        if needed <= due and not maybe_stale:
            return GraphSurvey(known, [node for node in nodes if node in due], begun, unread)
        due |= needed | maybe_stale
        for node in maybe_stale:  # the runner checks it again once the inexact node is done
            known.forget(node)


def stored_result(store: Store, node: AnyNode) -> Result | None:
    """Return a node's stored result, if it is valid and all its files exist."""
    try:
        result = Result.read(store, node.folder)
        node.read_facts(result)
    except DamagedError:
        return None
    if result.fingerprint != node.fingerprint:
        return None
    return result if all_present(store, result.files, store.listing(node.folder.path)) else None


def is_current(result: Result, node: AnyNode, known: Known) -> bool:
    """Tell whether a result is not stale: no node upstream, such as an SVD, has since come out with other bits."""
    return all(
        known.result(ancestor).edition == result.lineage.get(ancestor.fingerprint)
        for ancestor in inexact_ancestors(node)
        if ancestor in known
    )


def lineage_of(node: AnyNode, known: Known) -> dict[str, str]:
    """Return the editions that `is_current` compares. They come from the inputs, as earlier nodes may be deleted."""
    lineage: dict[str, str] = {}
    for source in node.inputs:
        lineage |= known.result(source).lineage
        if not source.exact:
            lineage[source.fingerprint] = known.result(source).edition
    return lineage


def _has_any_result(store: Store, stage: str) -> bool:
    """Tell whether a stage has a result of any fingerprint, as an intermediate one has not after `clean`."""
    paths = filter(NODE_FOLDER.fullmatch, (f"{stage}/{name}" for name in store.folders(stage)))
    return any(Result.find(store, NodeFolder(path)) for path in paths)


def _is_freed(store: Store, node: AnyNode, is_begun: bool) -> bool:
    """Tell whether an intermediate node was deleted by `clean` or replaced by another, rather than interrupted."""
    if not (node.intermediate and is_begun):
        return node.intermediate
    if result := Result.find(store, node.folder):
        if result.fingerprint == node.fingerprint:
            return False
        own = Result.find_own(store, node.folder, node.fingerprint)
        return own is None or all_present(store, own.files, store.listing(node.folder.path))
    if find_document(store, node.folder.plan):  # saves listing an unfinished node, which may be large
        return False
    return all(map(node.folder.is_data, store.listing(node.folder.path)))
