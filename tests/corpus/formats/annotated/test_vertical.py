"""A vertical file gives its sentences, with the attributes of the structures around them."""

import gzip

import pytest

from reading import context, read, read_cut, records
from tallyvec import InputError
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.formats.annotated.vertical import VERTICAL
from tallyvec.corpus.formats.context import Notes, Skips
from tallyvec.corpus.reading.inspecting import layout_of
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import ShardSizes, cut_into_shards
from tallyvec.kernels.characters import WHOLE_TOKEN

CORPUS = """<corpus name='mills'>
<text id="t1" year=2020 title="Salt &amp; rye > wheat">
<s id="s1">
The\tDT\tthe
<ne type="person">
millers\tNNS\tmiller
</ne>
<g/>
grind\tVB\t<unknown>
</s>
</text>
<text id="t2">
<s>
<\tSYM\t<
&amp;\tCC\t&amp;
</s>
</text>
</corpus>
"""


@pytest.mark.parametrize("name", ["a.vrt", "a.txt", "a.xml"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_columns(name, end):
    content = CORPUS.replace("\n", end)
    assert read(name, content) == ["The millers grind", "< &"]
    assert read(name, content, text_field=3) == ["the miller grind", "< &"]


def test_fields_are_those_of_the_nearest_structure_or_of_a_named_one():
    assert records("a.vrt", CORPUS, ("id", "text.id", "year", "title", "name")) == [
        ("The millers grind", 4, "s1", "t1", "2020", "Salt & rye > wheat", "mills"),
        ("< &", 14, "t2", "t2", None, None, "mills"),
    ]


def test_tokens_stay_whole():
    assert read("a.vrt", "New York\tNP\nU.S.\tNP\n") == [f"{WHOLE_TOKEN}New_York {WHOLE_TOKEN}U.S."]


def test_without_sentences_a_blank_line_or_a_structure_ends_a_document():
    assert read("a.vrt", "<post>\n<ne>\na\n</ne>\nb\n\nc\n</post>\n<post>\nd") == ["a b", "c", "d"]


def test_it_is_told_from_wikiextractor_and_from_a_transcript():
    assert read("a", '<doc id="1" url="u" title="T">\n<s>\na\nb\n</s>\n<s>\nc\n</s>\n</doc>\n') == ["a b", "c"]
    assert read("a.xml", "<text>\n" + "A:\twe grind it\n" * 3 + "</text>") == [" ".join(["A: we grind it"] * 3)]


def test_named_columns_are_known_to_every_shard():
    content = b"<!-- #vrt positional-attributes: ref word lemma/ -->\n" + b"<sentence>\n1\tran\trun\n</sentence>\n" * 3
    assert read_cut(VERTICAL, content) == (["ran"] * 3, 0)
    assert read_cut(VERTICAL, content, text_field="lemma") == (["run"] * 3, 0)
    with pytest.raises(InputError, match=r"no column named 'pos'.*'ref', 'word', 'lemma'"):
        list(VERTICAL.read([content], context(text_field="pos")))
    with pytest.raises(InputError, match="line 11: the columns named here differ"):
        read("a.vrt", content + content.replace(b"ref word", b"word ref"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [(b"b", "names column 2, but this line has 1"), (b"b\t\xff", "not valid UTF-8"), (b"b\t" + b"c" * 2000, "is over")],
    ids=["column", "bytes", "size"],
)
def test_a_bad_line_spoils_only_its_sentence(line, cause):
    content = b"<s>\na\ta\n%b\n%b\n</s>\n<s>\nz\tz\n</s>\n" % (line, line)
    settings = {"text_field": 2, "max_record_size": 1500}
    with pytest.raises(InputError, match=f"a.vrt, line 3: .*{cause}"):
        read("a.vrt", content, **settings)
    skips = Skips()
    assert (read("a.vrt", content, skips=skips, **settings), skips.count) == (["z"], 1)
    assert read_cut(VERTICAL, content, **settings) == (["z"], 1)


@pytest.mark.parametrize(
    ("fields", "is_cut"), [(("s.n",), True), (("s.n", "text.id"), True), (("day",), False), (("sitting.day",), False)]
)
def test_a_file_is_cut_only_where_its_fields_stay_right(project, fields, is_cut):
    texts = (f'<text id="{n}">\n<s n="1">\na\n</s>\n<s n="2">\nb\n</s>\n</text>\n' for n in range(40))
    content = f'<sitting day="1">\n{"".join(texts)}</sitting>\n'
    project.write("corpus/a.vrt", content)
    reader = ShardReader.of(config := load_config(project.config({"corpus.fields": list(fields)})), "words")
    shards = cut_into_shards(list_corpus(config).files, ShardSizes(300, 300), lambda file: layout_of(file, reader, 0))
    parts = [
        [each for block in reader.read(shard, Notes()) for each in zip(*block.labels, strict=True)] for shard in shards
    ]
    assert [each for part in parts for each in part] == [each[2:] for each in records("a.vrt", content, fields)]
    assert (sum(map(bool, parts)) > 1) == is_cut


def test_a_taggers_output_named_as_text_is_refused_with_the_settings_that_read_it():
    content = "1\tThe\tDT\n2\tmiller\tNN\n3\tgrinds\tVBZ\n\n" * 5
    with pytest.raises(InputError, match=r"corpus\.format: vertical and corpus\.text_field: 2"):
        read("a.txt.gz", gzip.compress(content.encode()))
    assert read("a.txt", content, format="vertical", text_field=2) == ["The miller grinds"] * 5


@pytest.mark.parametrize("name", ["a.vrt", "a.xml"])
def test_indentation(name):
    tokens = "".join(f"    {word}\tNN\n" for word in ("salt", "rye", "wheat"))
    content = f'<?xml version="1.0"?>\n<text>\n  <s n="1">\n{tokens}  </s>\n  <s n="2">\n{tokens}  </s>\n</text>\n'
    assert records(name, content, ("n",)) == [("salt rye wheat", 4, "1"), ("salt rye wheat", 9, "2")]
    with pytest.raises(InputError, match="line 3: this tag is indented with tabs"):
        read(name, content.replace("  ", "\t"), format="vertical")
