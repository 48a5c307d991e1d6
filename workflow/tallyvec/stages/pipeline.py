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
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.tokenize.stage import Tokenize
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.stages.vocab import Vocab


def build_graph(config: Config) -> Graph:
    ppmi = Ppmi(Reduce(_counts(config)), config.ppmi)
    vectors = Vectors(Svd(ppmi, config.svd), config.vectors)
    return Graph(vectors)


def _counts(config: Config) -> CountSource[Any]:
    if config.corpus.counts:
        return ImportedCells(ImportedWords(config))
    tokenize = Tokenize(config)
    phrases = Phrases(tokenize, config) if config.phrases else None
    return Count(Vocab(tokenize, config, source=phrases), config.count)
