"""New texts, as the corpus's tokens and as vectors."""

from tallyvec.model.interface.similarity import Similarity


class Texts(Similarity):
    pass
