"""Everything public is documented, and the examples in its docstring run."""

import contextlib
import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import tallyvec
from tallyvec.model.slice import Slice
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.sklearn import TallyVectorizer

# The run that `Model`'s docstring shows how to make.
TOY_TEXT = """\
the cat drinks milk
the dog drinks water
the cat chases the mouse
the dog chases the cat
the king rules the land
the queen rules the land
"""
TOY_CONFIG = """\
corpus: {paths: toy.txt}
vocab: {min_count: 1}
count: {window: 2, weighting: flat}
ppmi: {downsample: null}
svd: {dims: 4}
output: runs/toy
"""
# And the one that `Model.slices`'s docstring shows how to make.
PARTIES = """\
party,text
farm,the cat chases the mouse
farm,the mouse eats the cheese
farm,the cat eats the mouse
farm,the dog chases the cat
office,the clerk clicks the mouse
office,the mouse moves the cursor
office,the clerk moves the mouse
office,the clerk eats the cheese
"""
PARTIES_CONFIG = {
    "corpus": {"paths": "parties.csv"},
    "slices": {"by": "party"},
    "vocab": {"min_count": 1},
    "count": {"window": 2, "weighting": "flat"},
    "ppmi": {"downsample": None},
    "svd": {"dims": 4},
    "output": "runs/parties",
}
EXTRAS = {"Sharing.plot": "matplotlib", "Sharing.to_gensim": "gensim"}


def function_of(member):
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return inspect.unwrap(member) if inspect.isfunction(member) else member  # scikit-learn wraps `transform`


def public_objects():
    exported = [getattr(tallyvec, name) for name in tallyvec.__all__]
    for found in filter(
        callable, [*exported, DenseView, SparseView, Slice, TallyVectorizer, tallyvec.Model.__getitem__]
    ):
        yield found
        if inspect.isclass(found):
            own = [vars(base) for base in found.__mro__ if base.__module__.startswith("tallyvec")]
            members = (function_of(each[name]) for each in own for name in each if not name.startswith("_"))
            yield from filter(inspect.isfunction, members)


def is_exception(found):
    return inspect.isclass(found) and issubclass(found, Exception)


def sections(found):
    """The text under each heading of a docstring."""
    _summary, *pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(found) or "", flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


PUBLIC = {found.__qualname__: found for found in public_objects()}


@pytest.fixture(scope="module")
def toy_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with contextlib.chdir(folder):
        Path("toy.txt").write_text(TOY_TEXT)
        Path("toy.yaml").write_text(TOY_CONFIG)
        tallyvec.run("toy.yaml", progress=False)
        Path("parties.csv").write_text(PARTIES)
        tallyvec.run(PARTIES_CONFIG, progress=False)
    return folder


@pytest.mark.parametrize("name", [name for name, found in PUBLIC.items() if ">>>" in (found.__doc__ or "")])
def test_the_examples_run(name, toy_folder, monkeypatch):
    if name in EXTRAS:
        pytest.importorskip(EXTRAS[name])
    monkeypatch.chdir(toy_folder)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {"tallyvec": tallyvec}, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(examples, out=report.append).failed, "".join(report)


@pytest.mark.parametrize("name", [name for name, found in PUBLIC.items() if not is_exception(found)])
def test_the_docstring_is_whole(name):
    found = PUBLIC[name]
    text = sections(found)
    assert ">>>" in text.get("Examples", "")
    if inspect.isclass(found):  # users are given most of these, and do not construct them
        return
    assert "Returns" in text
    entries = re.findall(r"^[*\w][*\w, ]*", text.get("Parameters", ""), flags=re.MULTILINE)
    documented = re.findall(r"\w+", " ".join(entries))
    assert set(documented) == inspect.signature(found).parameters.keys() - {"self"}
