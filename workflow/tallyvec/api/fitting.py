"""Running the pipeline on texts that a program holds."""

import contextlib
from collections.abc import Mapping
from pathlib import Path as LocalPath
from typing import Any

from tallyvec.api import pipeline
from tallyvec.api.running import run_config
from tallyvec.api.spooling import Spool, spooled
from tallyvec.config.file import load_config
from tallyvec.config.keys import Config
from tallyvec.errors import ConfigError
from tallyvec.model.arguments import Path
from tallyvec.model.model import Model
from tallyvec.model.stored.temporary import TemporaryFolder
from tallyvec.model.text.documents import Documents, documents_in
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest

_CORPUS_KEYS = ("strip", "shard_size")  # the others are about files
_TOKENS_AS_THEY_ARE = {"tokenizer": "whitespace", "lowercase": False}


def fit(
    texts: Documents,
    output: Path | None = None,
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
        A document an item: a list, a pandas Series, an array, a generator or a Hugging Face column. None and NaN
        are no documents. Tokens are neither split nor lower-cased, unless `tokenize` says so, and white space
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
        The config's other keys, such as `svd={"dims": 100}`, `preset`, `phrases` or `name`. docs/config.md lists
        them. Of `corpus`, only `strip` and `shard_size` apply. `slices` needs a file, and so `run`.

    Returns
    -------
    Model

    Raises
    ------
    ConfigError
        If a setting is wrong. No text has been read by then.
    InputError
        If `texts` is a single string or a whole table, or an item is no document.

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
        config = _checked(settings, until)
        store = Store(config.locate(config.output), config.storage_options)
        Manifest.read_or_start(store)  # an output that cannot be used is refused before the texts are read
        with spooled(documents, store, config.compute.lease) as spool:
            model, _ = run_config(_config_for(spool, settings, config), until, client, progress, held=spool.hold)
        on_failure.pop_all()
    return model


def _checked(settings: Mapping[str, Any], until: str | None) -> Config:
    """The config for an empty file. Building its graph also tries the tokenizer and the files that it names."""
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
        empty = LocalPath(folder.path, "texts.jsonl")
        empty.touch()
        config = load_config({**settings, "corpus": {**corpus, "paths": empty}})
        pipeline.build_graph(config).until(until)
    return config


def _config_for(spool: Spool, settings: Mapping[str, Any], checked: Config) -> Config:
    reading = {
        "paths": spool.location,
        "format": "jsonl",
        "encoding": "utf-8",
        "max_record_size": max(checked.corpus.max_record_size, spool.longest_record),
    }
    changes = {"corpus": {**(settings.get("corpus") or {}), **reading}}
    if spool.has_token_lists:
        changes["tokenize"] = {**_TOKENS_AS_THEY_ARE, **(settings.get("tokenize") or {})}
    config = load_config({**settings, **changes})
    config._base = checked.base  # the texts' generator may have changed the working directory
    return config
