"""The pipeline: the stages in order, each built on those before."""

from tallyvec.config import Config
from tallyvec.engine.stage import Stage
from tallyvec.errors import ConfigError
from tallyvec.stages.count import Count
from tallyvec.stages.ppmi import Ppmi
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.svd import Svd
from tallyvec.stages.tokenize import Tokenize
from tallyvec.stages.vectors import Vectors
from tallyvec.stages.vocab import Vocab
from tallyvec.store.records import STAGES


class Pipeline:
    def __init__(self, config: Config, until: str | None) -> None:
        if until is not None and until not in STAGES:
            raise ConfigError(f"until: {until!r} is not a stage. The stages are {', '.join(STAGES)}.")
        self.source = Tokenize(config, {})
        self.stages: list[Stage] = [self.source]
        for kind in (Vocab, Count, Reduce, Ppmi, Svd, Vectors):
            self.stages.append(kind(config, {stage.name: stage for stage in self.stages}))
        self.wanted = self.stages[: STAGES.index(until) + 1] if until else self.stages
