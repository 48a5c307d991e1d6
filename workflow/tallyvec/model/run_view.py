# type: ignore
"""Temporary: the features are moving to `StoredRun`."""

from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.text import StoredText
from tallyvec.model.stored.window import Window


def _contingency(run):
    from tallyvec.model.collocations.contingency import Contingency

    return Contingency(run.vocabulary, run.counts, *run.count_sums())


def _whole_contingency(run):
    from tallyvec.model.collocations.contingency import Contingency
    from tallyvec.model.collocations.unweighted_counts import WholeCounts

    counts = WholeCounts(run, run.vocabulary, run.counts)
    rows, columns = counts.sums()
    return Contingency(run.vocabulary, counts, rows, columns, float(rows.sum()), are_whole=True)


StoredRun.stored = property(lambda run: run)
StoredRun.origin = property(lambda run: (run.store, run.record))
StoredRun.contingency = property(_contingency)
StoredRun.whole_contingency = property(_whole_contingency)
StoredText.has_origins = True
DenseView.__call__ = lambda view: view
Window.of = lambda run: run.window


def RunView(run):
    return run
