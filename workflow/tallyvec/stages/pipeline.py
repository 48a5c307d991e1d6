"""The one place where a config becomes a graph."""

from typing import Any

from tallyvec.config import Config
from tallyvec.engine.graph import Graph
from tallyvec.stages.count import Count
from tallyvec.stages.imported import ImportedCells, ImportedWords
from tallyvec.stages.phrases.stage import Phrases
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.roles import CountSource
from tallyvec.stages.slices.counts import counting_nodes
from tallyvec.stages.slices.stage import Slices
from tallyvec.stages.slices.usages import usage_nodes
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.stages.vocab import Vocab


def build_graph(config: Config) -> Graph:
    if config.corpus.counts:
        return Graph(_vectors(ImportedCells(ImportedWords(config)), config))
    tokenize = Tokenize(config)
    phrases = Phrases(tokenize, config) if config.phrases else None
    vocab = Vocab(tokenize, config, source=phrases)
    vectors = _vectors(Count(vocab, config.count), config)
    if not config.slices:
        return Graph(vectors)
    slices = Slices(vocab.source, config.slices)  # first, so that a mistake in them shows early
    return Graph(slices, vectors, *counting_nodes(slices, vocab, config), *usage_nodes(slices, vocab, vectors, config))


def _vectors(counts: CountSource[Any], config: Config) -> Vectors:
    ppmi = Ppmi(Reduce(counts), config.ppmi)
    return Vectors(Svd(ppmi, config.svd), config.vectors)
