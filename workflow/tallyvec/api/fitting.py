"""`fit` runs the pipeline on texts, or a table, that a program holds.

The texts and their fields are written as a JSON Lines file into the output, where every worker can read them. That file
is named by a hash of its content, so the same texts find their finished work, and other texts never do.
"""

import contextlib
import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from tallyvec.api import pipeline
from tallyvec.api.running import run_config
from tallyvec.api.tables import GivenTable, as_json, as_table
from tallyvec.api.upkeep import remove_texts
from tallyvec.config.file import load_config
from tallyvec.config.keys import Config
from tallyvec.corpus.formats.context import BadRecordError
from tallyvec.corpus.formats.fields import find_field_step, listed
from tallyvec.errors import ConfigError, InputError
from tallyvec.model.arguments import PathArgument
from tallyvec.model.model import Model
from tallyvec.model.temporary import Draft, TemporaryFolder
from tallyvec.model.text.documents import Documents, GivenDocument, as_text, documents_in
from tallyvec.store.folder import Store
from tallyvec.store.layout import FIT_TEXTS_PREFIX
from tallyvec.store.lock import locked

Record = tuple[GivenDocument, dict[str, Any]]  # a text, and its row as it is written

_TABLE_KEYS = ("text_field", "fields", "where")
_CORPUS_KEYS = (*_TABLE_KEYS, "strip", "duplicates", "shard_size")  # the others are about files
_TOKENS_AS_THEY_ARE = {"tokenizer": "whitespace", "lowercase": False}
_MODIFIED = 10**9  # seconds since 1970: a file's time is part of its fingerprint, so it must always be the same
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_PASSTHROUGH_DATETIME


def fit(
    texts: Documents,
    output: PathArgument | None = None,
    *,
    until: str | None = None,
    client: Any = None,
    progress: bool = True,
    **sections: Any,
) -> Model:
    """Make a model of texts, or of a table, in Python. They are streamed to disk, and counted as a file's would be.

    Parameters
    ----------
    texts : iterable of str or of lists of str, or a table
        Each item is a document: a list, a pandas Series, an array, a generator or a Hugging Face column. None and NaN
        are skipped. Tokens are neither split nor lower-cased, unless `tokenize` says so, and white space
        within one becomes "_". In a pandas, Polars or Arrow table, or a Hugging Face dataset, each row is a document,
        whose text is in the column `corpus.text_field`. Only the columns that the settings name are read.
    output : str or path-like, optional
        The run folder or its URL, where the same texts find their finished work again. By default a temporary
        folder, which lasts as long as the model or an array taken from it. `Model.save` keeps that.
    until : str, optional
        The last stage to run, as for `run`.
    client : dask.distributed.Client, optional
        A cluster to run on. Its workers must reach `output`.
    progress : bool
        Whether to show the progress on stderr.
    **sections
        The config's other keys, such as `svd={"dims": 100}`, `preset`, `phrases` or `name`.
        docs/reference/config.md lists them. Of `corpus`, only `strip`, `duplicates` and `shard_size` apply, and for
        a table `text_field`, `fields` and `where`. `slices` needs a table.

    Returns
    -------
    Model

    Raises
    ------
    ConfigError
        If a setting is wrong, or names a column that the table lacks. No text has been read by then.
    InputError
        If `texts` is a single string, or an item is not a document.

    Examples
    --------
    >>> texts = ["The cat drinks milk.", "The dog drinks water.", None, "The dog chases the cat."]
    >>> model = tallyvec.fit(texts, vocab={"min_count": 1}, svd={"dims": 2}, progress=False)
    >>> model.words[:4]
    ['the', 'cat', 'dog', 'drinks']

    >>> import pandas as pd
    >>> table = pd.DataFrame({"text": texts, "year": [1990, 1990, 2000, 2010]})
    >>> settings = {"vocab": {"min_count": 1}, "svd": {"dims": 2}, "progress": False}
    >>> [(row.record, row.year) for row in tallyvec.fit(table, corpus={"fields": ["year"]}, **settings).documents()]
    [(1, 1990), (2, 1990), (4, 2010)]
    """
    table = as_table(texts)
    with contextlib.ExitStack() as on_failure:
        if output is None:
            output = on_failure.enter_context(TemporaryFolder()).path
        settings = sections | {"output": output}
        config = _check_settings(settings, until, has_columns=table is not None)
        records = _text_records(documents_in(texts)) if table is None else _table_records(table, config)
        store = pipeline.open_output(config)
        with contextlib.ExitStack() as stack:
            with _local_draft(store) as draft:
                name, longest, are_tokens = _write_texts(records, draft)
                lock = stack.enter_context(locked(store, config.compute.lease))
                remove_texts(store)  # only the lock's holder has texts here, so these were left by a killed run
                stack.callback(remove_texts, store, lock)
                store.move_in(draft, name)
            final = _config_for(f"{store.url.rstrip('/')}/{name}", longest, are_tokens, settings, config)
            with _naming_rows(name):
                model, _ = run_config(final, until, client, progress, lock=lock)
        on_failure.pop_all()
    return model


