"""A packed file beside its unpacked copy is refused, since its text would count twice."""

import re
import shutil

import pytest

from tallyvec import InputError
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus


def listed(project, changes=None):
    return [file.name for file in list_corpus(load_config(project.config(changes))).files]


@pytest.mark.parametrize(
    ("kept", "packed"),
    [("a.xml", "a.xml.bz2"), ("a.gz", "a.xz"), ("a/b/c.txt", "a.tar.gz"), ("b/text8", "b/text8.zip")],
)
def test_a_file_beside_its_copy_is_refused_with_settings_that_work(project, kept, packed):
    both = [f"corpus/{name}" for name in (kept, packed)]
    for name in both:
        project.write(name, "some words")
    with pytest.raises(InputError, match="count twice") as caught:
        listed(project)
    advised = re.search("corpus.exclude: '(.*?)'", str(caught.value))[1]
    assert listed(project, {"corpus.exclude": advised}) == both[:1]
    assert listed(project, {"corpus.paths": both}) == sorted(both)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_known_by_its_members(project, kind):
    project.write("corpus/reviews/1.txt", "some words")
    shutil.make_archive(project.folder / "corpus/download_v1", kind, project.folder / "corpus", "reviews")
    with pytest.raises(InputError, match=r"download_v1.* and corpus/reviews/1\.txt"):
        listed(project)
    project.write("corpus/reviews/1.txt", "another text of that name")
    assert len(listed(project)) == 2


def test_files_that_only_look_related_are_read(project):
    names = ["a.txt", "a.txt.1.gz", "b/a.txt.gz", "c.gz", "c/d.txt"]
    for name in names:
        project.write(f"corpus/{name}", "some words")
    assert len(listed(project)) == len(names)
