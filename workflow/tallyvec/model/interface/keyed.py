"""The names under which gensim's `KeyedVectors` has its queries."""

from tallyvec.model.interface.similarity import Similarity


class Keyed(Similarity):
    pass
