"""A run's results in other tools' formats, written a block at a time."""

import contextlib
import csv
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson

from tallyvec.errors import ConfigError, import_extra
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.model.arguments import choose
from tallyvec.model.collocations.measures import DEFAULT_MEASURE
from tallyvec.model.collocations.ranking import collocates_of
from tallyvec.model.export.compression import without_compression_suffix
from tallyvec.model.export.files import creating_together, was_written_with_others
from tallyvec.model.run_view import RunView
from tallyvec.model.stored.arrays import INT32_CELLS, DenseView, SparseView
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.store.documents import Json

Create = Callable[[str], IO[bytes]]

# What each format can hold, its default first.
_VECTORS = ("vectors",)
_MATRICES = ("counts", "ppmi")
_TABLES = ("vocabulary", "collocates")
FORMATS = {
    **dict.fromkeys(("word2vec", "word2vec-binary", "npy", "parquet", "projector"), _VECTORS),
    **dict.fromkeys(("npz", "mtx", "glove"), _MATRICES),
    "csv": _TABLES,
}
_FORMAT_OF_SUFFIX = {".npy": "npy", ".npz": "npz", ".mtx": "mtx", ".parquet": "parquet", ".csv": "csv"}
_WITH_A_WORD_LIST = ("npy", "npz", "mtx")  # a plain one: GloVe's also has counts
_GLOVE_COUNT = re.compile(rb" \d+$", re.MULTILINE)
_FORMULA_STARTS = tuple("=+-@\t\r＝＋－＠")
_PARQUET_GROUP_BYTES = 32_000_000
_CELLS_AT_ONCE = 100_000
_WORD_COUNTS_A_LINE = 40  # so that a line stays within Matrix Market's 1,024 characters


def export(
    view: RunView, path: str, format: str | None, what: str | None, overwrite: bool, collocates: Json
) -> list[str]:
    vocabulary = view.vocabulary
    format = _choose_format(format, _stem_and_suffix(path)[1])
    what = _choose_content(what, format, collocates)
    words = _word_list(view, format)
    word_list = _place_for(words, path) if words else ""
    with creating_together(overwrite) as outputs:
        create = outputs.create
        if what == "collocates":
            found = collocates_of(view, **collocates)
            measure = collocates.get("measure", DEFAULT_MEASURE)
            write_csv(create(path), ("word", measure, "count", "expected"), found)
        elif what == "vocabulary":
            rows = ((index, vocabulary[index], int(count)) for index, count in enumerate(vocabulary.counts))
            write_csv(create(path), ("id", "word", "count"), rows)
        elif what == "counts":
            _MATRIX_WRITERS[format](create(path), view.counts, view.stored.true_word_counts())
        elif what == "ppmi":
            _MATRIX_WRITERS[format](create(path), view.ppmi, None)
        elif format == "projector":
            _write_projector(create, path, *view.usable_vectors())
        else:
            _VECTOR_WRITERS[format](create(path), *view.usable_vectors())
        if words:
            create(word_list).write(words)
    return outputs.names


def _stem_and_suffix(path: str) -> tuple[str, str]:
    return os.path.splitext(without_compression_suffix(path))


def _word_list(view: RunView, format: str) -> bytes | None:
    """The names of the rows, for a format that has no place for them."""
    vocabulary = view.vocabulary
    if format == "glove":
        lines = io.BytesIO()
        lines.writelines(f"{vocabulary[index]} {count}\n".encode() for index, count in enumerate(vocabulary.counts))
        return lines.getvalue()
    if format == "npy":
        return view.usable_vectors()[0].lines()
    return vocabulary.lines() if format in _WITH_A_WORD_LIST else None


