"""Writing tables as Parquet and Arrow in memory, and reading them back within a memory limit."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from reading import context
from tallyvec.corpus.containers.members import Stream
from tallyvec.corpus.formats.columnar.arrow import ARROW
from tallyvec.corpus.formats.columnar.parquet import PARQUET
from tallyvec.sizes import GB


def as_arrow(table, new=pa.ipc.new_stream, rows=2, **options):
    out = io.BytesIO()
    with new(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return out.getvalue()


def as_parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


ARROW_WRITERS = {
    "stream": as_arrow,
    "zstd stream": lambda table, **options: as_arrow(table, compression="zstd", **options),
    "file": lambda table, **options: as_arrow(table, pa.ipc.new_file, **options),
    "feather": lambda table, **options: as_arrow(table, pa.ipc.new_file, compression="lz4", **options),
}


def texts_within(content, memory=GB, form=None, **settings):
    """Return a file's texts, and check after each batch that pyarrow holds no more than `memory` bytes."""
    form = form or (PARQUET if content.startswith(b"PAR1") else ARROW)
    before = pa.total_allocated_bytes()
    texts = []
    for batch in form.read(Stream("a", io.BytesIO(content)), context(memory=memory, **settings)):
        assert pa.total_allocated_bytes() - before < memory
        texts += [text if isinstance(text, str) else text.decode() for text in batch.texts]
    return texts
