"""Tokens are reused only while the data files and the library state behind a user's tokenizer stay the same."""

import contextlib
import importlib
import pickle
import sqlite3
import sys
import types

import pytest

from tallyvec import ConfigError
from tallyvec.corpus.tokenizers.custom import loading
from tallyvec.corpus.tokenizers.segmenters import Segmenter

# As with a native library, Python never sees this one open the file.
LIBRARY = """
import os, subprocess
__version__ = "1"

def load(path):
    return subprocess.check_output(["cat", os.path.join(path, "stop.txt") if os.path.isdir(path) else path], text=True)

class Splitter:
    def __init__(self):
        self.stop = set()

    def split(self, line):
        return [word for word in line.split() if word not in self.stop]

default = Splitter()
add_stop = default.stop.add

def split(line):
    return default.split(line)
"""
HEAD = "import functools, os, pathlib, sqlite3, splitting_library as library\nHERE = {folder!r}\nKIND = 'stop'\n"
READS = {
    "open": "open(f'{HERE}/data/{KIND}.txt').read()",
    "pathlib": "pathlib.Path(HERE, 'data', KIND).with_suffix('.txt').read_text()",
    "library": "library.load(f'{HERE}/data/{KIND}.txt')",
    "library's folder": "library.load(HERE + '/data')",
    "extension": "sqlite3.connect(os.path.join(HERE, 'data', KIND + '.db')).execute('select * from t').fetchone()",
}
WHEN = {
    "import": "STOP = {}\ndef split(line): return [w for w in line.split() if w not in STOP]",
    "first call": "stop = functools.cache(lambda: {})\ndef split(s): return [w for w in s.split() if w not in stop()]",
}


@pytest.fixture
def project(project, monkeypatch, tmp_path_factory):
    project.write("corpus/a.txt", "ant bee\n")
    project.write("site-packages/splitting_library.py", LIBRARY)
    sys.modules.pop("mine", None)  # other tests' projects have a module of this name too
    without_projects = [path for path in sys.path if not path.startswith(str(tmp_path_factory.getbasetemp()))]
    monkeypatch.setattr(sys, "path", [*without_projects, str(project.folder / "site-packages")])
    project.settings |= {"tokenize.tokenizer": "mine:split", "compute.scheduler": "threads"}
    yield project
    sys.modules.pop("splitting_library", None)
    sys.modules.pop("mine", None)


@pytest.fixture
def as_in_a_new_process(monkeypatch):
    """Return a function that forgets the loaded tokenizers and their modules."""

    def forget():
        monkeypatch.setattr(loading, "_latest", {})
        for name in ("mine", "splitting_library"):
            sys.modules.pop(name, None)

    return forget


def define(project, code):
    project.write("mine.py", HEAD.format(folder=str(project.folder)) + code)


def define_in_notebook(project, monkeypatch, code):
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    exec(HEAD.format(folder=str(project.folder)) + code, vars(main))
    project.settings["tokenize.tokenizer"] = "__main__:split"


def set_stop_word(project, word):
    project.write("data/stop.txt", word)
    with contextlib.closing(sqlite3.connect(project.folder / "data/stop.db")) as database:
        database.executescript(f"drop table if exists t; create table t as select '{word}'")


def words(project, changes=None):
    return project.run(changes, until="vocab").words


@pytest.mark.parametrize("when", WHEN)
@pytest.mark.parametrize("read", READS)
def test_a_changed_data_file_tokenizes_again_and_no_other_file_does(project, read, when):
    define(project, WHEN[when].format(READS[read]))
    for stop, kept in (("ant", "bee"), ("bee", "ant")):
        set_stop_word(project, stop)
        assert words(project) == [kept]
    project.write("notes.txt", "unrelated")
    words(project)
    assert not project.computed


def test_a_notebooks_function_follows_its_data_file(project, monkeypatch):
    define_in_notebook(project, monkeypatch, WHEN["first call"].format(READS["open"]))
    set_stop_word(project, "ant")
    assert words(project) == ["bee"]
    set_stop_word(project, "bee")
    assert words(project) == ["bee"]  # the function still holds the old list
    define_in_notebook(project, monkeypatch, WHEN["first call"].format(READS["open"]))
    assert words(project) == ["ant"]


def test_a_script_that_has_already_called_its_function_follows_its_data_file(project, monkeypatch, as_in_a_new_process):
    for stop, kept in (("ant", "bee"), ("bee", "ant"), ("bee", "ant")):
        as_in_a_new_process()
        set_stop_word(project, stop)
        define_in_notebook(project, monkeypatch, WHEN["first call"].format(READS["open"]) + "\nsplit('a check')")
        assert words(project) == [kept]
    assert not project.computed