def _place_for(words: bytes, path: str) -> str:
    """Files of one stem share a word list, yet a slice's vectors have fewer rows than its matrices."""
    word_list = f"{_stem_and_suffix(path)[0]}.words.txt"
    listed = Path(os.path.expanduser(word_list))
    with contextlib.suppress(OSError):  # writing there gives the better message
        if listed.is_file() and (old := listed.read_bytes()) != words and (other := _namesake(path)):
            if _GLOVE_COUNT.sub(b"", old) == _GLOVE_COUNT.sub(b"", words):  # either list names the rows of both
                return f"{path}.words.txt"
            raise ConfigError(
                f"{word_list} names the rows of {other}, and {path} has other rows. "
                f"Give it a name that differs in more than the suffix, or delete {other}."
            )
    return word_list


def _namesake(path: str) -> str | None:
    """Another file of the same stem that needs a word list."""
    own = Path(os.path.expanduser(path))
    own_stem = _stem_and_suffix(own.name)[0]
    for file in sorted(own.parent.iterdir()):
        stem, suffix = _stem_and_suffix(file.name)
        if stem != own_stem or file == own or not file.is_file():
            continue
        if _FORMAT_OF_SUFFIX.get(suffix.lower()) in _WITH_A_WORD_LIST or was_written_with_others(str(file)):
            return file.name
    return None


def _choose_format(format: str | None, suffix: str) -> str:
    if format is None:
        return _FORMAT_OF_SUFFIX.get(suffix.lower(), "word2vec")
    if format.lower().startswith("matrix"):  # Matrix Market, however it is spelled
        return "mtx"
    return choose("format", format, FORMATS)


def _choose_content(what: str | None, format: str, collocates: Json) -> str:
    default = "collocates" if collocates else FORMATS[format][0]
    what = choose(f"what (for {format})", what or default, FORMATS[format])
    arguments_fit = "word" in collocates if what == "collocates" else not collocates
    if not arguments_fit:
        raise ConfigError("Collocates, and only they, need a word: for example --format csv --word car.")
    return what


def _named_blocks(vocabulary: Vocabulary, vectors: DenseView) -> Iterator[tuple[list[str], Array]]:
    for first, rows in vectors.blocks():
        yield vocabulary.words(first, first + len(rows)), rows


