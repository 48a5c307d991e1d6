"""A run's later stages may have been computed from other files with the same text. These functions give its own."""

import contextlib
from collections.abc import Iterator

from tallyvec.errors import TallyvecError
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.schema.facts import InputFile
from tallyvec.schema.reading import Reading
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest, Run


@once_per_run
def reading_of(run: StoredRun) -> Reading | None:
    return Reading.of(run.store, run.record)


def input_files(run: StoredRun) -> list[InputFile]:
    """Return the corpus's files as the run found them."""
    reading = reading_of(run)
    return reading.files() if reading else run.vocab_files.inputs().files


def records_with_its_text(run: StoredRun, store: Store) -> Iterator[Run]:
    """Yield a run's record, and then those of the runs that made its freed text again, perhaps with other shards."""

    def text_of(record: Run) -> list[str]:
        return [record.stages[name].fingerprint for name in ("tokenize", "vocab") if name in record.stages]

    yield run.record
    if "vocab" in run.stages:
        with contextlib.suppress(TallyvecError):
            yield from (each for each in Manifest.read(store).all_runs() if text_of(each) == text_of(run.record))


@once_per_run
def new_document_files(run: StoredRun) -> dict[str, str]:
    """Map the files' names in the table of documents to the run's, if any differ."""
    reading = reading_of(run)
    return reading.new_names(run.result("documents")) if reading and "documents" in run.stages else {}
