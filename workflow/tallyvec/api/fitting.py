"""`fit` runs the pipeline on texts that a program holds.

The texts are written as a JSON Lines file into the output, where every worker can read them. That file is named by a
hash of its content, so the same texts find their finished work, and other texts never do.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from tallyvec.api import pipeline
from tallyvec.api.running import run_config
from tallyvec.api.upkeep import remove_texts
from tallyvec.config.file import load_config
from tallyvec.config.keys import Config
from tallyvec.errors import ConfigError, InputError
from tallyvec.model.arguments import PathArgument
from tallyvec.model.model import Model
from tallyvec.model.temporary import Draft, TemporaryFolder
from tallyvec.model.text.documents import Document, Documents, as_text, documents_in
from tallyvec.store.folder import Store
from tallyvec.store.layout import FIT_TEXTS_PREFIX
from tallyvec.store.lock import locked

_CORPUS_KEYS = ("strip", "shard_size")  # the others are about files
_TOKENS_AS_THEY_ARE = {"tokenizer": "whitespace", "lowercase": False}
_MODIFIED = 10**9  # seconds since 1970: a file's time is part of its fingerprint, so it must always be the same
_SURROGATES = re.compile("[\ud800-\udfff]")


def fit(
    texts: Documents,
    output: PathArgument | None = None,
    *,
    until: str | None = None,
    client: Any = None,
    progress: bool = True,
    **sections: Any,
) -> Model:
    """Make a model of texts in Python. They are streamed to disk, and counted as a file's would be.

    Parameters
    ----------
    texts : iterable of str, or of lists of str
        Each item is a document: a list, a pandas Series, an array, a generator or a Hugging Face column. None and NaN
        are skipped. Tokens are neither split nor lower-cased, unless `tokenize` says so, and white space
        within one becomes "_".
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
        docs/reference/config.md lists them. Of `corpus`, only `strip` and `shard_size` apply. For `slices`, save the
        texts with their fields to a file, and use `run`.

    Returns
    -------
    Model

    Raises
    ------
    ConfigError
        If a setting is wrong. No text has been read by then.
    InputError
        If `texts` is a single string or a whole table, or an item is not a document.

    Examples
    --------
    >>> texts = ["The cat drinks milk.", "The dog drinks water.", None, "The dog chases the cat."]
    >>> model = tallyvec.fit(texts, vocab={"min_count": 1}, svd={"dims": 2}, progress=False)
    >>> model.words[:4]
    ['the', 'cat', 'dog', 'drinks']
    """
    documents = documents_in(texts)
    with contextlib.ExitStack() as on_failure:
        if output is None:
            output = on_failure.enter_context(TemporaryFolder()).path
        settings = sections | {"output": output}
        config = _check_settings(settings, until)
        store = pipeline.open_output(config)
        with contextlib.ExitStack() as stack:
            with _local_draft(store) as draft:
                name, longest, are_tokens = _write_texts(documents, draft)
                lock = stack.enter_context(locked(store, config.compute.lease))
                remove_texts(store)  # only the lock's holder has texts here, so these were left by a killed run
                stack.callback(remove_texts, store, lock)
                store.move_in(draft, name)
            final = _config_for(f"{store.url.rstrip('/')}/{name}", longest, are_tokens, settings, config)
            model, _ = run_config(final, until, client, progress, lock=lock)
        on_failure.pop_all()
    return model


def _check_settings(settings: Mapping[str, Any], until: str | None) -> Config:
    """Check the settings on an empty corpus. Building the graph also tries the tokenizer and the named files."""
    corpus = settings.get("corpus") or {}
    if not isinstance(corpus, Mapping):
        raise ConfigError("corpus: must be a mapping, such as {'strip': 'html'}. The texts are the first argument.")
    if unused := [f"corpus.{key}" for key in corpus if key not in _CORPUS_KEYS]:
        raise ConfigError(
            f"{', '.join(unused)}: fit reads no files, and of corpus takes only {' and '.join(_CORPUS_KEYS)}. "
            "Remove it, or use tallyvec.run."
        )
    if settings.get("slices") is not None:
        raise ConfigError(
            "slices: the texts given to fit have no fields or file names to slice by. Save them with their fields as "
            'Parquet or JSON Lines, as with frame.to_parquet("texts.parquet"), and give that file to tallyvec.run.'
        )
    with TemporaryFolder() as folder:
        empty = Path(folder.path, "texts.jsonl")
        empty.touch()
        config = load_config({**settings, "corpus": {**corpus, "paths": empty}})
        pipeline.build_graph(config).until(until)
    return config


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


def _write_texts(documents: Iterable[Document], path: Path) -> tuple[str, int, bool]:
    """Write the documents, and return the file's final name, its longest record's size, and whether they are tokens."""
    content_hash = hashlib.sha256()
    longest = 0
    are_tokens = has_text = False
    with _writing_in(path.parent):
        file = path.open("wb")
    try:
        for document in documents:  # an OSError from the user's generator is not the disk's, and passes as it is
            if (text := as_text(document)) is None:
                continue
            are_tokens = isinstance(document, list)  # all are of one kind
            has_text = has_text or bool(text.strip())
            record = _record(text)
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


def _record(text: str) -> bytes:
    try:
        return orjson.dumps({"text": text}, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # half of a surrogate pair, which in a file is read as a space too
        return orjson.dumps({"text": _SURROGATES.sub(" ", text)}, option=orjson.OPT_APPEND_NEWLINE)


@contextlib.contextmanager
def _writing_in(folder: PathArgument) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Store(os.fspath(folder)).failure("write", f"{FIT_TEXTS_PREFIX}*", error) from None
