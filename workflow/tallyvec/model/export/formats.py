"""Results are written in other tools' formats a block at a time. Those tools' own writers need the whole matrix."""

import contextlib
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
import orjson

from tallyvec.errors import ConfigError, import_extra
from tallyvec.kernels.arrays import Array, offsets
from tallyvec.model.arguments import choose
from tallyvec.model.collocations import queries
from tallyvec.model.collocations.measures import DEFAULT_MEASURE
from tallyvec.model.export.files import COMPRESSORS, creating_all, was_written_with_others, write_csv
from tallyvec.model.stored.arrays import INT32_CELLS, DenseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.vocabulary import Vocabulary
from tallyvec.store.documents import Json

# What each format can hold, with its default first.
FORMATS = {
    **dict.fromkeys(("word2vec", "word2vec-binary", "npy", "parquet", "projector"), ("vectors",)),
    **dict.fromkeys(("npz", "mtx", "glove"), ("counts", "ppmi")),
    "csv": ("vocabulary", "collocates"),
}
_PROJECTOR_FILES = ("tensors.tsv", "metadata.tsv", "projector_config.pbtxt")
_GLOVE_COUNT = re.compile(rb" \d+$", re.MULTILINE)
_PARQUET_GROUP_BYTES = 32_000_000
_CELLS_AT_ONCE = 100_000
_WORD_COUNTS_PER_LINE = 40  # so that a line stays within Matrix Market's 1,024 characters


class SparseBlocks(Protocol):
    """This is a sparse matrix that yields its rows in blocks, as `SparseView` does."""

    shape: tuple[int, int]

    @property
    def nnz(self) -> int: ...

    def blocks(self) -> Iterator[tuple[int, Any]]: ...


def export(
    run: StoredRun, path: str, format: str | None, what: str | None, overwrite: bool, options: Json
) -> list[str]:
    """Write the vectors, a matrix or a table, and return the files' names. `options` are those of `collocates`."""
    if format is None:
        suffix = stem_and_suffix(path)[1]
        format = suffix if suffix in ("npy", "npz", "mtx", "parquet", "csv") else "word2vec"
    format = "mtx" if format.lower().startswith("matrix") else choose("format", format, FORMATS)
    what = choose(f"what (for {format})", what or ("collocates" if options else FORMATS[format][0]), FORMATS[format])
    if "word" not in options if what == "collocates" else options:
        raise ConfigError("Collocates, and only they, need a word: for example --format csv --word car.")

    vocabulary, vectors = run.usable_vectors() if what == "vectors" else (run.vocabulary, None)
    names = [os.path.join(path, name) for name in _PROJECTOR_FILES] if format == "projector" else [path]
    if word_list := _word_list(vocabulary, format):
        names.append(word_list_name(word_list, path))
    with creating_all(names, overwrite) as files:
        if what == "collocates":
            header = ("word", options.get("measure", DEFAULT_MEASURE), "count", "expected")
            write_csv(files[0], header, queries.collocates(run, **options))
        elif what == "vocabulary":
            rows = ((index, vocabulary[index], int(count)) for index, count in enumerate(vocabulary.counts))
            write_csv(files[0], ("id", "word", "count"), rows)
        elif what == "vectors":
            _WRITERS[format](files if format == "projector" else files[0], vocabulary, vectors)
        else:
            _WRITERS[format](files[0], getattr(run, what), run.true_word_counts() if what == "counts" else None)
        if word_list:
            files[-1].write(word_list)
    return names


def to_gensim(run: StoredRun) -> Any:
    """Return the vectors as gensim's `KeyedVectors`, with each word's count."""
    gensim_models = import_extra("gensim.models", "gensim", "to_gensim")
    vocabulary, vectors = run.usable_vectors()
    keyed = gensim_models.KeyedVectors(vectors.shape[1])
    keyed.vectors = np.asarray(vectors)
    keyed.index_to_key = vocabulary.words()
    keyed.key_to_index = {word: index for index, word in enumerate(keyed.index_to_key)}
    keyed.expandos["count"] = vocabulary.counts.copy()
    keyed.next_index = len(vocabulary)
    return keyed


def stem_and_suffix(name: str) -> tuple[str, str]:
    """Split a name such as "v.NPY.gz" into "v" and "npy"."""
    stem, suffix = os.path.splitext(name)
    stem, suffix = os.path.splitext(stem) if suffix.lower() in COMPRESSORS else (stem, suffix)
    return stem, suffix[1:].lower()


def _word_list(vocabulary: Vocabulary, format: str) -> bytes | bytearray | None:
    """Return the rows' names, if the format has no place for them."""
    if format != "glove":
        return vocabulary.lines() if format in ("npy", "npz", "mtx") else None
    lines = bytearray()
    for index, count in enumerate(vocabulary.counts):
        lines += f"{vocabulary[index]} {count}\n".encode()
    return lines


