"""`tallyvec preview` shows what a run would read, and gives its warnings and errors without writing anything."""

import bz2
import json
import random
import warnings

import pytest
from typer.testing import CliRunner

from commands import invoke
from tallyvec.api import previewing
from tallyvec.api.previewing import sample
from tallyvec.cli import app
from tallyvec.config.file import load_config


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
    monkeypatch.setattr(sample, "MOST_FILES", 3)
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 600)
    found = previewed(project)
    assert (found.files, found.kinds[0].files, found.sampled_files, found.sampled_tokens) == (9, 9, 3, 300)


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


def test_it_counts_the_documents_with_the_same_tokens(project):
    project.write("corpus/a.txt", "The cat sat.\n\nthe CAT, sat\n...\nsat the cat\n")
    project.write("corpus/b.txt", "the cat sat")
    found = previewed(project)
    assert (found.sampled_documents, found.duplicates, found.duplicate_tokens) == (4, 2, 6)
    assert "50.0% of the sample's 4 documents" in invoke("preview", project.config()).stdout


KOREAN = "이 영화는 정말 재미있었고 배우들의 연기도 좋았다."
FRENCH = "L’homme est dans la maison avec une amie qu'il aime, et le chien ne dort pas."


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        (KOREAN, "tokenizer: korean"),
        ("今日は天気がいいので、公園へ散歩に行きました。", "tokenizer: japanese"),
        ("今天天气很好，我们一起去公园散步。", "tokenizer: chinese"),
        (FRENCH, "language: fr"),
        ("L'uomo che vive nella casa dell'amico non è il padre di Anna.", "language: it"),
        ("L'home viu amb els seus fills i és molt feliç, però no d'hora.", "language: ca"),
        ("Bu kitap çok güzel ve bir çocuk için daha uygun.", "language: tr"),
        ("اين كتاب را از دوستم گرفتم كه در تهران است.", "language: fa"),
        ("I'd say that O'Brien's d'Artagnan isn't the man, per se, et cetera.", None),
        ("Wie geht's dir? Ich hab's gesehen, als du an der Tür warst.", None),
        ("El hombre que vive en la casa del amigo no le dijo nada.", None),
        ("ذهب الولد إلى المدرسة في الصباح مع صديقه.", None),
        ("今天 天气 很 好 我们 一起 去 公园", None),
        ("", None),
    ],
)
def test_init_suggests_what_the_language_calls_for(project, text, setting):
    corpus = project.write("a.txt", text)
    _, *suggested = invoke("init", project.folder / "new.yaml", "--corpus", corpus).stderr.splitlines()
    assert [f"Set tokenize.{setting}," in line for line in suggested] == ([True] if setting else [])


def test_init_tells_the_language_before_the_text_field_is_set(project):
    corpus = project.write("a.csv", f"id,review\n1,{KOREAN}\n")
    assert "tokenizer: korean" in invoke("init", project.folder / "new.yaml", "--corpus", corpus).stderr


def test_a_suggestion_ends_once_it_is_followed(project):
    project.write("corpus/a.txt", FRENCH)
    assert "language: fr" in invoke("preview", project.config()).stderr
    assert not previewed(project, {"tokenize.language": "fr"}).suggestions
    assert not previewed(project, {"tokenize.tokenizer": "whitespace"}).suggestions


@pytest.mark.parametrize(
    ("tokenizer", "package", "word", "before", "after", "dropped"),
    [
        ("korean", "kiwipiepy", "킬링타임", "정말 |그냥 |역시 |완전 ", " 영화를 봤다| 최고다|으로 좋다|이다", "ㅋㅋ"),
        ("japanese", "fugashi", "機械学習", "今日は|私も|彼が|また", "を学ぶ|が好きだ|の本|に夢中", "♪♪"),
        ("chinese", "rjieba", "区块链", "我们研究|他喜欢|这是|关于", "的问题|很重要|和银行|吗", "♪♪"),
    ],
    ids=["korean", "japanese", "chinese"],
)
def test_it_lists_what_a_tokenizer_splits_and_drops(project, tokenizer, package, word, before, after, dropped):
    pytest.importorskip(package)
    draw = random.Random(0)
    lines = [
        f"{n} {draw.choice(before.split('|'))}{word}{draw.choice(after.split('|'))} {dropped * n}" for n in range(12)
    ]
    others = [f"{n} {phrase}" for n in range(20) for phrase in f"{before}|{after}".split("|")]
    project.write("corpus/a.txt", "\n".join(lines + others))
    found = previewed(project, {"tokenize.tokenizer": tokenizer})
    counts = {each.text: each.count for each in found.split_strings}
    assert counts[word] == 12 and not counts.keys() & {"영화를", "的问题"}
    assert all("".join(each.tokens) == each.text for each in found.split_strings)
    assert found.dropped == [(dropped, 11)] and not found.suggestions
    shown = invoke("preview", project.config({"tokenize.tokenizer": tokenizer})).stdout
    assert f"{word} (12: " in shown and ("tokenize.pos" in shown) == (tokenizer == "korean")
    if tokenizer != "korean":  # which takes seconds to load
        found = previewed(project, {"tokenize.tokenizer": tokenizer, "tokenize.user_words": [word]})
        assert word not in [each.text for each in found.split_strings]
