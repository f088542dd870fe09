"""Two CPU processes on loopback."""

import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from echomatch_core import InputError
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train


def launched(launcher, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    start = {
        "alone": [],
        "torchrun": f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split(),
        "accelerate": (
            "-m accelerate.commands.launch --multi_gpu --num_processes 2 --num_machines 1 "
            f"--main_process_ip 127.0.0.1 --main_process_port {port}"
        ).split(),
    }[launcher]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    command = [sys.executable, *start, *map(str, arguments)]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_evaluation_gives_the_table_of_one_process(benchmark_folder, tmp_path):
    def tables(launcher):
        said = launched(launcher, "-m", "echoviewer", "evaluate", benchmark_folder, "--out", tmp_path / launcher)
        assert said.count("Wrote the report") == 1
        rows = csv.DictReader((tmp_path / launcher / "pairs.csv").read_text().splitlines())
        return (tmp_path / launcher / "table.tex").read_text(), [row | {"seconds": None} for row in rows]

    assert tables("alone") == tables("torchrun") == tables("accelerate")


def test_training_keeps_its_replicas_equal_and_resumes(psmal_like, tmp_path):
    script, run = Path(__file__).with_name("replica.py"), RunFolder(tmp_path / "broken")
    launched("torchrun", script, psmal_like, tmp_path / "whole", "never")
    launched("torchrun", script, psmal_like, run.path, 5)
    assert (run.status().state, run.status().step) == ("stopped", 6)
    with pytest.raises(InputError, match="processes were 2, now 1"):
        train(run.record().preset, psmal_like, run.path)
    launched("torchrun", script, psmal_like, run.path, "never")

    first, *others = (torch.load(tmp_path / f"{name}-{rank}.pt") for name in ("whole", "broken") for rank in (0, 1))
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)
    assert [line["step"] for line in run.log()] == list(range(1, 15))


def test_processes_share_a_collections_pairs(tmp_path):
    from echomatch_core import Collection

    from families import write_specimens

    asked = "--all", "--out", tmp_path / "out", "--method", write_specimens(tmp_path / "scans", 3)
    assert launched("torchrun", "-m", "echoviewer", "match", tmp_path / "scans", *asked).count("Wrote") == 1
    assert len((tmp_path / "same.py.log").read_text().splitlines()) == 3
    assert Collection.load(tmp_path / "out").groups == [(0, 1, 2)]
