"""Text that is full of HTML is refused until the config says what to strip."""

import json

import pytest

from tallyvec import InputError, TallyvecWarning
from tallyvec.stages.tokenize import sampling

REVIEWS = ["A fine film.<br /><br />See it.", "Dull &amp; long.<BR><br/>Miss it."]


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_html_is_refused_until_strip_is_set(project, name):
    lines = [json.dumps({"text": text}) for text in REVIEWS] if name == "a.jsonl" else REVIEWS
    project.write(f"corpus/{name}", "\n".join(lines))
    for asked in ({"corpus.strip": []}, {"corpus.paths": [{"path": "corpus", "strip": []}]}):
        with pytest.raises(InputError, match=r"corpus\.strip: html"):  # the second time, from stored tokens
            project.count()
        with pytest.warns(TallyvecWarning, match="full of HTML"):
            assert {"br", "amp"} <= set(project.count(asked).words)
    assert not {"br", "amp"} & set(project.count({"corpus.strip": "html"}).words)


def test_a_preview_gives_the_error(project):
    project.write("corpus/a.txt", "\n".join(REVIEWS))
    done = project.cli("preview", project.config(), code=2)
    assert "corpus.strip: []" in " ".join((done.stdout + done.stderr).split())


def test_other_angle_brackets_and_a_stray_tag_are_counted(project):
    project.write("corpus/a.txt", "<s> if a < b and <unk> or <brand> at AT&T; x<b then </s>\n" * 300 + "<br> " * 3)
    assert {"unk", "b", "brand", "br"} <= set(project.count().words)


def test_a_large_corpus_is_refused_by_samples(project, monkeypatch):
    monkeypatch.setattr(sampling, "TEXT_A_SAMPLE", 1000)
    project.write("corpus/a.txt", "\n".join(REVIEWS * 100))
    with pytest.raises(InputError, match=r"corpus\.strip: html"):
        project.count({"tokenize.tokenizer": "words"})
    assert not project.stored("**/*.done.json")