@pytest.mark.parametrize("when", WHEN)
@pytest.mark.parametrize("read", ["os.environ['STOP']", "os.environ.get('STOP')", "os.getenv('STOP')"])
def test_a_changed_environment_variable_tokenizes_again_and_no_other_does(project, monkeypatch, read, when):
    define(project, WHEN[when].format(read))
    for stop, kept in (("ant", "bee"), ("bee", "ant")):
        monkeypatch.setenv("STOP", stop)
        assert words(project) == [kept]
    monkeypatch.setenv("UNRELATED", "1")
    words(project)
    assert not project.computed


def test_the_trial_call_is_not_taken_for_a_setting_of_the_users(project):
    define(project, "seen = {}\ndef split(line): return seen.setdefault(line, line.split())")
    sys.path.append(str(project.folder))
    importlib.import_module("mine")
    assert words(project) == ["ant", "bee"]  # with no warning


@pytest.mark.parametrize("log", ["HERE + '/log.txt'", "'log.txt'"])
def test_a_file_that_the_tokenizer_writes_changes_nothing(project, monkeypatch, log):
    monkeypatch.chdir(project.folder)
    define(project, f"def split(line):\n with open({log}, 'a') as log: print(line, file=log)\n return line.split()")
    words(project)
    words(project)
    assert not project.computed


def test_a_file_that_only_the_main_part_names_changes_nothing(project):
    lines = [
        "def split(line): return line.split()",
        "def main(): print(split(open('notes.txt').read()))",
        "if __name__ == '__main__': print(open('notes.txt').read())",
    ]
    project.write("mine.py", "\n".join(lines))
    for notes in ("first", "second"):
        project.write("notes.txt", notes)
        words(project)
    assert not project.computed


def test_a_file_that_is_read_only_for_some_lines_is_refused(project):
    set_stop_word(project, "ant")
    define(project, f"def split(line): return [{READS['open']}] if 'bee' in line else []")
    with pytest.raises(ConfigError, match=r"stop\.txt.*only for some lines"):
        words(project)


@pytest.mark.parametrize("place", ["module", "notebook", "library"])
def test_a_word_given_to_a_library_tokenizes_again(project, monkeypatch, place):
    code = "def split(line): return library.split(line)"
    define(project, code)
    if place == "notebook":
        define_in_notebook(project, monkeypatch, code)
    if place == "library":
        project.settings["tokenize.tokenizer"] = "splitting_library:split"
    assert words(project) == ["ant", "bee"]
    sys.modules["splitting_library"].add_stop("ant")
    assert words(project) == ["bee"]
    words(project)
    assert not project.computed


def test_a_new_version_of_a_library_tokenizes_again(project):
    define(project, "def split(line): return library.split(line)")
    words(project)
    sys.modules["splitting_library"].__version__ = "2"
    words(project)
    assert "tokenize" in project.computed


def test_an_installed_tokenizer_follows_its_data_file(project, as_in_a_new_process):
    define(project, WHEN["import"].format(READS["open"]))
    (project.folder / "mine.py").rename(project.folder / "site-packages/mine.py")
    for stop, kept in (("ant", "bee"), ("bee", "ant")):
        as_in_a_new_process()
        set_stop_word(project, stop)
        assert words(project) == [kept]


def test_a_worker_uses_the_same_data_file_or_stops(project, as_in_a_new_process):
    define(project, WHEN["first call"].format(READS["library"]))
    set_stop_word(project, "ant")
    sent = pickle.dumps(Segmenter("mine:split").pinned(str(project.folder)))
    as_in_a_new_process()
    assert pickle.loads(sent).split_word("ant bee") == ["bee"]
    as_in_a_new_process()
    set_stop_word(project, "bee")
    with pytest.raises(ConfigError, match=r"stop\.txt, which changed during the run"):
        pickle.loads(sent).split_word("ant bee")


def test_library_state_that_a_worker_lacks_is_refused(project, as_in_a_new_process):
    define(project, "def split(line): return library.split(line)")
    importlib.import_module("splitting_library").add_stop("ant")
    sent = pickle.dumps(Segmenter("mine:split").pinned(str(project.folder)))
    as_in_a_new_process()
    with pytest.raises(ConfigError, match="other settings on a worker"):
        pickle.loads(sent).split_word("ant")
