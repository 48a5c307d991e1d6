"""Runs the readers that yield marked text on the batch interface, until they have moved to it."""

from collections.abc import Callable, Iterator
from typing import Any

from tallyvec.corpus.formats import format as old
from tallyvec.corpus.formats.annotated import conllu, subtitles
from tallyvec.corpus.formats.bad_records import Faults
from tallyvec.corpus.formats.batches import Batch, BinaryFormat, Format
from tallyvec.corpus.formats.columnar import arrow, parquet
from tallyvec.corpus.formats.context import ReadContext
from tallyvec.corpus.formats.web import html, wet
from tallyvec.corpus.formats.wiki import mediawiki, wikiextractor


def _batches(read: Callable[..., Iterator[bytes]], source: Any, context: ReadContext, *more: Any) -> Iterator[Batch]:
    skips = context.notes.skips if context.is_skipping else None
    field = context.fields[0] if context.fields else None
    faults = Faults(context.name, skips, context.lines_before, doubts=context.notes.warnings, label_field=field)
    for block in read(source, context.settings, faults, *more):
        texts = block.replace(b"\x1f", b"\n").split(b"\x1e")[:-1]
        yield Batch(texts, faults.numbers[:], [faults.labels[:]] if field else [])
        del faults.numbers[:], faults.labels[:]
    context.errors_at_end.extend(faults.if_last)


def _adapted(form: Any) -> Format:
    if not isinstance(form, old.Format):
        return form
    return Format(
        form.name,
        lambda blocks, context: _batches(form.read, blocks, context),
        form.suffixes,
        start=form.start,
        has_fields=form.name not in ("html", "subtitles"),
        slowness=form.slowness,
        is_raw=form.is_raw,
        boundary=form.edge,
        boundary_for=form.labelled_edge and (lambda fields: form.labelled_edge(fields[0])),
        preamble=form.preamble,
        record_mark=form.record_mark,
    )


def _row_groups(file: Any, context: ReadContext, groups: range | None) -> Iterator[Batch]:
    return _batches(parquet.read_parquet, file, context, context.memory, groups)


def _parquet(stream: Any, context: ReadContext) -> Iterator[Batch]:
    with stream.random_access() as file:
        yield from _row_groups(file, context, None)


def _arrow(stream: Any, context: ReadContext) -> Iterator[Batch]:
    return _batches(arrow.read_arrow, stream, context, context.memory)


def _is_parquet(head: bytes) -> bool:
    return head[:4] == b"PAR1" and head[4:5] != b"" and head[4] in (*range(9), 0x15)


CONLLU, SUBTITLES, HTML, WET, MEDIAWIKI, WIKIEXTRACTOR = map(
    _adapted, (conllu.CONLLU, subtitles.SUBTITLES, html.HTML, wet.WET, mediawiki.MEDIAWIKI, wikiextractor.WIKIEXTRACTOR)
)
PARQUET = getattr(parquet, "PARQUET", BinaryFormat("parquet", _parquet, ("parquet", "pq"), starts=_is_parquet))
ARROW = getattr(arrow, "ARROW", None) or BinaryFormat(
    "arrow", _arrow, ("arrow", "feather", "ipc"), starts=arrow.is_arrow
)
read_row_groups = getattr(parquet, "read_row_groups", _row_groups)
