"""Reading a config from YAML and `--set`, and the messages for mistakes in it."""

import pytest

from helpers import ROOT
from tallyvec import ConfigError
from tallyvec.config.file import load_config

BASE = "corpus:\n  paths: a.txt\noutput: out\n"


@pytest.fixture
def load(project):
    return lambda text, *overrides: load_config(project.write("c.yaml", text), overrides)


def test_set_wins_over_the_file_and_the_file_over_the_preset(load):
    config = load(
        BASE + "preset: levy2015\ncount:\n  window: 3\nsvd:\n  dims: 7\nppmi:\n", "svd.dims=9", "count.window=[1, 2]"
    )
    assert (config.svd.dims, config.count.window, config.count.weighting) == (9, (1, 2), "linear")
    assert (config.ppmi.smoothing, config.vectors.power) == (0.75, 0.5)
    assert load(BASE, "ppmi.downsample=null").ppmi.downsample is None
    assert load(BASE, "corpus.dataset=ptb").tokenize.line_end_token == "<eos>"


def test_a_section_with_no_keys_has_its_defaults(load):
    assert load(BASE + "vocab:\nsvd:\nphrases:\n") == load(BASE)


def test_values_that_yaml_would_retype(load):
    config = load(
        "corpus: {paths: [2024, 1:30], text_field: no, shard_size: 1.5 MiB}\noutput: 2024-01-02\n"
        "vocab: {stopwords: [no, on, null, 007, 1.10, ~], max_size: 1e5, min_count: 010}\n"
        "ppmi: {downsample: 1e-5}\ntokenize: {lowercase: No}\ncompute: {memory: 2 GiB}\n"
        "storage_options: {anon: true, key: 0123456, config_kwargs: {read_timeout: 5}}\n"
    )
    assert (config.corpus.paths, config.corpus.text_field, config.output) == (["2024", "1:30"], "no", "2024-01-02")
    assert config.vocab.stopwords == ["007", "1.10", "no", "null", "on", "~"]
    assert (config.vocab.max_size, config.vocab.min_count, config.ppmi.downsample) == (100_000, 10, 1e-5)
    assert (config.compute.memory, config.corpus.shard_size, config.tokenize.lowercase) == (2**31, 1_572_864, False)
    assert config.storage_options == {"anon": True, "key": "0123456", "config_kwargs": {"read_timeout": 5}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, project, monkeypatch, encoding):
    monkeypatch.setenv("HOME", "/home/reader")
    config = load("corpus:\r\n  paths: [data\\new\\글.txt, ~/b.txt]\r\noutput: out\r\n".encode(encoding))
    assert list(map(config.locate, config.corpus.paths)) == [f"{project.folder}/data/new/글.txt", "/home/reader/b.txt"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "svd: {dim: 3}", "unknown key svd.dim. Did you mean svd.dims"),
        (BASE + "svd: {n_iter: 5}", r"unknown key svd.n_iter. The keys of svd are dims, seed, tolerance\."),
        (BASE + "svd.dims: 3", "must be written nested"),
        (BASE + "svd: 3", "svd is a section"),
        (BASE + "output: b", "output is given twice, on lines 3 and 4"),
        (BASE + "count: {window: 1001}", "count.window: must be less than or equal to 1000"),
        (BASE + "count: {window: [0, 0]}", "count.window: must be at least 1"),
        (BASE + "count: {weighting: square}", "'flat', 'harmonic' or 'linear' .got 'square'"),
        (BASE + "svd: {dims: 1.5}", "svd.dims: must be a valid integer"),
        (BASE + "ppmi: {shift: nan}", "ppmi.shift"),
        (BASE + "compute: {memory: lots}", "compute.memory: must be a size"),
        (BASE + "tokenize: {line_end_token: a b}", "one short token"),
        (BASE + "tokenize: {pos: NN}", "needs tokenizer: korean"),
        (BASE + "a: &a {b: *a}", "nested too deeply"),
        (BASE + "svd:\n\tdims: 3", "line 5: not valid YAML"),
        ('corpus: {paths: "data\\new.txt"}\noutput: o', "single quotes"),
        ('corpus: {paths: "C:\\Users"}\noutput: o', "single quotes"),
        ("corpus: {paths: 'C:\\Users'}\noutput: o", "Windows drive"),
        ("corpus: {paths: a, encoding: klingon}\noutput: o", "corpus.encoding"),
        ("corpus: {paths: a, dataset: ptb}\noutput: o", "either corpus.paths"),
        ("corpus: {paths: [a, {path: b, encodng: cp949}]}", "entry 2: unknown key encodng. Did you mean encoding"),
        ("corpus: {paths: [{path: b, zzz: 1}]}", "It takes path, format, text_field"),
        ("corpus: {paths: [{path: b, document: file}]}", "Set corpus.document instead"),
        ("corpus: {paths: [{encoding: cp949}]}", "entry 1 needs a path"),
        ("corpus: {paths: [{path: b, encoding: klingon}]}", "entry 1: encoding: must be auto or .*klingon"),
        ("corpus: {paths: [{path: b, strip: [tags]}]}", "entry 1: strip: must be 'html' or 'urls'"),
        ("corpus: {paths: [a, '']}", "corpus.paths: must not be empty"),
        ("corpus: {paths: [[a]]}", "a list holds plain values"),
        ("corpus:\n  paths: a\n  exclude:\n  - !keep.txt\n", "corpus.exclude: .*single quotes"),
        ("corpus: a", "such as `paths:`"),
        (BASE + "vocab: {stopwords: [a: b]}", "a list holds plain values"),
        (BASE + "tokenize: {lowercase: greek}", "must be true, false or turkish .got 'greek'"),
        (BASE + "tokenize: {normalize: nfd}", "'nfc' or 'nfkc'"),
        ("corpus: {paths: a}", "output is required"),
        ("just text", "key: value"),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_remedy(load, text, message):
    with pytest.raises(ConfigError, match=rf"c\.yaml.*{message}"):
        load(text)


