"""A file of the corpus, and what tells one version of it from another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tallyvec.config.keys import CorpusConfig
from tallyvec.errors import InputError

HASHED = "sha256:"  # starts a version that is a hash of the content


@dataclass(frozen=True, slots=True)
class SourceFile:
    name: str  # as the config reaches it, so that a moved project keeps its shards; holds no secret
    size: int
    version: str  # its filesystem's stamp, or a hash; empty where there is no stamp and it has not been hashed
    location: str  # a local path, or the config's URL that it was found by
    path: str = ""  # within that URL's filesystem
    overrides: tuple[tuple[str, Any], ...] = ()  # the keys of `corpus` that its entry of `paths` sets, sorted

    def __repr__(self) -> str:
        return self.name

    @property
    def identity(self) -> list[Any]:
        return [self.name, self.size, self.version, *(f"{key}={value}" for key, value in self.overrides)]

    def settings(self, common: CorpusConfig) -> CorpusConfig:
        return common.model_copy(update=dict(self.overrides)) if self.overrides else common

    @property
    def is_hashed(self) -> bool:
        return self.version.startswith(HASHED)

    def differs_from(self, now: "SourceFile") -> bool:
        """Whether a later look at the file shows a change."""
        if self.is_hashed and not now.is_hashed:
            return False  # its bytes are checked as they are read
        if self.size != now.size:
            return True
        # A service may quote an ETag in one answer and not in another.
        return bool(now.version) and self.version.strip('"') != now.version.strip('"')

    def changed(self) -> InputError:
        return InputError(f"{self.name} changed during the run. Run again once it is final: other files stay read.")


HeadOf = Callable[[SourceFile], bytes]  # gives a file's first bytes
