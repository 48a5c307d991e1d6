"""`Model.where` returns a `Group`. Pickles name `restore_group`, so it must not move."""

import operator
from typing import Any

from tallyvec.model.base import Queryable
from tallyvec.model.groups.stored import StoredGroup
from tallyvec.model.slice import Slice
from tallyvec.model.temporary import temporary_folder_at


class Group(Slice):
    """A group is the documents whose fields meet some conditions. It answers as a `Slice` of those documents would.

    It stands wherever a slice's name can. Its first query of counts, and its first of vectors, each pass over the
    stored windows. The results stay in the run folder for later queries and commands, until `tallyvec clean`.

    Attributes
    ----------
    name : str
        The conditions as a command takes them, such as "party=Whig|Federalist,year=1800..1850".
    documents, tokens : int
        Its size. Tokens outside the vocabulary count too.

    Examples
    --------
    >>> farm = sliced.where(party="farm")
    >>> farm
    <tallyvec group 'party=farm' of ...parties, 4 documents, 20 tokens>
    >>> farm.most_similar("cat") == sliced.slice("farm").most_similar("cat")
    True
    """

    _stored: StoredGroup

    def __reduce__(self) -> tuple[Any, ...]:
        if temporary_folder_at(self._stored.store.url):  # then the model is pickled without its documents
            return restore_group, (self._model, *self._stored.pack())
        return operator.methodcaller("where", self.name), (self._model,)


def restore_group(model: Queryable, *packed: Any) -> Group:
    return Group(model, StoredGroup.unpack(model._stored, *packed))