def word_list_name(words: bytes | bytearray, path: str) -> str:
    """Return STEM.words.txt, unless another file of that stem needs a different list there."""
    name = f"{stem_and_suffix(path)[0]}.words.txt"
    existing, own = Path(os.path.expanduser(name)), Path(os.path.expanduser(path))
    with contextlib.suppress(OSError):  # writing there gives the better message
        if not existing.is_file() or (old := existing.read_bytes()) == words:
            return name
        for other in sorted(own.parent.iterdir()):
            stem, suffix = stem_and_suffix(other.name)
            is_namesake = stem == stem_and_suffix(own.name)[0] and other != own and other.is_file()
            if is_namesake and (suffix in ("npy", "npz", "mtx") or was_written_with_others(other)):
                if _GLOVE_COUNT.sub(b"", old) == _GLOVE_COUNT.sub(b"", words):  # either list names the rows of both
                    return f"{path}.words.txt"
                raise ConfigError(
                    f"{name} names the rows of {other.name}, and {path} has other rows. "
                    f"Give it a name that differs in more than the suffix, or delete {other.name}."
                )
    return name


def _decimals(values: Array, separator: bytes = b" ") -> bytes:
    """Return the shortest decimals that read back as the same numbers."""
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", separator)


def _write_word2vec(file: IO[bytes], vocabulary: Vocabulary, vectors: DenseView, encode: Any = _decimals) -> None:
    file.write(b"%d %d\n" % vectors.shape)
    for first, rows in vectors.blocks():
        words = vocabulary.words(first, first + len(rows))
        file.writelines(b"%b %b\n" % (word.encode(), encode(row)) for word, row in zip(words, rows, strict=True))


def _write_array(file: IO[bytes], shape: tuple[int, ...], dtype: str, blocks: Iterable[Array]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    for block in blocks:
        file.write(block.astype(dtype, copy=False).tobytes())


def _write_parquet(file: IO[bytes], vocabulary: Vocabulary, vectors: DenseView) -> None:
    pa, parquet = (import_extra(module, "parquet", "Export to Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    size, dims = vectors.shape
    schema = pa.schema({"word": pa.string(), "count": pa.int64(), "vector": pa.list_(pa.float32(), dims)})
    group_rows = max(1, _PARQUET_GROUP_BYTES // (vectors.dtype.itemsize * dims))
    with parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for start in range(0, size, group_rows):
            stop = start + group_rows
            rows = pa.FixedSizeListArray.from_arrays(vectors[start:stop].ravel(), dims)
            columns = [vocabulary.words(start, stop), vocabulary.counts[start:stop], rows]
            writer.write_table(pa.table(columns, schema=schema))


def _write_projector(files: list[IO[bytes]], vocabulary: Vocabulary, vectors: DenseView) -> None:
    tensors, metadata, config = files
    tensors.writelines(_decimals(row, b"\t") + b"\n" for row in vectors)
    metadata.write(vocabulary.lines())  # a single column has no header
    config.write(
        b'embeddings {\n  tensor_name: "tallyvec"\n  tensor_path: "tensors.tsv"\n  metadata_path: "metadata.tsv"\n}\n'
    )


def write_npz(file: IO[bytes], matrix: SparseBlocks, word_counts: Array | None = None) -> None:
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


def _cells(matrix: SparseBlocks) -> Iterator[Array]:
    """Yield batches of cells as GloVe stores them: a row, a column and a value, with ids from 1."""
    for first, block in matrix.blocks():
        rows = np.repeat(np.arange(block.shape[0]) + first + 1, np.diff(block.indptr))
        cells = np.rec.fromarrays([rows, block.indices + 1, block.data], dtype="<i4,<i4,<f8")
        yield from (cells[start : start + _CELLS_AT_ONCE] for start in range(0, len(cells), _CELLS_AT_ONCE))


def write_matrix_market(file: IO[bytes], matrix: SparseBlocks, word_counts: Array | None = None) -> None:
    file.write(b"%%MatrixMarket matrix coordinate real general\n")
    if word_counts is not None:
        for start in range(0, len(word_counts), _WORD_COUNTS_PER_LINE):
            file.write(b"%word_counts " + _decimals(word_counts[start : start + _WORD_COUNTS_PER_LINE]) + b"\n")
    file.write(b"%d %d %d\n" % (*matrix.shape, matrix.nnz))
    for cells in _cells(matrix):
        columns = (_decimals(cells[name].copy()).split() for name in ("f0", "f1", "f2"))
        file.write(b"\n".join(map(b" ".join, zip(*columns, strict=True))) + b"\n")


_WRITERS: dict[str, Any] = {
    "word2vec": _write_word2vec,
    "word2vec-binary": partial(_write_word2vec, encode=np.ndarray.tobytes),
    "npy": lambda file, _, vectors: _write_array(file, vectors.shape, "<f4", (rows for _, rows in vectors.blocks())),
    "parquet": _write_parquet,
    "projector": _write_projector,
    "npz": write_npz,
    "mtx": write_matrix_market,
    "glove": lambda file, matrix, _: file.writelines(cells.tobytes() for cells in _cells(matrix)),
}
