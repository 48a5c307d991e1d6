"""A dataset's own list of its files decides which are read: in a folder, at a URL and in an archive."""

import json
import shutil
from pathlib import Path

import fsspec
import pytest

from archives import unpacked
from tallyvec import InputError
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.files.listing import left_out_line

NEW, OLD = "data-00000-of-00001.arrow", "data-00000-of-00002.arrow"


def state(*names):
    return json.dumps({"_data_files": [{"filename": name} for name in names], "_split": None})


def commit(added, removed=()):
    return json.dumps({"added": added, "removed": removed})


def batch(*names):
    return "\n".join(["v1", *(json.dumps({"path": f"hdfs://cluster/out/{name}", "action": "add"}) for name in names)])


def part(transaction, number=0):
    return f"part-{number:05}-tid-{transaction}-5e1f-c000.json"


# Each has the files to read, those to leave out, and the lists.
DATASETS = {
    "saved twice": ([NEW], [OLD], {"state.json": state(NEW), "dataset_info.json": "{}"}),
    "a cache that is the data": (["cache-1f.arrow"], [OLD], {"state.json": state("cache-1f.arrow")}),
    "a split that was dropped": (
        [f"train/{NEW}"],
        [f"train/{OLD}", f"test/{NEW}"],
        {"dataset_dict.json": '{"splits": ["train"]}', "train/state.json": state(NEW), "test/state.json": state(NEW)},
    ),
    "overwritten, appended to and failed": (
        [part(2), part(3), part(9)],  # the last one's markers were vacuumed
        [part(1), part(2, 1), part(4)],
        {
            "_committed_1": commit([part(1)]),
            "_committed_2": commit([part(2)], [part(1)]),
            "_committed_3": commit([part(3)]),
            "_started_3": "",
            "_started_4": "",
        },
    ),
    "a stream": (
        ["y=1/part-00000-a.json", "y=2/part-00000-b.json"],
        ["y=2/part-00000-c.json"],
        {
            "_spark_metadata/8": batch("y=2/part-00000-c.json"),
            "_spark_metadata/9.compact": batch("y=1/part-00000-a.json"),
            "_spark_metadata/10": batch("y=2/part-00000-b.json"),
        },
    ),
}
TABLES = {
    "Delta": ("y=1/part-0.parquet", "_delta_log/00000000000000000000.json"),
    "Iceberg": ("data/y=1/00000-0.parquet", "metadata/00001-5e1f.metadata.json"),
    "Hudi": ("y=1/5e1f_0-1-2_2020.parquet", ".hoodie/hoodie.properties"),
}


def write(project, data, lists):
    for name, content in (dict.fromkeys(data, "a b") | lists).items():
        project.write(f"d[1]/{name}", content)
    return project.folder / "d[1]"


def corpus(project, path, **settings):
    return list_corpus(load_config(project.config({"corpus.paths": str(path), **settings})))


@pytest.fixture(params=["folder", "url", "url into a zip", "zip", "gztar"])
def files_read(request, project):
    memory = fsspec.filesystem("memory")

    def read(data, lists):
        root = folder = write(project, data, lists)
        if request.param == "url":
            root = f"memory://{project.folder.name}/d[1]"
            for path in filter(lambda path: path.is_file(), folder.rglob("*")):
                memory.pipe_file(f"{root}/{path.relative_to(folder)}", path.read_bytes())
        elif request.param != "folder":
            archive = shutil.make_archive(project.folder / "a", request.param.split()[-1], project.folder, folder.name)
            root = f"zip://d[1]::{archive}"
        if request.param in ("zip", "gztar"):
            names = [name for name, _ in unpacked("a", Path(archive).read_bytes())]
        else:
            names = [file.name for file in corpus(project, root).files]
        return sorted(name.partition("d[1]/")[2] for name in names)

    yield read
    for path in memory.find(f"/{project.folder.name}"):
        memory.rm_file(path)


@pytest.mark.parametrize("dataset", DATASETS)
def test_only_listed_files_are_read(files_read, dataset):
    listed, stale, lists = DATASETS[dataset]
    assert files_read(listed + stale, lists) == listed


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_whose_log_is_not_read_is_refused(files_read, kind):
    data, log = TABLES[kind]
    with pytest.raises(InputError, match=f"parquet belongs to a table in the {kind} format"):
        files_read([data], {log: "{}"})


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"state.json": state(NEW, OLD)}, f"state.json lists {OLD}, which is not there"),
        ({"_committed_1": commit([part(1)])}, "_committed_1 lists part-00000-tid-1"),
        ({"state.json": state(NEW)[:-9]}, "list of its files.* is damaged"),
    ],
    ids=["missing shard", "missing part", "cut list"],
)
def test_a_partial_copy_is_refused(files_read, lists, message):
    with pytest.raises(InputError, match=message):
        files_read([NEW], lists)


def test_two_saves_are_refused_where_no_list_says_which_is_the_newer(files_read):
    assert len(files_read([OLD, f"sub/{NEW}", "test-00000-of-00001.arrow"], {})) == 3
    with pytest.raises(InputError, match="two saves of one dataset"):
        files_read([NEW, OLD], {})


def test_a_dumps_index_and_checksums_are_not_corpus(files_read):
    dump = "xwiki-latest-pages-articles-multistream1.xml-p1p9"
    beside = ["xwiki-latest-pages-articles-multistream-index1.txt-p1p9", "xwiki-latest-md5sums.txt", "dumpstatus.json"]
    assert files_read([dump, "index.txt", *beside], {}) == ["index.txt", dump]


@pytest.mark.parametrize("protocol", ["", "local://"])
def test_a_list_decides_though_the_pattern_does_not_match_it(project, protocol):
    project.write(f"d/{NEW}", "a")
    project.write(f"d/{OLD}", "a")
    project.write("d/state.json", state(NEW, "data-not-copied.arrow"))
    root = f"{protocol}{project.folder}/d"
    for found in (corpus(project, f"{root}/*.arrow"), corpus(project, root, **{"corpus.exclude": "*.json"})):
        assert [file.name.rpartition("/")[2] for file in found.files] == [NEW]
        assert f"1 file as not in a dataset's own list of files ({OLD})" in left_out_line(found.left_out)
    assert len(corpus(project, f"{root}/{OLD}").files) == 1


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_known_from_one_partition(project, kind):
    data, log = TABLES[kind]
    project.write(f"t/{data}", "a")
    project.write(f"t/{log}", "{}")
    for path in ("t/**/*.parquet", f"t/{data.rpartition('/')[0]}"):
        with pytest.raises(InputError, match=kind):
            corpus(project, path)
    assert len(corpus(project, f"t/{data}").files) == 1