def _decimals(values: Array, separator: bytes) -> bytes:
    """The shortest decimals that read back to the same numbers."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", separator)


def _word2vec_writer(encode: Callable[[Array], bytes]) -> Callable[[IO[bytes], Vocabulary, DenseView], None]:
    def write(file: IO[bytes], vocabulary: Vocabulary, vectors: DenseView) -> None:
        file.write(b"%d %d\n" % vectors.shape)
        for words, rows in _named_blocks(vocabulary, vectors):
            file.writelines(b"%b %b\n" % (word.encode(), encode(row)) for word, row in zip(words, rows, strict=True))

    return write


def _write_array(file: IO[bytes], shape: tuple[int, ...], dtype: str, blocks: Iterable[Array]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    for block in blocks:
        file.write(block.astype(dtype, copy=False).tobytes())


def _write_npy(file: IO[bytes], _: Vocabulary, vectors: DenseView) -> None:
    _write_array(file, vectors.shape, "<f4", (rows for _, rows in vectors.blocks()))


def _write_parquet(file: IO[bytes], vocabulary: Vocabulary, vectors: DenseView) -> None:
    arrow = import_extra("pyarrow", "parquet", "Export to Parquet")
    parquet = import_extra("pyarrow.parquet", "parquet", "Export to Parquet")
    size, dims = vectors.shape
    schema = arrow.schema(
        {"word": arrow.string(), "count": arrow.int64(), "vector": arrow.list_(arrow.float32(), dims)}
    )
    group_rows = max(1, _PARQUET_GROUP_BYTES // (vectors.dtype.itemsize * dims))
    with parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for start in range(0, size, group_rows):
            stop = start + group_rows
            rows = arrow.FixedSizeListArray.from_arrays(vectors[start:stop].ravel(), dims)
            columns = [vocabulary.words(start, stop), vocabulary.counts[start:stop], rows]
            writer.write_table(arrow.table(columns, schema=schema))


def _write_projector(create: Create, folder: str, vocabulary: Vocabulary, vectors: DenseView) -> None:
    tensors = create(os.path.join(folder, "tensors.tsv"))
    metadata = create(os.path.join(folder, "metadata.tsv"))
    for _, rows in vectors.blocks():
        tensors.writelines(_decimals(row, b"\t") + b"\n" for row in rows)
    metadata.write(vocabulary.lines())  # one column, so no header
    create(os.path.join(folder, "projector_config.pbtxt")).write(
        b'embeddings {\n  tensor_name: "tallyvec"\n  tensor_path: "tensors.tsv"\n  metadata_path: "metadata.tsv"\n}\n'
    )


def _write_npz(file: IO[bytes], matrix: SparseView, word_counts: Array | None) -> None:
    index_type = "<i4" if matrix.nnz < INT32_CELLS else "<i8"
    indptr = offsets(np.concatenate([np.diff(rows.indptr) for _, rows in matrix.blocks()]))
    arrays: dict[str, tuple[Any, ...]] = {
        "format": ((), "|S3", [np.array("csr")]),
        "_is_array": ((), "|b1", [np.array(True)]),
        "shape": ((2,), "<i8", [np.array(matrix.shape)]),
        "indptr": (indptr.shape, index_type, [indptr]),
        "indices": ((matrix.nnz,), index_type, (rows.indices for _, rows in matrix.blocks())),
        "data": ((matrix.nnz,), "<f8", (rows.data for _, rows in matrix.blocks())),
    }
    if word_counts is not None:
        arrays["word_counts"] = (word_counts.shape, "<i8", [word_counts])
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, *array)


def _cells(matrix: SparseView) -> Iterator[Array]:
    """Cells as GloVe stores them: a row, a column and a value, with ids from 1."""
    for first, rows in matrix.blocks():
        cells = np.empty(rows.nnz, [("row", "<i4"), ("column", "<i4"), ("value", "<f8")])
        cells["row"] = np.repeat(np.arange(rows.shape[0]) + first + 1, np.diff(rows.indptr))
        cells["column"] = rows.indices + 1
        cells["value"] = rows.data
        yield from (cells[start : start + _CELLS_AT_ONCE] for start in range(0, len(cells), _CELLS_AT_ONCE))


def _write_matrix_market(file: IO[bytes], matrix: SparseView, word_counts: Array | None) -> None:
    file.write(b"%%MatrixMarket matrix coordinate real general\n")
    if word_counts is not None:
        for start in range(0, len(word_counts), _WORD_COUNTS_A_LINE):
            numbers = _decimals(word_counts[start : start + _WORD_COUNTS_A_LINE], b" ")
            file.write(b"%word_counts " + numbers + b"\n")
    file.write(b"%d %d %d\n" % (*matrix.shape, matrix.nnz))
    for cells in _cells(matrix):
        columns = (_decimals(cells[name].copy(), b" ").split() for name in ("row", "column", "value"))
        file.write(b"\n".join(map(b" ".join, zip(*columns, strict=True))) + b"\n")


def _write_glove(file: IO[bytes], matrix: SparseView, _word_counts: Array | None) -> None:
    """GloVe keeps the words' counts in its word list."""
    file.writelines(cells.tobytes() for cells in _cells(matrix))


def write_csv(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Excel needs the byte-order mark to read UTF-8."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_never_a_formula, row) for row in rows)
    text.detach()


def _never_a_formula(cell: Any) -> Any:
    """Excel needs an apostrophe to take =, +, - or @ for text."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


_VECTOR_WRITERS = {
    "word2vec": _word2vec_writer(lambda row: _decimals(row, b" ")),
    "word2vec-binary": _word2vec_writer(lambda row: row.tobytes()),
    "npy": _write_npy,
    "parquet": _write_parquet,
}
_MATRIX_WRITERS: dict[str, Callable[[IO[bytes], SparseView, Array | None], None]] = {
    "npz": _write_npz,
    "mtx": _write_matrix_market,
    "glove": _write_glove,
}
