"""The tokenize stage shows its progress in bytes."""

import functools
import threading
from unittest import mock

from tallyvec.engine.progress import running_tasks
from tallyvec.engine.progress.display import LineProgress, Progress, Volume
from tallyvec.stages.tokenize.tasks import TokenizeShard


def test_progress_is_in_bytes_and_moves_within_a_task(project):
    project.write("corpus/a.txt", "a b\n" * 1000)
    seen = []
    has_moved = threading.Event()
    split = TokenizeShard.run

    def update(_self, _node, _done, _total, _computed, _note, volume):
        seen.append(volume)
        if volume == Volume(4000, 1000, 0):
            has_moved.set()

    def slow(task, context):
        context.report_progress(0.25)
        has_moved.wait(30)
        return split(task, context)

    with (
        mock.patch.object(running_tasks, "WRITE_SECONDS", 0),
        mock.patch.object(Progress, "update", update),
        mock.patch.object(TokenizeShard, "run", functools.wraps(split)(slow)),
    ):
        project.run(until="tokenize")
    assert has_moved.is_set() and seen[-1] == Volume(4000, 4000, 0)


def test_the_time_left_goes_by_this_runs_bytes(capsys):
    lines = LineProgress()
    with mock.patch("time.monotonic", return_value=100):
        lines.update("tokenize", 5, 10, 0, "", Volume(90_000_000, 20_000_000, 20_000_000))
    with mock.patch("time.monotonic", return_value=110):
        lines.update("tokenize", 5, 10, 0, "", Volume(90_000_000, 30_000_000, 20_000_000))
    assert capsys.readouterr().err == "tokenize 5/10 tasks, 30 MB of 90 MB read, 1 MB/s, 0:01:00 left\n"
