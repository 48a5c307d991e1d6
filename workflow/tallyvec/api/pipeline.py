"""A config is turned into the graph of nodes that it asks for, and the store that they write to."""

from typing import Any

from tallyvec.config.keys import Config
from tallyvec.engine.graph import Graph
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.count.stage import Count
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.stages.vocab.stage import Vocab
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest


def open_output(config: Config) -> Store:
    """Return the store of a config's output. A folder that a run could not use is refused before any work begins."""
    store = Store(config.locate(config.output), config.storage_options)
    Manifest.read_or_start(store)
    return store


def build_graph(config: Config) -> Graph:
    """Return a config's graph. Only the stages that it has are imported, so that a run starts sooner."""
    if config.corpus.counts:
        from tallyvec.stages.imported import ImportedCells, ImportedWords

        ppmi = Ppmi(Reduce(ImportedCells(ImportedWords(config))), config.ppmi)
        return Graph(_vectors(Svd(ppmi, config.svd), config))
    tokenize = Tokenize(config)
    source: TokenSource[Any, Any] = tokenize
    if config.corpus.duplicates == "drop":
        from tallyvec.stages.duplicates.stage import Duplicates

        source = Duplicates(tokenize)
    if config.phrases:
        from tallyvec.stages.phrases.stage import Phrases

        source = Phrases(tokenize, config, source)
    vocab = Vocab(tokenize, config, source)
    reduce = Reduce(Count(vocab, config.count))
    ppmi = Ppmi(reduce, config.ppmi)
    vectors = _vectors(Svd(ppmi, config.svd), config)
    if not (config.slices or config.kept_fields):
        return Graph(vectors)
    from tallyvec.stages.context_vectors import ContextVectors
    from tallyvec.stages.contexts.stage import Contexts
    from tallyvec.stages.documents.stage import Documents

    contexts = Contexts(Documents(vocab.source, config.kept_fields), vocab, config.count)
    context_vectors = ContextVectors(vectors, config)
    if not config.slices:
        return Graph(vectors, contexts, context_vectors)
    from tallyvec.stages.slice_counts.stage import SliceCounts
    from tallyvec.stages.slice_ppmi import SlicePpmi
    from tallyvec.stages.slices.documents import SliceDocuments
    from tallyvec.stages.slices.stage import Slices
    from tallyvec.stages.usages import SliceUsages

    slices = Slices(vocab.source, config.slices)
    slice_ppmi = SlicePpmi(SliceCounts(slices, vocab, reduce, config.count), ppmi, config.ppmi)
    usages = SliceUsages(SliceDocuments(contexts, slices), context_vectors, config)
    return Graph(slices, vectors, slice_ppmi, usages)  # the slices run first, so that a mistake in them shows early


def _vectors(svd: Svd, config: Config) -> WordNode[Any, Any]:
    if not config.vectors.align_to:
        return Vectors(svd, config.vectors)
    from tallyvec.api.aligning import alignment_target
    from tallyvec.stages.vectors.alignment import AlignedVectors

    return AlignedVectors(svd, config, alignment_target(config, config.vectors.align_to))
