"""Work on many shapes stops at a write that fails, or at a kill. Nothing is lost, and the same command goes on."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from echomatch_core import Collection, Match
from echomatch_core.matching.batch import read_batch

from families import write_specimens

DYING = """
import os, signal
whole = same
def same(a, b):
    if "DIE" in os.environ and os.path.exists(log := __file__ + ".log") and len(open(log).readlines()) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return whole(a, b)
"""


def contents(folder):
    """Without a collection's arrays, which are named by their content, and are only ever added to."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.parent.name != "arrays"}


def fill_disk(patch, after):
    """So many files can still be written."""
    count, opened = itertools.count(), Path.open

    def refusing(path, mode="r", *given, **named):
        file = opened(path, mode, *given, **named)
        if "w" in mode and next(count) >= after:
            file.close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return file

    patch.setattr(Path, "open", refusing)


def run_as_the_disk_fills(cli, out, *command):
    """With room for one more file each time, until it succeeds. Returns how often it failed."""
    before = contents(out)
    for room in range(50):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ECHOVIEWER_CACHE_GB", "0")
            fill_disk(patch, room)
            status, _, said = cli(*command)
        if not status:
            assert contents(out) != before
            return room
        assert status == 2 and "No space left" in said and contents(out) == before
    raise AssertionError("It never had enough room.")


@pytest.fixture
def method(tmp_path):
    return "--method", write_specimens(tmp_path / "scans", 3)


def calls(folder):
    return len((folder / "same.py.log").read_text().splitlines())


def test_a_batch_keeps_its_matches_and_its_table(cli, method, tmp_path):
    command = "match", "scans", "scans/s0.off", "--out", "out", *method
    assert cli(*command)[0] == 0
    before = contents(tmp_path / "out")
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, 0)
        status, _, said = cli(*command, "--threshold", 0.4)
    assert status == 2 and said.count("No space left") == 1 and "batch has stopped" in said
    assert contents(tmp_path / "out") == before and calls(tmp_path) == 3
    assert cli(*command, "--threshold", 0.4)[0] == 0
    assert [Match.load(row.file).threshold for row in read_batch(tmp_path / "out")] == [0.4, 0.4]


def test_an_export_changes_all_of_its_files_or_none(cli, method, tmp_path):
    command = "export", "scans/s0.off", "scans/s1.off", "--out", "out", "--kinds", "match,map", "--force", *method
    assert cli(*command)[0] == 0
    assert run_as_the_disk_fills(cli, tmp_path / "out", *command, "--base", 1) == 4


def test_a_collection_and_its_export_keep_their_earlier_state(cli, method, tmp_path):
    (tmp_path / "scans" / "s2.off").rename("later.off")
    match = "match", "scans", "--all", "--out", "out", *method
    export = "export", "out", "--out", "files", "--kinds", "fused,collection", "--force"
    assert cli(*match)[0] == cli(*export)[0] == 0
    Path("later.off").rename("scans/s2.off")
    assert run_as_the_disk_fills(cli, tmp_path / "out", *match) >= 3
    assert run_as_the_disk_fills(cli, tmp_path / "files", *export) >= 3
    assert len(Collection.load("out")) == len(Collection.load("files/collection")) == 3


@pytest.mark.parametrize("what", [["--all"], ["template.off"]], ids=["collection", "batch"])
def test_after_a_kill_only_the_rest_is_matched(cli, method, tmp_path, what):
    (tmp_path / "same.py").write_text((tmp_path / "same.py").read_text() + DYING)
    (tmp_path / "template.off").write_bytes((tmp_path / "scans" / "s0.off").read_bytes())
    command = "match", "scans", *what, "--out", "out", *method
    killed = subprocess.run([sys.executable, "-m", "echoviewer", *command], env=os.environ | {"DIE": ""})
    assert killed.returncode == -signal.SIGKILL and calls(tmp_path) == 2
    assert cli(*command)[0] == 0 and calls(tmp_path) == 3
    if what == ["--all"]:
        assert Collection.load("out").groups == [(0, 1, 2)]
    else:
        assert [Match.load(row.file).overlap_share(0) for row in read_batch(tmp_path / "out")] == [1, 1, 1]