def _check_settings(settings: Mapping[str, Any], until: str | None, has_columns: bool) -> Config:
    """Check the settings on an empty corpus. Building the graph also tries the tokenizer and the named files."""
    corpus = settings.get("corpus") or {}
    if not isinstance(corpus, Mapping):
        raise ConfigError("corpus: must be a mapping, such as {'strip': 'html'}. The texts are the first argument.")
    if unused := [f"corpus.{key}" for key in corpus if key not in _CORPUS_KEYS]:
        raise ConfigError(
            f"{', '.join(unused)}: fit reads no files, and of corpus takes only {', '.join(_CORPUS_KEYS)}. "
            "Remove it, or use tallyvec.run."
        )
    about_columns = [f"corpus.{key}" for key in _TABLE_KEYS if corpus.get(key)]
    about_columns += ["slices"] * (settings.get("slices") is not None)
    if about_columns and not has_columns:
        raise ConfigError(
            f"{', '.join(about_columns)}: the texts given to fit have no fields. Give it the whole table, such as a "
            "DataFrame, and name the column of the texts in corpus.text_field."
        )
    with TemporaryFolder() as folder:
        empty = Path(folder.path, "texts.jsonl")
        empty.touch()
        config = load_config({**settings, "corpus": {**corpus, "paths": empty}})
        pipeline.build_graph(config).until(until)
    return config


def _text_records(documents: Iterable[GivenDocument]) -> Iterator[Record]:
    return ((document, {"text": as_text(document) or ""}) for document in documents)


def _table_records(table: GivenTable, config: Config) -> Iterator[Record]:
    """Return the rows with the columns that a config names. A missing column is refused at once."""
    text, inner = _find_column(table, config.corpus.text_field, "corpus.text_field")
    if config.slices and config.slices.field is None:
        raise ConfigError("slices.by: a table has no file names. Name a column, and rename one that is called 'path'.")
    keys = dict.fromkeys(config.corpus.where, "corpus.where") | config.field_keys
    # Sorted, so that the order of the columns and of the settings does not change the file.
    names = [text, *sorted({_find_column(table, name, key)[0] for name, key in keys.items()} - {text})]
    rows = (dict(zip(names, values, strict=True)) for values in table.rows(names))
    if inner is not None:  # the reader finds the texts within each cell
        return ((None, row) for row in rows)
    originals, copies = itertools.tee(rows)
    documents = documents_in((row[text] for row in copies), f"The column {text!r}")
    pairs = zip(documents, originals, strict=True)
    return ((document, row | {text: as_text(document) or ""}) for document, row in pairs)


def _find_column(table: GivenTable, field: str, key: str) -> tuple[str, str | None]:
    """Return the column that a field's dotted name starts with, and the rest of that name."""
    try:
        found = find_field_step(table.names, field, key)
    except BadRecordError as ambiguous:
        raise ConfigError("{}: in the table, {}. {}.".format(key, *ambiguous.args)) from None
    if found is None:
        raise ConfigError(f"{key}: the table has no column {field!r}. Name one of its columns ({listed(table.names)}).")
    return found


