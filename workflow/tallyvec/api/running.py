"""Running a config."""

from typing import Any

from tallyvec.api.history import close_record, open_record
from tallyvec.api.planning import check_disk, describe, outline
from tallyvec.config import Config
from tallyvec.config_file import ConfigSource, load_config
from tallyvec.corpus.files.access import changed_files
from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.engine.placement import placement
from tallyvec.engine.progress import make_progress
from tallyvec.engine.runner import Runner, StageReport, check_memory, survey
from tallyvec.engine.stage import Surroundings
from tallyvec.errors import TallyvecError, warn
from tallyvec.model.model import Model
from tallyvec.sizes import format_size
from tallyvec.stages.pipeline import Pipeline
from tallyvec.stages.tokenize import Tokenize
from tallyvec.store.folder import Store
from tallyvec.store.lock import holding
from tallyvec.store.manifest import Manifest


def run(config: ConfigSource, *, until: str | None = None, client: Any = None, progress: bool = True) -> Model:
    """Run a config, given as a YAML file or a dict, and return its model. Whatever is already computed is reused.

    `until` names the last stage to run, and `client` is a `dask.distributed.Client` to run on.
    """
    return run_config(load_config(config), until, client, progress)[0]


def run_config(config: Config, until: str | None, client: Any, shown: bool) -> tuple[Model, list[StageReport]]:
    store, progress = Store(config.locate(config.output), config.storage_options), make_progress(shown)
    Manifest.read_or_start(store)  # a newer format is refused before anything is written
    if config.corpus.dataset:  # its first use takes a while
        progress.say(f"dataset: {config.corpus.dataset}, kept in {cache_folder()}")
    pipeline = Pipeline(config, until)
    source = pipeline.source
    with placement(config, len(source.files), client, progress) as executor_for:
        results, due = survey(store, pipeline.wanted)
        if due:
            check_memory(due, results, executor_for)
            check_disk(store, outline(pipeline, store, results, due, executor_for))
            corpus = (
                f"{len(source.files):,} file{'s' * (len(source.files) > 1)}, about {format_size(source.text_bytes)}"
            )
            progress.say(f"{corpus} of text; {describe(executor_for(due[-1]))}")

        with holding(store, config.compute.lease) as hold:
            if due:
                executor_for(due[0]).check(
                    store, hold.token, source.files if source in due else [], config.corpus_options
                )
            manifest = Manifest.read_or_start(store)
            record = manifest.unfinished = open_record(pipeline)
            manifest.write(store)
            runner = Runner(pipeline.wanted, Surroundings(store, hold, executor_for(source), progress), executor_for)
            try:
                runner.run()
            finally:
                progress.close()
            close_record(record, manifest, store, pipeline, runner)
            hold.check()
            manifest.write(store)

    if source.tokenizer.segmenter:
        source.tokenizer.segmenter.remember(source.folder)
    if due:
        _check_unchanged(source)
    return Model(store, record), list(runner.reports.values())


def _check_unchanged(source: Tokenize) -> None:
    try:
        changed = changed_files(source.config, source.files)
    except TallyvecError as error:
        warn(f"The result is of the corpus as it was read, which cannot be listed now. {error}")
        return
    if changed:
        warn(f"{changed[0]} changed during the run. The result is of the corpus as it was: run again to update it.")
