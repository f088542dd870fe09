"""The faults of GPUs, of Windows, of macOS and of newer Pythons, injected here."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch import distributed

from echomatch_core import InputError, Matcher, storage
from echomatch_core.errors import WriteError, explained, is_out_of_memory
from echomatch_core.geometry.mesh import vertex_normals
from echomatch_core.io.pickles import read_pickle
from echomatch_core.matching.batch import read_batch
from echomatch_core.model import devices
from echomatch_core.model.features.cameras import SETTINGS
from echomatch_core.model.features.rendering import render
from echomatch_core.model.slabs import slab_entries
from echomatch_core.processes import ProcessGroup
from echomatch_core.shapes.files import save_off
from echomatch_core.training.anchor_objective import AnchorObjective
from echomatch_core.training.run_folder import RunFolder
from echoviewer.compute.process import Worker

from builders import TINY_FAST, sphere

NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be..."
LACKS = {
    "cpu": (lambda: torch.empty(1 << 60, dtype=torch.uint8), "The memory"),
    "numpy": (lambda: np.empty(1 << 60, dtype=np.uint8), "The memory"),
    "windows": (RuntimeError("[enforce fail at alloc_cpu.cpp:114] DefaultCPUAllocator: not enough memory"), "The mem"),
    "mps": (RuntimeError("MPS backend out of memory (MPS allocated: 8.90 GB, max allowed: 9.07 GB)."), "GPU's"),
    "mps buffer": (RuntimeError("Invalid buffer size: 12.50 GB"), "GPU's"),
    "cuda": (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."), "GPU's"),
    "cublas": (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), "GPU's"),
}


def run_out(kind):
    if isinstance(lack := LACKS[kind][0], Exception):
        raise lack
    lack()


@pytest.fixture
def old_gpu(monkeypatch):
    """As on a real one, memory can be zeroed, and the first kernel fails."""

    class Zeroed:
        def item(self):
            return 0.0

        def add(self, _):
            raise RuntimeError(NO_KERNELS)

    def zeros(*size, device=None, real=torch.zeros, **options):
        return Zeroed() if str(device) == "cuda" else real(*size, device=device, **options)

    monkeypatch.delenv("ECHOVIEWER_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", zeros)
    devices._warn_once.cache_clear()


def test_a_gpu_with_no_kernels_gives_way_to_the_cpu_with_one_line(old_gpu, capsys):
    assert [Matcher(name).model.device.type for name in ("bodies", "default")] == ["cpu", "cpu"]
    (line,) = capsys.readouterr().err.splitlines()
    assert "no kernel image" in line and "runs on the CPU" in line


def test_one_that_was_asked_for_is_an_error(old_gpu):
    with pytest.raises(InputError, match="'cuda' cannot be used: CUDA error: no kernel image"):
        devices.choose_device("cuda")


@pytest.mark.parametrize("kind", LACKS)
def test_a_command_names_a_lack_of_memory(cli, monkeypatch, kind):
    monkeypatch.setattr("echomatch_core.shapes.files.load_shape", lambda _: run_out(kind))
    status, _, said = cli("check", "a.off")
    assert status == 2 and said.count("\n") == 1 and LACKS[kind][1] in said and "has run out" in said


def test_other_errors_are_not_taken_for_one():
    for error in (RuntimeError(NO_KERNELS), RuntimeError("shapes cannot be multiplied"), KeyError("out of memory")):
        assert not is_out_of_memory(error) and explained(error) is None


@pytest.mark.parametrize("kind", ["cpu", "mps", "cuda"])
def test_the_worker_names_it(kind, capsys):
    class Job:
        def run(self, *_):
            run_out(kind)

    (worker := Worker(inline=True)).submit(Job())
    (answer,) = worker.poll()
    assert answer.kind == "failed" and "has run out" in str(answer.value) and not capsys.readouterr().err


def test_a_batch_goes_on_after_a_pair_that_is_too_large(cli, tmp_path, monkeypatch):
    for name in ("scans/large", "scans/small", "template"):
        save_off(sphere(), tmp_path / f"{name}.off")
    match = Matcher.match
    monkeypatch.setattr(
        Matcher, "match", lambda m, a, *rest: run_out("cpu") if "large" in a.name else match(m, a, *rest)
    )
    assert cli("match", "scans", "template.off", "--out", "out", "--method", "icp")[0] == 1
    large, small = read_batch(tmp_path / "out")
    assert "memory has run out" in large.fault and not small.fault and small.file.is_file()


def test_training_names_it_in_its_run(cli, poses_folder, tmp_path, monkeypatch):
    for kind, entries in slab_entries.items():  # which shrink on the way
        monkeypatch.setitem(slab_entries, kind, entries)
    monkeypatch.setattr(AnchorObjective, "losses", lambda *_: run_out("mps"))
    status, _, said = cli("train", "fast", "--data", poses_folder, "--out", "run", *(f"--set={s}" for s in TINY_FAST))
    assert status == 2 and "GPU's memory has run out" in said
    assert "GPU's memory has run out" in RunFolder(tmp_path / "run").status().model_dump_json()


def hold_open(monkeypatch, path, tries):
    """Windows neither replaces nor moves a file while a reader has it."""
    left, replace = [tries], os.replace

    def refusing(source, target):
        if path in (source, target) and left[0]:
            left[0] -= 1
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(storage.time, "sleep", lambda _: None)


@pytest.mark.parametrize("held", "ab")
def test_a_write_waits_for_a_reader_and_loses_nothing_to_one_that_stays(tmp_path, monkeypatch, held):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    storage.write_together({tmp_path / name: b"first" for name in "ab"})
    hold_open(monkeypatch, tmp_path / held, 5)
    storage.write_text(tmp_path / held, "alone")
    assert contents()[held] == b"alone"
    hold_open(monkeypatch, tmp_path / held, 5)
    storage.write_together({tmp_path / name: b"second" for name in "ab"})
    hold_open(monkeypatch, tmp_path / held, 1000)
    with pytest.raises(WriteError, match="Access is denied"):
        storage.write_together({tmp_path / name: b"third" for name in "ab"})
    assert contents() == {"a": b"second", "b": b"second"}


@pytest.mark.parametrize(("here", "gpus", "has_nccl"), [(2, 1, False), (3, 2, False), (2, 2, True), (1, 1, True)])
def test_processes_that_share_a_gpu_do_without_nccl(monkeypatch, here, gpus, has_nccl):
    for name, value in {"WORLD_SIZE": 6, "LOCAL_WORLD_SIZE": here, "RANK": 1, "LOCAL_RANK": here - 1}.items():
        monkeypatch.setenv(name, str(value))
    backends, chosen = [], []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(distributed, "init_process_group", lambda backend, **_: backends.append(backend))
    monkeypatch.setattr(distributed, "get_rank", lambda: 1)
    monkeypatch.setattr(distributed, "get_world_size", lambda: 6)
    ProcessGroup.joined()
    assert ("nccl" in backends[0]) == has_nccl and chosen == [(here - 1) % gpus]


def test_the_renderer_shows_the_front_with_no_minimum_of_64_bits(monkeypatch):
    def as_on_macos_14(tensor, *given, real=torch.Tensor.scatter_reduce_, **named):
        assert tensor.element_size() < 8
        return real(tensor, *given, **named)

    monkeypatch.setattr(torch.Tensor, "scatter_reduce_", as_on_macos_14)
    ball, setting = sphere(), SETTINGS["authors"]
    points, normals = (torch.tensor(own, dtype=torch.float32) for own in (0.28 * ball.vertices, vertex_normals(ball)))
    surface = render(points, normals, torch.tensor(ball.faces), torch.eye(3)[None], setting).surface[0]
    shown = surface[surface.isfinite().all(dim=1)] + torch.tensor([0, 0, setting.distance])
    assert len(shown) > 1000 and (shown[:, 2] > 0).all()
    np.testing.assert_allclose(shown.norm(dim=1), 0.28, atol=0.003)


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_are_read_in_every_protocol_of_pickle(tmp_path, protocol):
    block = np.arange(24.0).reshape(2, 3, 4)
    arrays = [block, np.asfortranarray(block), block[:, ::2], np.frombuffer(b"ab", "u1"), np.empty(0), np.int64(3)]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(arrays, protocol))
    for read, array in zip(read_pickle(tmp_path / "a.pkl"), arrays, strict=True):
        assert_array_equal(read, array, strict=True)


@pytest.mark.parametrize(
    ("arguments", "needless"),
    [
        (["--help"], {"numpy", "scipy", "pydantic", "rich"}),
        (["check", "a.off"], {"rich", "yaml", "fast_simplification"}),
    ],
    ids=["help", "check"],
)
def test_a_quick_command_imports_nothing_slow(tmp_path, arguments, needless):
    save_off(sphere(4), tmp_path / "a.off")
    command = [sys.executable, "-X", "importtime", "-m", "echoviewer", *arguments]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {*needless, "torch", "numba", "trimesh", "vtkmodules", "matplotlib", "polyscope"}
