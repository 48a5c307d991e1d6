"""A user's tokenizer is known by all that decides its tokens, and a run holds to one version of it."""

import contextlib
import functools
import importlib
import os
import subprocess
import sys
import types

import pytest

from helpers import Project, counted
from tallyvec import ConfigError, InputError, TallyvecWarning, UnknownWordError
from tallyvec.corpus.tokenizers.segmenters import Segmenter

IMPORTS = "import dataclasses, enum, functools, logging, re, threading\n"
CELLS = {  # each has a `1` to change
    "default": "def split(line, n=1): return [line[:n]]",
    "keyword": "def split(line, *, n=1): return [line[:n]]",
    "closure": "split = (lambda n: lambda line: [line[:n]])(1)",
    "partial": "split = functools.partial(str.split, maxsplit=1)",
    "global": "STOP = {'a', 'b', 'c', ('d', 1)}\ndef split(line): return [w for w in line.split() if w not in STOP]",
    "helper": "@functools.cache\ndef cut(w): return w[:1]\ndef split(line): return list(map(cut, line.split()))",
    "regex": "split = re.compile('.{1}').findall",
    "method": "@dataclasses.dataclass\nclass Cut:\n n: int\n def cut(self, s): return [s[:self.n]]\nsplit = Cut(1).cut",
    "object": "class Cut:\n def __call__(self, s): return [s[:self.n]]\n"
    "split = Cut()\nsplit.n = 1\nsplit.own = [split, threading.Lock(), logging.getLogger('cut'), object()]",
    "hidden": "class Cut:\n __getstate__ = lambda self: {}\n __call__ = lambda self, s: [s[:self.n]]\n"
    "split = Cut()\nsplit.n = 1",
    "subclass": "class Set(set): pass\nSTOP = Set('abc1')\nSTOP.own = STOP\nsplit = lambda s: [s] * (s in STOP)",
    "enum": "class Kind(enum.Enum):\n A = 1\n B = 5\nKINDS = set(Kind)\nsplit = lambda s: [s] * len(KINDS)",
    "base": "class Base:\n @property\n def n(self): return 1\n"
    "class Cut(Base):\n def __call__(self, s): return [s[:self.n]]\nsplit = Cut()",
}


@pytest.fixture
def notebook(monkeypatch):
    """Runs a cell in a `__main__` that has no file."""
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    return lambda cell: exec(IMPORTS + cell, vars(main))


