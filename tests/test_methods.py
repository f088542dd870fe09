"""The baselines, each on a case with a known answer; and that nothing treats them specially."""

import json
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from echomatch_core import Match, Matcher, Shape
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.demo import demo_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.evaluation.metrics import iou, score
from echomatch_core.geometry.mesh import edges
from echomatch_core.methods.assignment import assigned
from echomatch_core.registration.arap import Arap
from echomatch_core.registration.spectral import zoom_out
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train
from echoviewer.document.files import load_session
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Session
from echoviewer.views.catalogue import TITLES
from echoviewer.workbench.workbench import Workbench

from builders import box

METHODS = ("dpfm", "fmap", "assignment", "icp")
TURN = Rotation.from_rotvec((1.1, -2, 0.4)).as_matrix()


@pytest.fixture(scope="module")
def body():
    return animal(3, 1500)


def disguised(shape):
    """Turned, moved, rescaled and renumbered; and each old vertex's new number."""
    order = np.random.default_rng(0).permutation(len(shape))
    return Shape(7 * shape.vertices[order] @ TURN + 3, np.argsort(order)[shape.faces]), np.argsort(order)


@pytest.mark.parametrize("name", ["fmap", "assignment", "icp"])
def test_a_disguised_copy_is_matched_vertex_for_vertex(name, body):
    copy, true = disguised(body.posed(1))
    match = Matcher(name).match(body.posed(1), copy)
    assert (match.nearest_a_to_b == true).mean() > 0.95 and (match.a_to_b >= 0).mean() > 0.95


def test_fmap_follows_a_change_of_pose(body):
    a, b = body.posed(1), body.posed(6)
    assert np.linalg.norm(b.vertices[Matcher("fmap").match(a, b).nearest_a_to_b] - b.vertices, axis=1).mean() < 0.04


@pytest.mark.parametrize("name", ["fmap", "icp"])
def test_most_vertices_are_found_exactly_in_another_pose(name, body):
    """That takes ZoomOut and telling left from right; or bending."""
    match = Matcher(name).match(body.posed(0), body.posed(4))
    assert (match.nearest_a_to_b == np.arange(1500)).mean() > 0.55


def test_an_assignment_gives_no_vertex_twice(body):
    matched = Matcher("assignment").match(body.posed(1), body.posed(6)).a_to_b
    assert np.bincount(matched[matched >= 0]).max() == 1


def test_zoom_out_recovers_a_map_that_is_mostly_noise(body):
    operators, rng = compute_operators(body.posed(1), 40), np.random.default_rng(0)
    noisy = np.where(rng.random(1500) < 0.6, rng.integers(1500, size=1500), np.arange(1500))
    assert (zoom_out(noisy, operators, operators, range(8, 41, 2)) == np.arange(1500)).mean() > 0.9


@given(st.integers(1, 4), st.integers(1, 4), st.floats(0.05, 0.6), st.integers(0, 99))
def test_the_assignment_is_the_cheapest_of_all_that_may_leave_vertices_out(m, n, unmatched, seed):
    costs = np.random.default_rng(seed).random((m, n))

    def total(pairs):
        return sum(costs[pair] for pair in pairs) + unmatched * (m + n - 2 * len(pairs))

    every = ([(i, j) for i, j in enumerate(choice) if j < n] for choice in permutations(range(n + m), m))
    assert total(list(zip(*assigned(costs, unmatched), strict=True))) == pytest.approx(min(map(total, every)))


def test_icp_finds_the_overlap_of_two_cuts_of_one_pose():
    whole = animal(3, 3000).posed(1)
    (a, of_a), (b, of_b) = (plane_cut(whole, np.array([side, 0, 0]), -0.2) for side in (1, -1))
    match, shared = Matcher("icp").match(a, Shape(b.vertices @ TURN, b.faces)), np.isin(of_a, of_b)
    assert iou(match.a_to_b >= 0, shared) > 0.75
    assert np.linalg.norm(b.vertices[match.nearest_a_to_b] - a.vertices, axis=1)[shared].mean() < 0.02


