"""Each fault is caused, and nothing is lost by it."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from safetensors.torch import load_file

from echomatch_core import InputError, Matcher, Shape, load_shape
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.rows import scored_rows
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.shapes.disk_cache import cache_entries, cached, key_of
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.operators import working_operators
from echomatch_core.shapes.working import unchanged
from echomatch_core.training.anchor_objective import AnchorObjective
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train

from builders import TINY_FAST, sphere


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHOVIEWER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@contextmanager
def full_disk(room):
    """No file can grow beyond so many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def operators(shape):
    return working_operators(unchanged(shape), 10, linked=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[:-9],
        lambda b: b[:-900] + bytes(8) + b[-892:],
        lambda b: b.replace(b"basis_dx", b"basis_dz"),
    ],
)
def test_a_damaged_cache_entry_is_rebuilt(own_cache, damage):
    first = operators(sphere())
    (entry,) = cache_entries()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    for name, array in vars(operators(sphere())).items():
        assert_array_equal(array, getattr(first, name))
    assert entry.read_bytes() == whole


def test_an_edited_mesh_never_gets_stale_operators(own_cache, tmp_path, small_pair):
    path, matcher = tmp_path / "a.off", Matcher("bodies", "cpu")
    save_off(small_pair.a, path)
    before, status = matcher.encode(load_shape(path)), path.stat()
    save_off(Shape(small_pair.a.vertices * (1, 1, 1.5), small_pair.a.faces), path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not torch.allclose(
        matcher.encode(load_shape(path)).geometry.basis.eigenvalues, before.geometry.basis.eigenvalues, rtol=0.02
    )


def test_two_processes_share_a_cache_that_is_too_small_for_either(own_cache):
    script = """
import numpy as np
from echomatch_core.shapes.disk_cache import cached, key_of
for number in np.random.default_rng().integers(12, size=400):
    assert (cached("operators", key_of(int(number)), lambda: {"x": np.full(20_000, number)})["x"] == number).all()
"""
    both = [
        subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"ECHOVIEWER_CACHE_GB": "0.001"})
        for _ in "ab"
    ]
    assert [process.wait() for process in both] == [0, 0] and 0 < len(cache_entries()) <= 7


def test_the_cache_drops_what_was_used_least_lately_and_only_its_own_files(own_cache, monkeypatch, cli):
    monkeypatch.setenv("ECHOVIEWER_CACHE_GB", "0.00025")
    for age, number in enumerate((0, 1, 2, 0, 3)):
        cached("dino", key_of(number), lambda: {"x": np.zeros(10_000)})
        os.utime(own_cache / "dino" / f"{key_of(number)}.safetensors", (age, age))
    assert [path.stem for path in cache_entries()] == [key_of(number) for number in (2, 0, 3)]
    (own_cache / "dino" / "my-weights.safetensors").touch()
    assert "3 entries" in cli("cache")[1] and "0 entries" in cli("cache", "clear")[1]
    assert [path.name for path in own_cache.rglob("*.*")] == ["my-weights.safetensors"]
    monkeypatch.setenv("ECHOVIEWER_CACHE_GB", "plenty")
    assert cli("cache")[0] == 2


def test_small_entries_do_not_each_list_the_whole_cache(own_cache, monkeypatch):
    monkeypatch.setenv("ECHOVIEWER_CACHE_GB", "0.0021")
    trims = []
    monkeypatch.setattr("echomatch_core.shapes.disk_cache.trim", trims.append)
    for number in range(30):
        cached("scores", key_of(number), lambda: {"x": np.zeros(100)})
    assert len(trims) == 3


def test_a_full_disk_gives_a_message_and_spoils_no_earlier_file(own_cache, cli, pair_files, tmp_path):
    assert cli("match", *pair_files, "--out", "m.npz")[0] == cli("export", *pair_files, "--out", "files")[0] == 0
    cli("cache", "clear")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with full_disk(500):
        for command in (("match", *pair_files, "--out", "m.npz"), ("export", *pair_files, "--out", "files", "--force")):
            status, _, said = cli(*command)
            assert status == 2 and "cannot be written" in said
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs a folder that nobody can write to")
def test_a_read_only_place_gives_a_message_and_is_no_obstacle_as_a_cache(cli, pair_files, poses_folder, monkeypatch):
    monkeypatch.setenv("ECHOVIEWER_CACHE", "/proc/echoviewer")
    assert cli("match", *pair_files, "--out", "m.npz")[0] == 0
    for command in (
        ("match", *pair_files, "--out", "/proc/m.npz"),
        ("train", "fast", "--data", poses_folder, "--out", "/proc/run"),
    ):
        status, _, said = cli(*command)
        assert status == 2 and "cannot be written" in said


KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
write, left = pathlib.Path.write_bytes, [int(sys.argv.pop(1))]
def dying(path, content):
    left[0] -= path.suffix == sys.argv[-1] and "prepared" not in path.parts
    write(path, content if left[0] else content[: len(content) // 2])
    left[0] or os.kill(os.getpid(), signal.SIGKILL)
pathlib.Path.write_bytes = dying
from echomatch_core.training.preset import load_preset
from echomatch_core.training.trainer import train
train(load_preset("fast", sys.argv[3:-1]), *sys.argv[1:3], "cpu")
"""


def test_training_outlives_kills_while_it_saves_and_a_full_disk(poses_folder, tmp_path):
    preset, run = load_preset("fast", TINY_FAST), RunFolder(tmp_path / "run")
    train(preset, poses_folder, tmp_path / "unbroken", "cpu")
    for count, suffix in ((2, ".pt"), (2, ".safetensors")):
        command = [sys.executable, "-c", KILLED_WHILE_SAVING, str(count), poses_folder, run.path, *TINY_FAST, suffix]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert Matcher(run.path).model and list(run.path.rglob(".*.partial*"))
    with full_disk(8000), pytest.raises(InputError, match="cannot be written"):
        train(preset, poses_folder, run.path, "cpu")
    assert train(preset, poses_folder, run.path, "cpu").state == "finished" and not list(run.path.rglob(".*.partial*"))
    torch.testing.assert_close(
        load_file(run.last), load_file(tmp_path / "unbroken" / "last.safetensors"), rtol=0, atol=0
    )


def test_a_nan_loss_is_reported_and_not_saved(poses_folder, tmp_path, monkeypatch):
    losses = AnchorObjective.losses

    def spoilt(objective, step, rng):
        return {name: loss * (np.nan if step > 4 else 1) for name, loss in losses(objective, step, rng).items()}

    monkeypatch.setattr(AnchorObjective, "losses", spoilt)
    run = RunFolder(tmp_path / "run")
    with pytest.raises(InputError, match="NaN 20 steps in a row"):
        train(load_preset("fast", [*TINY_FAST, "anchors.steps=40"]), poses_folder, run.path)
    assert run.status().state == "failed" and next(line["step"] for line in run.log() if "skipped" in line) == 6
    assert all(x.isfinite().all() for path in run.path.glob("*.safetensors") for x in load_file(path).values())


def test_a_method_that_crashes_on_one_pair_is_scored_as_wrong_on_it(benchmark_folder, monkeypatch):
    matcher = Matcher("default", "cpu", refine=False)
    match = matcher.match
    monkeypatch.setattr(matcher, "match", lambda a, b, settings: 1 / 0 if "a2" in a.name else match(a, b, settings))
    rows = [
        row
        for rows in scored_rows(open_dataset(benchmark_folder).samples, {"m": matcher}, None)
        for row in rows
        if row.method == "m"
    ]
    assert (
        [row.score.iou > 0.5 for row in rows]
        == ["ZeroDivisionError" not in row.fault for row in rows]
        == [True, True, False, False, True, True]
    )


@pytest.mark.parametrize("method", ["default", "icp"])
def test_the_same_input_gives_the_same_output_twice(method, pair_files, own_cache, tmp_path):
    """The first process fills the cache, and the second reads it."""
    for name in "12":
        command = ["-m", "echoviewer", "match", *pair_files, "--method", method, "--out", tmp_path / f"{name}.npz"]
        subprocess.run([sys.executable, *command], check=True)
    first, second = (np.load(tmp_path / f"{name}.npz") for name in "12")
    for name in ARRAY_NAMES:
        assert_array_equal(first[name], second[name])
