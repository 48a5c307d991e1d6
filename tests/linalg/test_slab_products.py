"""The products on which the SVD rests, against NumPy and SciPy."""

from unittest import mock

import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from tallyvec.kernels import slabs
from tallyvec.kernels.arrays import Band, zero_slab
from tallyvec.kernels.slabs import Product, Strips, add_product, add_transposed_product, inner_product


@given(
    st.integers(1, 200),
    st.integers(1, 90),
    st.integers(1, 90),
    st.integers(1, 90),
    st.sampled_from(["float32", "float64"]),
)
def test_slab_products_agree_with_numpy_and_strips_change_no_bit(rows, columns, strip, tile, dtype):
    draw = np.random.default_rng(rows)
    matrix = scipy.sparse.random_array((rows, columns), density=0.5, format="csr", dtype=np.float32, rng=draw)
    band, slab = Band(matrix.indptr.astype(np.int64), matrix.indices, matrix.data), draw.random((columns, 32), dtype)
    with mock.patch.multiple(slabs, STRIP_COLUMNS=strip, _CELLS_WORTH_A_STRIP=rows % 8, _CELLS_PER_SAMPLE=2):
        whole, cut = (Product(make(band, columns), dtype) for make in (Strips.whole, Strips.cut))
    whole.add(slab)
    for start in range(0, columns, tile):
        part = slab[start : start + tile]
        assert cut.needs(len(part)) == bool(matrix[:, start : start + tile].nnz)
        if cut.needs(len(part)):
            cut.add(part)
        else:
            cut.skip(len(part))
    assert np.array_equal(cut.result, whole.result)
    np.testing.assert_allclose(whole.result, matrix @ slab, rtol=1e-5)
    total = zero_slab(columns, dtype)
    add_transposed_product(total, band, whole.result)
    np.testing.assert_allclose(total, matrix.T @ whole.result, rtol=1e-5)
    gram = inner_product(whole.result, whole.result)
    np.testing.assert_allclose(gram, whole.result.T @ whole.result, rtol=1e-4)
    add_product(cut.result, whole.result, gram)
    np.testing.assert_allclose(cut.result, whole.result + whole.result @ gram, rtol=1e-4)
