"""`tallyvec preview` shows what a run would read, and gives its warnings and errors without writing anything."""

import bz2
import json
import warnings
from unittest import mock

from typer.testing import CliRunner

from tallyvec.api import previewing
from tallyvec.cli import app
from tallyvec.config.file import load_config
from tallyvec.corpus.tokenizers.tokens import Tokenizer


def previewed(project, changes=None):
    return previewing.preview(load_config(project.config(changes)))


def test_it_shows_kinds_documents_and_what_was_left_out(project):
    project.write("corpus/a.jsonl.bz2", bz2.compress(b'{"text": "The miller, the wheat."}'))
    project.write("corpus/b.txt", "the baker\nbuys\n".encode("utf-16"))
    project.write("corpus/notes.log", "not this")
    found = previewed(project, {"corpus.exclude": "*.log"})
    kinds = {(kind.packing, kind.format, kind.encoding, kind.files) for kind in found.kinds}
    assert kinds == {("bzip2", "jsonl", "utf-8", 1), (None, "text", "utf-16-le", 1)}
    assert [each.name for each in found.left_out] == ["corpus/notes.log"]
    shown = {document.text: document.tokens for document in found.documents}
    assert shown == {"The miller, the wheat.": ["the", "miller", "the", "wheat"], "the baker": ["the", "baker"]}
    assert (found.commonest[0], found.sampled_tokens) == (("the", 3), 7)
    assert not (found.warnings or found.errors or project.output.exists())


def test_its_warnings_are_those_of_the_run(project):
    project.write("corpus/b.jsonl", '{"text": "İstanbul İzmir"}\nbroken\n')
    project.settings |= {"corpus.on_bad_record": "skip", "vocab.stopwords": ["a,b"], "corpus.exclude": "*.lgo"}
    found = previewed(project)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        project.count()
    assert sorted(found.warnings) == sorted(str(each.message) for each in caught)
    assert len(found.warnings) == 4


def test_it_reads_only_the_start_of_a_few_files(project, monkeypatch):
    for number in range(9):
        project.write(f"corpus/{number}.txt", "a " * 400_000)
    monkeypatch.setattr(previewing, "MOST_FILES", 3)
    monkeypatch.setattr(previewing, "SAMPLE_BYTES", 600)
    found = previewed(project)
    assert (found.files, found.kinds[0].files, found.sampled_files, found.sampled_tokens) == (9, 9, 3, 300)


def test_a_tokenizer_s_slow_start_leaves_no_file_unread(project):
    project.write("corpus/a.txt", "a")
    project.write("corpus/b.txt", "b")
    with (
        mock.patch.object(Tokenizer, "tokens", autospec=True, side_effect=Tokenizer.tokens) as tokens,
        mock.patch.object(previewing, "time", monotonic=lambda: 60.0 * tokens.called),
    ):
        assert previewed(project).sampled_files == 2


def test_the_command_shows_the_rest_beside_an_error(project):
    project.write("corpus/a.txt", "one \x1b[2J two")
    project.write("corpus/b.txt", "café crème".encode("cp1252"))
    shown = CliRunner().invoke(app, ["preview", str(project.config())])
    assert "one | 2j | two" in shown.stdout and "\x1b" not in shown.stdout
    assert shown.exit_code == 2 and "Error: corpus/b.txt, line 1" in shown.stderr
    config = project.config({"corpus.paths": ["corpus", {"path": "corpus/b.txt", "encoding": "cp1252"}]})
    kinds = json.loads(CliRunner().invoke(app, ["preview", str(config), "--json"]).stdout)["kinds"]
    assert sorted(kind["encoding"] for kind in kinds) == ["cp1252", "utf-8"]


def test_a_preview_shows_values_and_slices(project):
    records = [{"text": "", "year": 1}, {"text": "a", "year": 1850}, {"text": "b", "year": 2030}, {"text": "c"}]
    project.write("corpus/a.jsonl", "\n".join(map(json.dumps, records)))
    found = previewed(project, {"slices.by": "year", "slices.edges": [1800, 1900]})
    shown = [(document.text, document.value, document.slice) for document in found.documents]
    assert shown == [("a", "1850", "1800..1900"), ("b", "2030", None), ("c", None, None)]
    assert any("'2030' fall in no slice: 1 of the 3 records" in warning for warning in found.warnings)
    assert any("year has no value in 1 of the 3" in warning for warning in found.warnings)
    found = previewed(project, {"slices.by": "path", "slices.pattern": r"(\w+)\.jsonl"})
    assert (found.documents[0].value, found.documents[0].slice) == ("corpus/a.jsonl", "a")
