"""`sweep` runs every combination of some settings, each as a named run in one output."""

import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tallyvec.api.running import run_config
from tallyvec.config.file import ConfigSource, load_config
from tallyvec.config.keys import Config
from tallyvec.engine.placement import OwnCluster
from tallyvec.engine.progress.display import make_progress
from tallyvec.errors import ConfigError, InputError, warn
from tallyvec.model.arguments import PathArgument
from tallyvec.model.evaluation.scores import read_set
from tallyvec.model.model import Model
from tallyvec.store.documents import Json
from tallyvec.urls import redact

MOST_COMBINATIONS = 1000
_CHANGE_NO_RESULT = ("name", "output", "compute", "storage_options", "corpus.storage_options", "corpus.shard_size")


def sweep(
    config: ConfigSource,
    grid: Mapping[str, Iterable[Any]],
    *,
    evaluate: PathArgument | Sequence[PathArgument] = (),
    client: Any = None,
    progress: bool = True,
) -> list[Json]:
    """Run every combination of some settings as a named run. What they share is computed once, and a sweep resumes.

    Parameters
    ----------
    config : str, path-like or mapping
        A YAML file, or its contents as a dict. The runs go into its output.
    grid : mapping
        For each key, such as "count.window", the values to try.
    evaluate : str, path-like or a sequence of them
        The sets to score each run on, as for `Model.evaluate`.
    client : dask.distributed.Client, optional
        A cluster to run on, in place of the config's `compute.scheduler` or `compute.cluster`.
    progress : bool
        Whether to show the progress on stderr.

    Returns
    -------
    list of dict
        For each combination: its "name", for `tallyvec.open`; its "settings"; and its "scores" by set, which are
        Spearman's correlation for pairs and 3CosMul's accuracy for analogies. One that failed has an "error" too.

    Examples
    --------
    >>> rows = tallyvec.sweep("toy.yaml", {"count.window": [1, 2], "vectors.power": [0]}, progress=False)
    >>> [row["name"] for row in rows]
    ['count.window=1,vectors.power=0', 'count.window=2,vectors.power=0']
    >>> tallyvec.open("runs/toy", name=rows[0]["name"]).config["count"]["window"]
    [1, 1]
    """
    return sweep_config(config, (), grid, evaluate, client, progress)


def sweep_config(
    source: ConfigSource,
    overrides: Sequence[str],
    grid: Mapping[str, Iterable[Any]],
    evaluate: PathArgument | Sequence[PathArgument],
    client: Any,
    shown: bool,
) -> list[Json]:
    # What can be checked without the data is checked before the first run.
    combinations = _combinations(source, overrides, {key: _values(key, values) for key, values in grid.items()})
    sets = [os.fspath(each) for each in ([evaluate] if isinstance(evaluate, str | os.PathLike) else evaluate)]
    for dataset in sets:
        read_set(dataset)

    configs = [config for config, _ in combinations]
    rows: dict[str | None, Json] = {
        config.name: {"name": config.name, "settings": settings, "scores": dict.fromkeys(map(redact, sets))}
        for config, settings in combinations
    }
    if len(rows) < len(configs):
        raise ConfigError("grid: two values give one name, as they differ only in a URL's query. Sweep them apart.")
    failures = []
    with OwnCluster() as cluster:
        # Runs on one corpus follow each other, since only the shards of the last corpus are sure to be reused.
        for number, config in enumerate(sorted(configs, key=lambda config: config.corpus.model_dump_json()), 1):
            make_progress(shown).say(f"Run {number} of {len(rows)}: {config.name}")
            row = rows[config.name]
            try:
                model, _ = run_config(config, None, client, shown, cluster)
            except (InputError, ConfigError) as error:  # such as a min_count that no word reaches; the other runs go on
                failures.append(error)
                row["error"] = str(error)
                continue
            row["scores"] = {redact(dataset): _score(model, dataset) for dataset in sets}
    if len(failures) == len(combinations):
        raise failures[0]
    for row in rows.values():
        if "error" in row:
            warn(f"The run {row['name']} failed: {row['error']}")
    return list(rows.values())


def _changes_results(key: str) -> bool:
    return not any(key == fixed or key.startswith(f"{fixed}.") for fixed in _CHANGE_NO_RESULT)


def _values(key: str, values: Iterable[Any]) -> list[str]:
    """Return a key's distinct values, as JSON."""
    if not _changes_results(key):
        raise ConfigError(f"grid: {key} changes no result. Set it in the config, or with --set.")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ConfigError(f"grid: {key} needs a list of values, as in {{'count.window': [2, 5]}}.")
    texts = [json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_plain) for value in values]
    if not texts:
        raise ConfigError(f"grid: {key} has no value. Give one or more.")
    return list(dict.fromkeys(texts))


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else os.fspath(value)


def _combinations(
    source: ConfigSource, overrides: Sequence[str], grid: dict[str, list[str]]
) -> list[tuple[Config, Json]]:
    """Return the named config and the settings of each combination."""
    if not grid:
        raise ConfigError("A sweep needs a grid, for example --grid count.window=2,5.")
    chosen = list(itertools.islice(itertools.product(*grid.values()), MOST_COMBINATIONS + 1))
    if len(chosen) > MOST_COMBINATIONS:
        raise ConfigError(f"grid: it has over {MOST_COMBINATIONS:,} combinations. Give fewer values.")
    combinations = []
    for values in chosen:
        texts = dict(zip(grid, values, strict=True))
        config = load_config(source, [*overrides, *(f"{key}={text}" for key, text in texts.items())])
        settings = {key: json.loads(redact(text)) for key, text in texts.items()}
        combinations.append((config.model_copy(update={"name": _name(config, overrides, settings)}), settings))
    return combinations


def _name(config: Config, overrides: Sequence[str], settings: Json) -> str:
    """Name a run by its settings and the overrides, so that sweeps with other overrides do not replace it."""
    fixed = [redact(override) for override in overrides if _changes_results(override.partition("=")[0].strip())]
    spelled = (
        f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in settings.items()
    )
    return ",".join(filter(None, [config.name, *fixed, *spelled]))


def _score(model: Model, dataset: str) -> float | None:
    result = model.evaluate(dataset)
    return result["spearman" if result["kind"] == "pairs" else "3cosmul"]
