"""A group's arrays are computed once, and nothing that happens to the run folder makes them wrong."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tallyvec
from grouped import grouped_project
from helpers import dying_at
from run_folders import copy_of, damaged_files
from tallyvec import DamagedError, InputError, TallyvecWarning
from tallyvec.api import upkeep
from tallyvec.model.stored.windows import StoredWindows
from tallyvec.store.backends.local import LocalBackend


def answers(model, conditions="party=Whig"):
    group = model.where(conditions)
    return group.most_similar("the"), group.most_similar("the", space="ppmi"), group.collocates("the", "t-score")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return grouped_project(tmp_path_factory.mktemp("original"))


@pytest.fixture(scope="module")
def expected(original, tmp_path_factory):
    return answers(copy_of(original, tmp_path_factory.mktemp("expected")).open())


@pytest.fixture
def project(original, tmp_path):
    return copy_of(original, tmp_path)


def forbid_passes(monkeypatch):
    for name in ("batches", "counts"):
        monkeypatch.delattr(StoredWindows, name)


def test_a_later_command_reuses_the_work_for_the_same_documents(project, expected, monkeypatch):
    answers(project.open())
    project.run({"slices.by": "year"})
    forbid_passes(monkeypatch)
    assert answers(project.open(), "year=1700..,party=whig") == expected
    assert damaged_files(project.output) == []


@pytest.mark.parametrize("change", [{"svd.dims": 3}, {"ppmi.smoothing": 0.5}, {"count.weighting": "linear"}])
def test_other_settings_reuse_nothing_that_they_change(project, expected, change):
    answers(project.open())
    model = project.run(change)
    found = answers(model)
    upkeep.clean(project.store)
    assert found == answers(model) != expected


def test_clean_frees_the_arrays_and_they_are_computed_again(project, expected):
    model = project.open()
    answers(model)
    counts = model.where(party="Whig").counts
    upkeep.clean(project.store)
    assert not (project.output / "groups").exists()
    with pytest.raises(InputError, match="Ask for the group again"):
        counts.to_scipy()
    assert answers(model) == expected


def test_an_interruption_at_any_write_does_no_harm(project, expected):
    with dying_at(lambda *_: False) as written:
        answers(project.open())
    for last in range(1, len(written), 5):
        upkeep.clean(project.store)
        assert not (project.output / "groups").exists()
        with dying_at(lambda number, _, last=last: number == last):
            answers(project.open())
        assert damaged_files(project.output) == []
        if last % 2:  # otherwise `clean` meets the unfinished work
            assert answers(project.open()) == expected


def test_several_first_questions_at_once_agree(project, expected):
    start = threading.Barrier(3)

    def ask(model):
        start.wait()
        return answers(model)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, [project.open() for _ in range(3)])) == [expected] * 3
    assert damaged_files(project.output) == []


def test_a_lost_file_is_computed_again_and_verify_deletes_a_damaged_one(project, expected):
    answers(project.open())
    [chunk] = project.stored("groups/*/data.zarr/means/c.0")
    chunk.unlink()
    assert answers(project.open()) == expected
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(DamagedError):
        answers(project.open())
    assert damaged_files(project.output) == [chunk.relative_to(project.output).as_posix()]
    assert damaged_files(project.output) == []
    assert answers(project.open()) == expected


@pytest.mark.parametrize(("code", "refused"), [(errno.EROFS, ""), (errno.ENOSPC, "result.json")])
def test_a_read_only_or_full_folder_answers_and_is_left_as_it_was(project, expected, monkeypatch, code, refused):
    write, before = LocalBackend.write, project.stored()

    def refusing(backend, key, *arguments):
        if backend.root == str(project.output) and key.endswith(refused):
            raise OSError(code, "refused")
        write(backend, key, *arguments)

    monkeypatch.setattr(LocalBackend, "write", refusing)
    model = project.open()
    assert answers(model) == expected
    assert project.stored() == before
    forbid_passes(monkeypatch)
    assert answers(model) == expected


def test_a_saved_model_has_no_groups_arrays_and_needs_its_documents_for_them(project, expected, tmp_path):
    model = project.open()
    answers(model)
    with pytest.raises(InputError, match="documents=True"):
        tallyvec.open(model.save(tmp_path / "plain")).where(party="Whig")
    with pytest.warns(TallyvecWarning, match="rebuild"):
        model.save(tmp_path / "full", documents=True)
    assert not list(tmp_path.glob("*/groups"))
    assert answers(tallyvec.open(tmp_path / "full")) == expected
