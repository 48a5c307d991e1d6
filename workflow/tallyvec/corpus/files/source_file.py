"""A corpus file is identified by its name, size and version."""

from collections.abc import Callable
from typing import Any

import msgspec

from tallyvec.config.keys import CorpusConfig
from tallyvec.errors import InputError

HASH_PREFIX = "sha256:"


class SourceFile(msgspec.Struct, frozen=True, gc=False):
    """A source file describes one file of the corpus as it was when it was listed.

    There may be millions, and a struct is several times as fast to make, hash and pickle as a dataclass.
    """

    name: str  # relative to the config, so that a moved project keeps its shards; holds no secret
    size: int
    version: str  # a modification time, an ETag or else a hash of the content; empty until that hash is computed
    location: str  # a local path, or the URL in the config that matched it
    path: str = ""  # within that URL's filesystem
    overrides: tuple[tuple[str, Any], ...] = ()  # the keys of `corpus` that its entry of `paths` sets, sorted

    def __repr__(self) -> str:
        return self.name

    @property
    def identity(self) -> list[Any]:
        identity = [self.name, self.size, self.version]
        return identity + [f"{key}={value}" for key, value in self.overrides] if self.overrides else identity

    def settings(self, common: CorpusConfig) -> CorpusConfig:
        return common.model_copy(update=dict(self.overrides)) if self.overrides else common

    @property
    def is_hashed(self) -> bool:
        return self.version.startswith(HASH_PREFIX)

    def differs_from(self, now: "SourceFile") -> bool:
        """Tell whether a later listing of this file shows a change."""
        if self.is_hashed and not now.is_hashed:
            return False  # the hash is checked as the file is read
        # A service may quote an ETag in one response and not in another.
        return self.size != now.size or (bool(now.version) and self.version.strip('"') != now.version.strip('"'))

    def changed(self) -> InputError:
        """Return the error to raise when the file has changed."""
        return InputError(f"{self.name} changed during the run. Run again once it is final: other files stay read.")


ReadHead = Callable[[SourceFile], bytes]  # returns a file's first bytes