@pytest.mark.parametrize(
    "line", ["storage_options: hunter2", "storage_options: {secret: hunter2", "storage_option: {secret: hunter2}"]
)
def test_a_mistake_never_quotes_a_secret(load, line):
    with pytest.raises(ConfigError) as error:
        load(BASE + line)
    assert "hunter2" not in str(error.value)


def test_an_entry_holds_only_the_settings_that_it_gives(load):
    entry = "{path: 'ftp://me:hunter2@host/b', text_field: 2, header: no, delimiter: auto, strip: HTML}"
    config = load(f"corpus: {{paths: [a, {entry}], exclude: 'ftp://me:hunter2@host/c'}}\noutput: o")
    given = {"delimiter": None, "header": False, "strip": ["html"], "text_field": "2"}
    assert config.corpus.paths[0] == "a"
    assert dict(config.corpus.paths[1].overrides) == given | {"strip": ("html",)}
    assert config.public()["corpus"]["paths"] == ["a", {"path": "ftp://host/b", **given}]
    assert "hunter2" not in str(config.public())


def test_the_public_settings_hold_no_urls_secret(load):
    url = "'https://me:hunter2@host/a?key=hunter2'"
    text = f"corpus: {{paths: {url}}}\nvocab: {{stopwords: {url}}}\nphrases: {url}\ncompute: {{scheduler: {url}}}\n"
    assert "hunter2" not in str(load(f"{text}output: {url}").public())
    assert "hunter2" not in str(load(f"corpus: {{counts: {url}, words: {url}}}\noutput: o").public())


def test_set_replaces_entries(load):
    text = "corpus:\n  paths: {path: a, encoding: cp949}\noutput: o"
    for value in ("{path: b, quotes: false}", "[{path: b, quotes: false}]"):
        assert load(text, f"corpus.paths={value}").public()["corpus"]["paths"] == [{"path": "b", "quotes": False}]
    assert load(text, "corpus.dataset=sample").corpus.paths == []
    assert load(text, "corpus.exclude=*.md").corpus.exclude == ["*.md"]
    assert load(text, "tokenize.lowercase=Turkish").tokenize.lowercase == "turkish"


def test_the_root_config_is_the_template():
    assert (ROOT / "config.yaml").read_text() == (ROOT / "workflow/tallyvec/cli/template.yaml").read_text()