@pytest.fixture(autouse=True)
def own_imports(project, monkeypatch, tmp_path_factory):
    without_projects = [path for path in sys.path if not path.startswith(str(tmp_path_factory.getbasetemp()))]
    monkeypatch.setattr(sys, "path", [*without_projects, str(project.folder)])
    yield
    for name in ("mine", "mine.tokens", "mine.rules", "sibling"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("module", ["mine", "mine.tokens"])
def test_one_projects_modules_do_not_stand_in_for_anothers(project, module):
    for length in (1, 2):
        each = Project(project.folder / f"project{length}")
        each.write("corpus/a.txt", "abc")
        each.write("sibling.py", f"N = {length}")
        each.write(f"{module.replace('.', '/')}.py", "from sibling import N\ndef split(line): return [line[:N]]")
        assert each.count({"tokenize.tokenizer": f"{module}:split"}).words == ["abc"[:length]]


def test_a_module_that_is_found_by_an_added_path_is_fingerprinted(project):
    project.write("corpus/a.txt", "abc")
    head = f"import sys\nsys.path.insert(0, {str(project.folder / 'lib')!r})\nimport sibling\n"
    project.write("mine.py", head + "def split(line): return [line[:sibling.N]]")
    for length in (1, 2):
        project.write("lib/sibling.py", f"N = {length}")
        assert project.count({"tokenize.tokenizer": "mine:split"}).words == ["abc"[:length]]


def test_a_module_may_load_a_model_of_the_users_own_class(project):
    project.write("corpus/a.txt", "abc")
    project.write("sibling.py", "class Cut:\n def __call__(self, line): return [line[:2]]")
    project.write("mine.py", "import pickle, sibling\nsplit = pickle.loads(b'csibling\\nCut\\n.')()")
    assert project.count({"tokenize.tokenizer": "mine:split"}).words == ["ab"]


def version():
    return Segmenter("__main__:split").pinned("").version()[0]


@pytest.mark.parametrize("kind", CELLS)
def test_a_notebooks_function_is_known_by_what_it_holds(notebook, kind):
    notebook(CELLS[kind])
    first = version()
    notebook(CELLS[kind].replace("1", "2"))
    assert version() != first
    notebook(f"unrelated = 3\n\n{CELLS[kind]}")
    assert version() == first


@pytest.mark.slow
def test_the_fingerprint_is_the_same_in_every_process():
    program = f"{IMPORTS}from tallyvec.corpus.tokenizers.segmenters import Segmenter\n"
    program += "".join(f"{cell}\nprint(Segmenter('__main__:split').pinned('').version())\n" for cell in CELLS.values())
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    assert len({subprocess.check_output([sys.executable, "-c", program], env=env) for env in environments}) == 1


@pytest.mark.parametrize("cell", ["import sibling\nsplit = lambda s: sibling.cut(s)", "def split(s):\n import sibling"])
def test_a_notebooks_function_is_known_by_the_modules_that_it_uses(project, notebook, cell):
    project.write("sibling.py", "N = 1\ndef cut(line): return [line[:N]]")
    notebook(cell)
    first = version()
    sys.modules["sibling"].N = 2
    assert version() != first


@pytest.mark.parametrize(
    "cell",
    [
        "class Tagger:\n __reduce_ex__ = None\n __call__ = staticmethod(str.split)\nsplit = Tagger()",
        "from collections import OrderedDict as D\nd = {}\nfor _ in range(20_000): d = D(a=d)\nsplit = d.get",
        "import rjieba\nsplit = rjieba.Jieba().cut",  # its class claims to be a built-in
        "import sqlite3\nwords = sqlite3.connect(':memory:')\nsplit = lambda s: words.close()",
    ],
)
def test_tokens_are_never_reused_where_state_cannot_be_read(notebook, cell):
    notebook(cell)
    with pytest.warns(TallyvecWarning, match="(Tagger|nested object|Jieba|Connection), whose settings cannot be read"):
        assert version() != version()


def test_a_cache_does_not_break_a_run(project, notebook):
    project.write("corpus/a.txt", "".join(f"a{n} b\n" for n in range(300)))
    notebook("seen = {}\nn = 0\ndef split(line):\n global n\n n += 1\n return seen.setdefault(line, line.split())")
    model = project.count({"tokenize.tokenizer": "__main__:split", "corpus.shard_size": 500})
    assert len(model.words) == 301


def test_a_redefinition_during_a_run_stops_it_and_stores_nothing(project, notebook):
    project.write("corpus/a.txt", "ab\n" * 300)
    project.settings |= {"tokenize.tokenizer": "__main__:split", "corpus.shard_size": 500}
    cell = "def cut(s): return [s]\ndef split(s):\n s == 'ab' and print()\n return cut(s)"
    notebook(cell)
    other_cell = types.SimpleNamespace(write=lambda _: notebook("cut = list"))  # runs when the function prints
    with contextlib.redirect_stdout(other_cell), pytest.raises(ConfigError, match="changed during the run"):
        project.count()
    notebook(cell)
    assert project.count().words == ["ab"]


@pytest.mark.parametrize(
    "statement", ["from .rules import N", "from mine import rules; N = rules.N", "from sibling import N"]
)
@pytest.mark.parametrize("indent", ["", "def split(line):\n "])
def test_an_edited_module_runs_its_new_code(project, statement, indent):
    project.write("corpus/a.txt", "abc")
    project.write("mine/__init__.py", "")
    ending = "\n return [line[:N]]" if indent else "\ndef split(line): return [line[:N]]"
    project.write("mine/tokens.py", indent + statement + ending)
    for size in (1, 2):
        project.write("mine/rules.py", f"N = {size}")
        project.write("sibling.py", f"N = {size}")
        assert project.count({"tokenize.tokenizer": "mine.tokens:split"}).words == ["abc"[:size]]
    project.count({"tokenize.tokenizer": "mine.tokens:split"})
    assert not project.computed


def test_a_module_that_the_user_imported_is_run_from_its_file(project):
    project.write("corpus/a.txt", "abc")
    project.settings["tokenize.tokenizer"] = "mine.tokens:split"
    project.write("mine/tokens.py", "N = 1\ndef split(line): return [line[:N]]")
    importlib.invalidate_caches()
    imported = importlib.import_module("mine.tokens")
    assert project.count().words == ["a"]
    imported.N = 2
    with pytest.warns(TallyvecWarning, match="is run as its files have it"):
        project.count()
    project.write("mine/tokens.py", "N = 1\ndef split(line): return [line[N:]]")
    assert project.count().words == ["bc"]


def test_a_users_function_normalises_queries_only_for_the_user_who_ran_it(project, monkeypatch):
    project.write("stems.py", "def split(line):\n    return [word.rstrip('s') for word in line.split()]")
    project.write("corpus/a.txt", "cars drive")
    project.count({"tokenize.tokenizer": "stems:split"})
    with pytest.warns(TallyvecWarning, match="answer is for 'car'"):
        assert project.open().collocates("Cars")[0].word == "drive"
    monkeypatch.setenv("TALLYVEC_CACHE", str(project.folder / "another-user"))
    with pytest.raises(UnknownWordError):
        project.open().collocates("Cars")


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("nowhere:f", ConfigError, "cannot load.*Install its module"),
        ("__main__:nowhere", ConfigError, "cannot load.*For other processes"),
        ("builtins:str", ConfigError, "list of strings"),
        ("builtins:int", InputError, "raised ValueError"),
    ],
)
def test_a_faulty_function_is_named(project, name, error, message):
    project.write("corpus/a.txt", "a b")
    with pytest.raises(error, match=message):
        project.count({"tokenize.tokenizer": name})


