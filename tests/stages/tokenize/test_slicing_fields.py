"""What `slices` changes in the tokenize stage: only a field is read anew, and impossible slices are refused early."""

import pytest

from tallyvec.config.file import load_config
from tallyvec.errors import ConfigError
from tallyvec.stages.tokenize.stage import Tokenize


def test_slicing_a_finished_run_by_path_reuses_its_tokens(project):
    project.write("corpus/1990.txt", "a b\n")
    project.write("corpus/2000.jsonl", '{"text": "b c"}\n{"text": "c d"}')
    project.count()
    model = project.run({"slices.by": "path", "slices.pattern": r"\d+"}, until="slicecounts")
    assert project.computed.keys() == {"slices", "slicecounts"}
    assert {name: model.slice(name).documents for name in model.slices} == {"1990": 1, "2000": 2}


def test_only_the_field_changes_what_is_read(project):
    project.write("corpus/a.jsonl", '{"text": "a", "party": "b"}')

    def fingerprint(changes):
        return Tokenize(load_config(project.config(changes))).fingerprint

    by_party = fingerprint({"slices.by": "party"})
    assert by_party == fingerprint({"slices.by": "party", "slices.pattern": r"\d", "slices.edges": [0, 2]})
    assert len({by_party, fingerprint({"slices.by": "other"}), fingerprint({})}) == 3


def test_an_id_column_is_refused_before_the_rest_is_read(project):
    project.write("corpus/a.jsonl", "".join(f'{{"text": "a b", "id": {at}}}\n' for at in range(100_000)) + "broken")
    with pytest.raises(ConfigError, match="over the limit of 500 slices"):
        project.run({"slices.by": "id", "corpus.shard_size": "1GB"}, until="tokenize")


def test_impossible_slices_are_refused_unread(project):
    for at in range(501):
        project.write(f"corpus/{at % 2}/{at}.txt", "a b")

    def prepare(changes):
        return Tokenize(load_config(project.config(changes)))

    with pytest.raises(ConfigError, match="over the limit of 500 slices"):
        prepare({"slices.by": "path"})
    prepare({"slices.by": "path", "slices.pattern": r"/(\d)/"})
    with pytest.raises(ConfigError, match=r"500 more files have no records with fields.*slices\.by: path"):
        prepare({"slices.by": "party"})
    project.write("corpus/wiki_00", '<doc id="1" url="u" title="t">\nt\n\na b\n</doc>\n')
    prepare({"slices.by": "title"})
