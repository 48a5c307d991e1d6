"""The pipeline: the stages in order, each built on those before."""

from tallyvec.config import Config
from tallyvec.engine.stage import Stage
from tallyvec.stages.count import Count
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.svd import Svd
from tallyvec.stages.tokenize import Tokenize
from tallyvec.stages.vectors import Vectors
from tallyvec.stages.vocab import Vocab

PIPELINE = (Tokenize, Vocab, Count, Reduce, Ppmi, Svd, Vectors)


def build_stages(config: Config) -> dict[str, Stage]:
    stages: dict[str, Stage] = {}
    for kind in PIPELINE:
        stages[kind.name] = kind(config, stages)
    return stages
