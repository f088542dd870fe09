"""The benchmark's command. Its times are never asserted."""

import numpy as np
import pytest

from echomatch_core import load_shape
from echomatch_core.benchmark.costs import Cost
from echomatch_core.datasets.layouts import open_dataset
from echoviewer.benchmark import rows
from echoviewer.benchmark.material import Material


def test_the_shapes_follow_the_seed_and_have_the_size(tmp_path):
    first, again, other = (Material(tmp_path / str(at), 8000, seed) for at, seed in enumerate((3, 3, 4)))
    a, same, another = (load_shape(own.piece(0)) for own in (first, again, other))
    assert a.digest == same.digest != another.digest and 7000 < len(a) <= 8000
    samples = open_dataset(first.dataset).samples
    pair = samples[0].load()
    assert len(samples) == 2 and np.mean(pair.truth.a.overlap) > 0.2
    assert np.array_equal(pair.truth.b.as_map(len(pair.b))[pair.truth.a.targets], pair.truth.a.sources)


@pytest.mark.parametrize(
    ("cost", "target", "cells"),
    [
        (Cost(0.0424), rows.FRAME, ["42 ms", "-", "100 ms", "yes"]),
        (Cost(9.5, 1.2e9), rows.LARGE_MATCH, ["9.5 s", "1,200", "10 s, 1 GB", "NO"]),
        (Cost(0.04), rows.IDLE, ["4% of a core", "-", "3% of a core", "NO"]),
        (Cost(12.345), None, ["12.3 s", "-", "-", "-"]),
    ],
)
def test_a_time_stands_beside_its_target(cost, target, cells):
    assert rows.Row("Work", "window", 30_000, cost, target).cells == ["Work", "window", "30,000", *cells]


def test_parts_and_sizes_are_chosen_and_checked(cli, monkeypatch):
    ran = []

    def command(_, *arguments):
        ran.append(arguments[0])
        return Cost(0.5, 10**8)

    monkeypatch.setattr("echoviewer.benchmark.running.Runner.command", command)
    status, said, error = cli("benchmark", "--parts", "commands,window", "--sizes", "1000", "--seed", 7)
    assert (
        status == 0 and "--seed 7" in said and "xvfb-run" in error and ran[1:] == ["--help", "check", "match", "match"]
    )
    assert next(line for line in said.splitlines() if line.startswith("--help")).split()[-3:] == ["300", "ms", "NO"]
    for option, value in (("--parts", "windows"), ("--sizes", "30,000"), ("--sizes", "7000000")):
        status, _, error = cli("benchmark", option, value)
        assert status == 2 and option in error
