"""A token's slice follows from its origin: the file that it is in, or a field of its record."""

from dataclasses import dataclass

import numpy as np

from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.kernels.arrays import Array
from tallyvec.stages.tokenize.origins import Origins

NO_SLICE = -1


def slicing_values(rule: SliceRule, origins: Origins) -> tuple[list[str], Array]:
    """Return the distinct values that the rule slices by, and each passage's index in them. The last value is blank."""
    if rule.settings.field:
        codes, labels = origins.labels_of(rule.settings.field)
        return [*labels, ""], np.where(codes < 0, len(labels), codes)
    return [*(source.name for source in origins.sources), ""], origins.source


@dataclass(frozen=True)
class Membership:
    """A membership finds tokens' slices. These are never stored, so they are the same for any shards."""

    rule: SliceRule
    names: tuple[str, ...]

    def of_passages(self, origins: Origins) -> Array:
        """Return each passage's index in `names`, or NO_SLICE."""
        values, places = slicing_values(self.rule, origins)
        exact = {name: number for number, name in enumerate(self.names)}
        alike = {self.rule.key_of(name): number for name, number in exact.items()}
        names = [self.rule.name_of(value) or "" for value in values]
        numbers = [exact.get(name, alike.get(self.rule.key_of(name), NO_SLICE)) for name in names]
        return np.array(numbers, np.int16)[places]

    def of_ids(self, origins: Origins) -> Array:
        """Return the slice of each of a part's ids. That of a document boundary means nothing."""
        return np.repeat(self.of_passages(origins), np.diff(origins.stops, prepend=0))
