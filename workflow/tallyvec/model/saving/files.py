"""`SavedFiles` chooses the files of a saved model, or of the pickle of a temporary one.

Only the files that queries read are listed, so a new file of some stage is never shared by accident.
"""

import copy
from dataclasses import replace

from tallyvec.model.methods.checksum import sha256_to_keep
from tallyvec.model.saving.redaction import RedactedRun, file_name, path_endings
from tallyvec.model.stored.reading import new_document_files, reading_of
from tallyvec.model.stored.run import DOCUMENT_STAGES
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.schema.facts import VocabFacts, VocabInputs
from tallyvec.schema.reading import NAMES
from tallyvec.stages.documents.columns import read_sources, write_sources
from tallyvec.store.arrays.dense import ZarrArray, declare_group, save
from tallyvec.store.documents import digest, seal, to_json
from tallyvec.store.folder import FileSizes, Store
from tallyvec.store.layout import NodeFolder, is_partial, parent_of
from tallyvec.store.results import Result

_SAVED_OUTPUT = "(saved model)"  # in place of the config's `output`
_STAGES_WITHOUT_TEXT = ("ppmi", "svd", "vectors")  # their warnings are about numbers alone
_WARNINGS_LEFT_OUT = (
    "The run gave warnings about its input. A saved model leaves them out, as they may quote text and paths."
)


class SavedFiles:
    """A saved model consists of a record for the manifest, files that are copied, and files that are redacted."""

    def __init__(self, source: RedactedRun) -> None:
        self.store = source.store
        self.record = replace(copy.deepcopy(source.record), config=source.config() | {"output": _SAVED_OUTPUT})
        self.record.reading = None  # it lists the files
        self.copied: FileSizes = {}  # as they are in `store`
        self.rewritten: dict[str, bytes] = {}
        self._source = source

        for name in () if source.keeps_documents else self.record.stages.keys() & DOCUMENT_STAGES:
            self.record.stages[name].intermediate = True  # as if `clean` had freed it
        for name, entry in self.record.stages.items():
            if not entry.intermediate:
                self._add_stage(name)
        if "vocab" not in self.record.stages:
            self._add_corpus_figures()

    def _add_stage(self, name: str) -> None:
        result = self._source.result(name)
        folder = self.record.folder(name)
        present = dict(sorted(self.store.listing(folder.path).items()))
        if lost := set(filter(folder.is_data, result.files)) - present.keys():
            raise self.store.missing(min(lost))
        arrays = {key: size for key, size in present.items() if folder.is_data(key) and not is_partial(key)}
        rewritten: dict[str, bytes] = {}
        if name == "vocab":
            result, arrays, rewritten = self._vocabulary(result, arrays)
        elif name == "slices":
            result = self._with_redacted_slices(result)
        elif name == "documents":
            result, arrays, rewritten = self._documents(result, arrays)
        if result.warnings and name not in _STAGES_WITHOUT_TEXT:
            result = replace(result, warnings=(_WARNINGS_LEFT_OUT,))
        own = {key: size for key, size in arrays.items() if key in result.files}  # a user may have added others
        self.copied |= arrays
        self.rewritten |= rewritten
        self._add_result(replace(result, files=own | {key: len(content) for key, content in rewritten.items()}))

    def _add_corpus_figures(self) -> None:
        """Add the corpus's figures, which are all that can be shared of a run that ended before its vocabulary."""
        result = self._source.result(self._source.corpus_stage)
        self._add_result(replace(result, facts={"corpus": result.facts["corpus"]}, files={}, warnings=()))

    def _add_result(self, result: Result) -> None:
        key = NodeFolder(result.folder).result
        self.rewritten[key] = seal(key, to_json(result))

    def _vocabulary(self, result: Result, arrays: FileSizes) -> tuple[Result, FileSizes, dict[str, bytes]]:
        """Remove the rare tokens, the rare phrases and stop words, and the names of the corpus's files."""
        folder = NodeFolder(result.folder)
        facts = replace(result.facts_as(VocabFacts), seen=(), tokens_sha256=sha256_to_keep(self._source))
        if reading := reading_of(self._source):
            facts = replace(facts, corpus=reading.figures(facts.corpus))
            result = replace(result, warnings=(*reading.warnings, *result.warnings))
        left_out = [f"{folder.data}/seen/"]
        inputs = VocabInputs(files=[], stopwords=self._source.stopwords())
        rewritten = {folder.inputs: seal(folder.inputs, to_json(inputs))}
        if self._source.lacks_phrases:
            left_out.append(f"{folder.data}/phrases/")
            groups = {f"phrases/pass-{at}-0-of-1": phrases for at, phrases in enumerate(self._source.phrases)}
            facts = replace(facts, phrases=tuple((group,) for group in groups))
            rewritten |= _phrase_files(folder, groups)
        kept = {key: size for key, size in arrays.items() if not key.startswith(tuple(left_out))}
        return replace(result, facts=to_json(facts)), kept, rewritten

    def _with_redacted_slices(self, result: Result) -> Result:
        facts = result.facts | {"names": list(self._source.slices.names)}
        if facts == result.facts and self.record.config["slices"] == self._source.settings("slices"):
            return result
        return replace(self._not_reusable("slices", result), facts=facts)

    def _documents(self, result: Result, arrays: FileSizes) -> tuple[Result, FileSizes, dict[str, bytes]]:
        """Shorten the paths of the documents' files."""
        data = NodeFolder(result.folder).data
        parts = range(ZarrArray.open(self.store, f"{data}/numbering/files").shape[0])
        new_names = new_document_files(self._source)
        sources = [[each.renamed(new_names) for each in read_sources(self.store, data, part)] for part in parts]
        names = list({source.name for own in sources for source in own})
        ending = dict(zip(names, path_endings(names), strict=True))
        with TemporaryFolder() as temporary:
            store = Store(temporary.path)
            for part, own in enumerate(sources):
                shortened = [each._replace(file=file_name(each.file), name=ending[each.name]) for each in own]
                write_sources(store, data, part, shortened)
            rewritten = {key: store.read(key) for key in store.listing(result.folder)}
        replaced = set(map(parent_of, rewritten))
        kept = {key: size for key, size in arrays.items() if parent_of(key) not in replaced}
        facts = {key: value for key, value in result.facts.items() if key != NAMES}
        return replace(self._not_reusable("documents", result), facts=facts), kept, rewritten

    def _not_reusable(self, stage: str, result: Result) -> Result:
        """Change a stage's fingerprint. It no longer has the corpus's paths, so a run in the copy must not reuse it."""
        entry = self.record.stages[stage]
        entry.fingerprint = digest(entry.fingerprint, _SAVED_OUTPUT)
        entry.inputs = []
        return replace(result, fingerprint=entry.fingerprint)


def _phrase_files(folder: NodeFolder, groups: dict[str, list[str]]) -> dict[str, bytes]:
    from tallyvec.kernels.words import Words

    with TemporaryFolder() as temporary:
        store = Store(temporary.path)
        declare_group(store, f"{folder.data}/phrases")
        for group, phrases in groups.items():
            declare_group(store, f"{folder.data}/{group}")
            save(store, f"{folder.data}/{group}/words", Words.of(phrases).text)
        return {key: store.read(key) for key in store.listing(folder.path)}
