"""Everything public is documented, and the examples in its docstring run."""

import contextlib
import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import pytest

import tallyvec
from tallyvec.model.axes.axis import Axis
from tallyvec.model.documents.rows import Document
from tallyvec.model.documents.table import DocumentTable
from tallyvec.model.documents.terms import DocumentTerms
from tallyvec.model.group import Group
from tallyvec.model.slice import Slice
from tallyvec.model.stored.arrays import DenseView, SparseView
from tallyvec.model.usages.word_usages import Usages
from tallyvec.sklearn import TallyVectorizer

TOY_CONFIG = """\
corpus: {paths: toy.txt}
vocab: {min_count: 1}
count: {window: 2, weighting: flat}
ppmi: {downsample: null}
svd: {dims: 4}
output: runs/toy
"""
HELD_BY_USERS = (DenseView, SparseView, Slice, Group, Document, DocumentTable, DocumentTerms, Usages, Axis)
EXTRAS = {
    "Axis.plot_trend": "matplotlib",
    "Queryable.plot": "matplotlib",
    "Model.plot_trend": "matplotlib",
    "Queryable.to_gensim": "gensim",
}


def function_of(member):
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return inspect.unwrap(member) if inspect.isfunction(member) else member  # scikit-learn wraps `transform`


def public_objects():
    exported = [getattr(tallyvec, name) for name in tallyvec.__all__]
    for found in filter(callable, [*exported, *HELD_BY_USERS, TallyVectorizer, Slice.__getitem__]):
        if inspect.isclass(found) and issubclass(found, Exception):
            continue
        yield found
        if inspect.isclass(found):
            own = [vars(base) for base in found.__mro__ if base.__module__.startswith("tallyvec")]
            members = (function_of(each[name]) for each in own for name in each if not name.startswith("_"))
            yield from filter(inspect.isfunction, members)


PUBLIC = {found.__qualname__: found for found in public_objects()}


def run_examples(name, names):
    """Run a docstring's examples, and return the names that they leave defined."""
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), names, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(test, out=report.append, clear_globs=False)
    assert attempted, f"{name} has no example"
    assert not failed, "".join(report)
    return test.globs


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """The folder in which `Model`'s examples have run, and the two models that they made."""
    folder = tmp_path_factory.mktemp("examples")
    with contextlib.chdir(folder):
        Path("toy.yaml").write_text(TOY_CONFIG)
        names = run_examples("Model", {"tallyvec": tallyvec})
    return folder, {name: names[name] for name in ("tallyvec", "model", "sliced")}


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "Model"])
def test_the_examples_run(name, toy, monkeypatch):
    if name in EXTRAS:
        pytest.importorskip(EXTRAS[name])
    folder, names = toy
    monkeypatch.chdir(folder)
    run_examples(name, names)


def test_every_parameter_is_documented():
    """It is listed under Parameters, or named in backticks. Nothing else is listed there."""
    for name, function in PUBLIC.items():
        if inspect.isclass(function):
            continue
        text = inspect.getdoc(function)
        section = re.search(r"^Parameters\n-+\n(.*?)\n\n\w+\n---", text, re.MULTILINE | re.DOTALL)
        entries = re.findall(r"^[*\w][*\w, ]*", section[1] if section else "", re.MULTILINE)
        listed = set(re.findall(r"\w+", " ".join(entries)))
        parameters = inspect.signature(function).parameters.keys() - {"self"}
        assert listed <= parameters <= listed | set(re.findall(r"`(\w+)[`=]", text)), name
