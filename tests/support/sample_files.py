"""Writing small files in each format."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

WITH_SCHEMA = ["parquet", "arrow", "feather"]
NESTING = ["jsonl", "json", *WITH_SCHEMA]


def written(suffix, records, schema=None, rows=3):
    """Return a file of these records, in batches of `rows` rows."""
    if suffix == "jsonl":
        return "".join(json.dumps(record) + "\n" for record in records)
    if suffix == "json":
        return json.dumps(records, indent=1)
    table = records if isinstance(records, pa.Table) else pa.Table.from_pylist(records, schema)
    file = io.BytesIO()
    if suffix == "parquet":
        pq.write_table(table, file, row_group_size=2 * rows, data_page_size=40, write_batch_size=rows)
    else:
        with (pa.ipc.new_stream if suffix == "arrow" else pa.ipc.new_file)(file, table.schema) as writer:
            writer.write_table(table, max_chunksize=rows)
    return file.getvalue()


def page(title, namespace, number, text):
    revision = (
        f"<revision>\n<id>99</id><timestamp>200{number}-01-02T03:04:05Z</timestamp><text>{text}</text></revision>"
    )
    return f"<page>\n<title>{title}</title><ns>{namespace}</ns><id>{number}</id>\n{revision}\n</page>\n"


def warc(kind, text, headers=""):
    return f"WARC/1.0\r\nWARC-Type: {kind}\r\n{headers}Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n"


def word(number, form):
    return f"{number}\t{form}" + "\t_" * 8 + "\n"


def corpus_of_every_format(count):
    """Return files by name, and the unit, number and label of each of their words."""
    files = {}
    places = {}
    ids = [str(number % 3) for number in range(count)]
    for suffix in NESTING:
        records = [{"text": f"{suffix}{number}", "id": int(label)} for number, label in enumerate(ids)]
        files[f"a.{suffix}"] = written(suffix, records, rows=10)
        unit = {"jsonl": "line", "json": "record"}.get(suffix, "row")
        places |= {record["text"]: (unit, at + 1, ids[at]) for at, record in enumerate(records)}
    by_lines = {
        "csv": ("id,text\n", lambda text, label: f'{label}.0,"\n{text}"\n'),
        "xml": ('<mediawiki version="0.11">\n', lambda text, label: page("A", 0, label, text)),
        "doc": ("", lambda text, label: f'<doc id="{label}" url="u" title="t">\n{text}\n</doc>\n'),
        "wet": ("", lambda text, label: warc("conversion", text, f"ID: {label}\r\n")),
        "conllu": ("", lambda text, label: f"# id = {label}\n{word(1, text)}\n"),
    }
    for suffix, (content, record) in by_lines.items():
        for number, label in enumerate(ids):
            places[f"{suffix}{number}"] = ("line", content.count("\n") + 1, label)
            content += record(f"{suffix}{number}", label)
        files[f"a.{suffix}"] = content + ("</mediawiki>\n" if suffix == "xml" else "")
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}, places
