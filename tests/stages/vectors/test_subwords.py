"""`vectors.subword_method: mean`, against its definition."""

from unittest import mock

import numpy as np
import pytest

import oracle
from helpers import small_blocks, topic_corpus
from tallyvec import TallyvecWarning, UnknownWordError
from tallyvec.stages.vectors import ngram_matrix


def test_subwords_follow_their_definition(project):
    project.write("corpus/a.txt", topic_corpus().replace("t1", "자동차").replace("t2", "banana") + "<<<a> t3w\n")
    plain = np.asarray(project.run({"svd.dims": 40}).vectors, np.float64)
    with (
        small_blocks(20),
        mock.patch.multiple(ngram_matrix, LARGEST_BAND=30_000, _BATCH_TEXT=90),
    ):
        model = project.run({"svd.dims": 40, "vectors.subwords": 0.5})
    directions = [oracle.subword_direction(word, model.words, plain) for word in [*model.words, "자동차w99"]]
    np.testing.assert_allclose(model.vectors, oracle.unit(plain) + 0.5 * np.array(directions[:-1]), atol=1e-5)
    np.testing.assert_allclose(model["자동차w99"], 0.5 * directions[-1], atol=1e-5)
    with pytest.warns(TallyvecWarning, match="from its subwords"):
        assert model.most_similar("자동차w99")[0][0].startswith("자동차")
    with pytest.raises(UnknownWordError):
        model["qqqq"]