@pytest.mark.parametrize("scheduler", ["threads", pytest.param("processes", marks=pytest.mark.slow)])
def test_an_edit_during_a_run_has_no_effect_on_it(project, scheduler):
    project.write("corpus/a.txt", "abc\n" * 500)
    rules = project.write("sibling.py", "N = 1")
    edit = f"import pathlib\npathlib.Path({str(rules)!r}).write_text('N = 2')\n"
    project.write("mine.py", edit + "def split(line):\n from sibling import N\n return [line[:N]]")
    project.settings |= {"tokenize.tokenizer": "mine:split", "corpus.shard_size": 500, "compute.workers": 1}
    assert project.run({"compute.scheduler": scheduler}, until="vocab").words == ["a"]
    assert project.run({"compute.scheduler": "threads"}, until="vocab").words == ["ab"]


def test_the_counts_are_the_same_for_any_shards(project):
    pairs = "def split(line):\n    w = line.split()\n    return [' '.join(w[n:n + 2]) for n in range(0, len(w), 2)]"
    project.write("mine.py", pairs)
    project.write("corpus/a.txt", "A b c\n\nd e\n" * 30 + "a b c " * 10_000)
    project.settings |= {"tokenize.tokenizer": "mine:split", "corpus.document": "paragraph"}
    whole = project.count({"output": "whole", "corpus.shard_size": "1MB"})
    assert {"a_b", "c", "d_e"} <= set(whole.words)
    assert counted(project.count({"corpus.shard_size": "5KB"})) == counted(whole)


def test_a_star_import_leads_to_the_modules_of_a_package(project):
    project.write("corpus/a.txt", "abc")
    project.write("mine/__init__.py", "__all__ = ['rules']")
    project.write("mine/tokens.py", "from . import *\ndef split(line): return [line[:rules.N]]")
    for size in (1, 2):
        project.write("mine/rules.py", f"N = {size}")
        assert project.count({"tokenize.tokenizer": "mine.tokens:split"}).words == ["abc"[:size]]


def test_tokens_of_an_outdated_module_from_importlib_are_not_reused(project):
    project.write("mine.py", "import importlib\nN = importlib.import_module('sibling').N\nsplit = lambda s: [s[:N]]")
    project.write("sibling.py", "N = 1")
    pin = functools.partial(Segmenter("mine:split").pinned, str(project.folder))
    assert pin().version() == pin().version()
    project.write("sibling.py", "N = 2")  # this process keeps the module that it has imported
    assert pin().version() != pin().version()
