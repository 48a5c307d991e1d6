"""A run's later stages may have been computed from other files with the same text. These functions give its own."""

from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.schema.facts import InputFile
from tallyvec.schema.reading import Reading


@once_per_run
def reading_of(run: StoredRun) -> Reading | None:
    return Reading.of(run.store, run.record)


def input_files(run: StoredRun) -> list[InputFile]:
    """Return the corpus's files as the run found them."""
    reading = reading_of(run)
    return reading.files() if reading else run.vocab_files.inputs().files


@once_per_run
def new_document_files(run: StoredRun) -> dict[str, str]:
    """Map the files' names in the table of documents to the run's, if any differ."""
    reading = reading_of(run)
    return reading.new_names(run.result("documents")) if reading and "documents" in run.stages else {}
