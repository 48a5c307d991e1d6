"""`Model`: what `tallyvec.run` and `tallyvec.open` return. Its methods are in `interface/`."""

from tallyvec.model.interface.association import Association
from tallyvec.model.interface.change import Change
from tallyvec.model.interface.embedding import Embedding
from tallyvec.model.interface.keyed import Keyed
from tallyvec.model.interface.occurrences import Occurrences
from tallyvec.model.interface.sharing import Sharing
from tallyvec.model.interface.texts import Texts
from tallyvec.model.interface.whole import Whole


class Model(Keyed, Texts, Embedding, Sharing, Association, Change, Occurrences, Whole):
    """A finished run. Its arrays are read as they are needed, so it may be larger than memory.

    Get one from `tallyvec.run` or `tallyvec.open`. `len`, `in` and iteration are over its words.

    Examples
    --------
    This makes "runs/toy", which the other examples open.

    >>> from pathlib import Path
    >>> _ = Path("toy.txt").write_text('''the cat drinks milk
    ... the dog drinks water
    ... the cat chases the mouse
    ... the dog chases the cat
    ... the king rules the land
    ... the queen rules the land
    ... ''')
    >>> config = {
    ...     "corpus": {"paths": "toy.txt"},
    ...     "vocab": {"min_count": 1},
    ...     "count": {"window": 2, "weighting": "flat"},
    ...     "ppmi": {"downsample": None},
    ...     "svd": {"dims": 4},
    ...     "output": "runs/toy",
    ... }
    >>> model = tallyvec.run(config, progress=False)
    >>> len(model)
    12
    >>> "cat" in model
    True
    """