def test_arap_carries_the_rest_along_with_the_part_that_is_pulled(body):
    shape = body.posed(1)
    goals, pulled = shape.vertices @ Rotation.from_rotvec((0, 0.3, 0)).as_matrix(), shape.vertices[:, 0] > 0
    bent = Arap(shape.vertices, edges(shape.faces)).fitted(shape.vertices, goals, 10.0 * pulled, rounds=150)
    assert np.linalg.norm(bent - goals, axis=1).mean() < 0.15 * np.linalg.norm(shape.vertices - goals, axis=1).mean()


def test_dpfm_matches_the_demo():
    pair = demo_pair()
    scored = score(pair, Matcher("dpfm").match(pair.a, pair.b))
    assert scored.iou > 0.75 and scored.geodesic_error < 0.1


def test_the_map_of_dpfm_comes_through_its_attention(small_pair):
    matcher = Matcher("dpfm")
    before = matcher.match(small_pair.a, small_pair.b).nearest_a_to_b
    matcher.model.attention.last.weight.data *= 30
    assert (matcher.match(small_pair.a, small_pair.b).nearest_a_to_b == before).mean() < 0.9


def test_dpfm_learns_on_the_extractor_that_it_is_given(poses_folder, tmp_path):
    small = [
        "attention.steps=60",
        "attention.pieces=4",
        "attention.pairs=2",
        "attention.vertices=96",
        "attention.batch=1",
    ]
    train(load_preset("dpfm", small), poses_folder, tmp_path / "run")
    log, ours, given = RunFolder(tmp_path / "run").log(), Matcher(tmp_path / "run").model, Matcher("psmal-xyz").model
    assert log[-1]["overlap"] < 0.8 * log[0]["overlap"] and ours.extractor.first.weight.equal(
        given.extractor.first.weight
    )


@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_a_tiny_mesh_and_a_cloud(name, small_pair):
    match = Matcher(name, refine=True).match(box(), Shape(small_pair.b.vertices, []))
    assert len(match.a_to_b) == 8 and np.isfinite(match.overlap_b).all() and match.nearest_b_to_a.max() < 8


def test_every_method_is_a_row_of_evaluate_and_a_match_on_disk(cli, benchmark_folder, pair_files, tmp_path):
    chosen = [word for name in METHODS for word in ("--method", name)]
    status, said, _ = cli("evaluate", benchmark_folder, "--checkpoint", "default", *chosen, "--out", "report")
    summary = json.loads((tmp_path / "report" / "summary.json").read_text())
    assert (
        status == 0
        and "default (refined)" in said
        and "default (refined)" in (tmp_path / "report/table.tex").read_text()
    )
    assert [summary[name]["refined"] for name in ("default", *METHODS)] == [True, False, False, False, False]
    for name in METHODS:
        assert (
            summary[name]["seconds_per_pair"] > 0
            and summary[name]["geodesic_error"] > summary["default"]["geodesic_error"]
        )
    low, high = summary["default"]["intervals"]["miou"]
    assert low < summary["default"]["miou"] < high and summary["default"]["flipped"] < 5

    assert cli("match", *pair_files, "--method", "icp", "--features", "--out", "m.npz")[0] == 0
    assert (
        Match.load(tmp_path / "m.npz").provenance["method"] == "icp"
        and cli("export", "m.npz", "--out", "files")[0] == 0
    )


def test_every_method_is_a_column_in_every_view_and_in_a_saved_session(pair_files, tmp_path):
    inputs, columns = (
        Inputs(a=str(pair_files[0]), b=str(pair_files[1])),
        tuple(Column(checkpoint=name) for name in METHODS),
    )
    bench = Workbench(Session(inputs=inputs, columns=columns), inline=True)
    bench.poll()
    bench.pick(0, 5)
    for view in TITLES:
        bench.show(view)
        assert bench.pair.board.cells and bench.error is None
    bench.save_session(tmp_path / "s.yaml")
    assert load_session(tmp_path / "s.yaml")[0].columns == columns