def _config_for(path: str, longest: int, are_tokens: bool, settings: Mapping[str, Any], checked: Config) -> Config:
    """Return the config that reads the written texts at `path`, whose longest record has `longest` bytes."""
    reading = {
        "paths": path,
        "format": "jsonl",
        "encoding": "utf-8",
        "max_record_size": max(checked.corpus.max_record_size, longest),
    }
    changes = {"corpus": {**(settings.get("corpus") or {}), **reading}}
    if are_tokens:
        changes["tokenize"] = {**_TOKENS_AS_THEY_ARE, **(settings.get("tokenize") or {})}
    config = load_config({**settings, **changes})
    return config.based_at(checked.base)  # the texts' generator may have changed the working directory


@contextlib.contextmanager
def _naming_rows(name: str) -> Iterator[None]:
    """Make an error about a line of the written file speak of the user's row, since that file is deleted."""
    try:
        yield
    except InputError as error:
        _, is_about_a_line, rest = str(error).partition(f"{name}, line ")
        if not is_about_a_line:
            raise
        raise InputError(f"texts, row {rest.replace(', or set corpus.on_bad_record: skip', '')}") from None


@contextlib.contextmanager
def _local_draft(store: Store) -> Iterator[Path]:
    """Yield a local path for the texts, to use until their hash is known."""
    if not store.is_local:
        with TemporaryFolder() as folder:
            yield Path(folder.path, "texts.jsonl")
        return
    with _writing_in(store.url):
        os.makedirs(store.url, exist_ok=True)
    draft = Draft(store.url)
    try:
        yield draft.path
    finally:
        draft.remove()


def _write_texts(records: Iterable[Record], path: Path) -> tuple[str, int, bool]:
    """Write the records, and return the file's final name, its longest record's size, and whether they hold tokens.

    A missing text gets a record too, so that a document's record number is its position in what the user gave.
    """
    content_hash = hashlib.sha256()
    longest = 0
    are_tokens = has_text = False
    with _writing_in(path.parent):
        file = path.open("wb")
    try:
        for document, row in records:  # an OSError from the user's generator is not the disk's, and passes as it is
            are_tokens = are_tokens or isinstance(document, list)  # all are of one kind
            has_text = has_text or _has_text(row)
            record = _json_line(row)
            content_hash.update(record)
            longest = max(longest, len(record))
            try:
                file.write(record)
            except OSError as error:
                raise Store(str(path.parent)).failure("write", path.name, error) from None
    finally:
        with _writing_in(path.parent):
            file.close()
    if not has_text:
        raise InputError("texts holds no text: it is empty, or all missing or blank. A generator can be read once.")
    os.utime(path, (_MODIFIED, _MODIFIED))
    return f"{FIT_TEXTS_PREFIX}{content_hash.hexdigest()[:32]}.jsonl", longest, are_tokens


def _has_text(row: Mapping[str, Any]) -> bool:
    text = next(iter(row.values()))
    return bool(text.strip()) if isinstance(text, str) else text is not None


def _json_line(row: Mapping[str, Any]) -> bytes:
    # orjson writes infinity as null, and refuses half of a surrogate pair and an integer of over 64 bits.
    try:
        if not any(isinstance(value, float) and math.isinf(value) for value in row.values()):
            return orjson.dumps(row, as_json, _JSON_OPTIONS)
    except orjson.JSONEncodeError:
        pass
    cells = (f"{json.dumps(name)}:{_json_cell(name, value)}" for name, value in row.items())
    return f"{{{','.join(cells)}}}\n".encode()


def _json_cell(column: str, value: Any) -> str:
    try:
        return json.dumps(value, default=as_json)
    except (TypeError, ValueError):
        raise InputError(
            f"The column {column!r} holds a value of type {type(value).__name__}, which is not text, a number, a date "
            "or a list of those. Convert it, as with astype(str)."
        ) from None


@contextlib.contextmanager
def _writing_in(folder: PathArgument) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Store(os.fspath(folder)).failure("write", f"{FIT_TEXTS_PREFIX}*", error) from None
