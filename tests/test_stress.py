"""Harms, the curves of scores against them, and runs of several seeds."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from benches import opened, settle
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from echomatch_core import Match, Matcher, Shape
from echomatch_core.datasets.truth import Pair, SideTruth, Truth
from echomatch_core.evaluation.harms import Harm
from echomatch_core.evaluation.metrics import score
from echomatch_core.evaluation.stress import seed_groups
from echomatch_core.evaluation.stress_plan import HARMS
from echomatch_core.geometry.axes import best_rotation
from echomatch_core.geometry.mesh import surface_area
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.checkpoints import checkpoint_file
from echomatch_core.model.checkpoint import load_checkpoint, save_checkpoint
from echomatch_core.shapes.mending import faces_to_reverse
from echoviewer.document.session import Column, Session
from echoviewer.workbench.export_jobs import WriteStress

from builders import sphere
from window_driver import MISSING, Driver, virtual_display

NEAREST = """
from scipy.spatial import KDTree
def match(a, b):
    return KDTree(b.vertices).query(a.vertices)[1]
def picky(a, b):
    assert len(a) > 300
    return match(a, b)
"""


def harmed(pair, kind, level, draw=0):
    return Harm(kind, level, draw).done_to(pair).of[pair.a].shape


def as_clouds(pair):
    return replace(pair, a=Shape(pair.a.vertices, []), b=Shape(pair.b.vertices, []))


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_each_harm_is_as_large_as_its_level_says(small_pair):
    a, size = small_pair.a, small_pair.truth.b.scale
    assert (harmed(small_pair, "noise", 1).vertices - a.vertices).std() == pytest.approx(0.01 * size, rel=0.05)
    turn = best_rotation(a.vertices, harmed(small_pair, "rotation", 45).vertices)
    assert np.degrees(np.arccos((np.trace(turn) - 1) / 2)) == pytest.approx(45)
    assert len(harmed(small_pair, "resolution", 25)) == pytest.approx(len(a) / 4, rel=0.15)
    assert surface_area(harmed(small_pair, "holes", 20)) == pytest.approx(0.8 * surface_area(a), rel=0.02)
    thrown = (harmed(small_pair, "outliers", 10).vertices != a.vertices).any(axis=1)
    assert thrown.mean() == pytest.approx(0.1, abs=0.03)
    left = Harm("overlap", 50).done_to(small_pair).remaining(small_pair).truth.a.overlap
    assert left.sum() == pytest.approx(small_pair.truth.a.overlap.sum() / 2, rel=0.15)


def test_a_large_mesh_is_brought_to_its_level_of_resolution(small_pair):
    large = sphere(6)
    assert len(harmed(replace(small_pair, a=large), "resolution", 10)) == pytest.approx(len(large) / 10, rel=0.05)


@pytest.mark.parametrize("form", [lambda pair: pair, as_clouds])
@pytest.mark.parametrize("kind", HARMS)
def test_the_true_map_between_the_harmed_shapes_scores_as_true(small_pair, kind, form):
    pair = form(small_pair)
    done = Harm(kind, HARMS[kind].levels[2]).done_to(pair)
    a, b = done.of[pair.a], done.of[pair.b]

    def true(own, other, truth):
        found = np.append(other.cover, -1)[truth.as_map(len(own.cover))[own.origin]]
        return Correspondence.of_map(found, found >= 0)

    match = done.matched(lambda *_: Match(true(a, b, pair.truth.a), true(b, a, pair.truth.b)), pair.a, pair.b)
    scored = score(done.remaining(pair), match)
    if kind == "resolution":
        assert scored.iou > 0.9 and 0 < scored.geodesic_error < 0.04
    else:
        assert (scored.iou, scored.geodesic_error, scored.unmeasured) == (1, 0, 0)


def test_a_mask_with_no_map_loses_what_its_partners_lose(small_pair):
    masked = SideTruth.without_map(small_pair.truth.b.overlap, small_pair.truth.b.scale)
    one_way = replace(small_pair, truth=replace(small_pair.truth, b=masked))
    done = Harm("holes", 50).done_to(small_pair)
    both, one = (done.remaining(own).truth.b.overlap for own in (small_pair, one_way))
    assert (both == one).mean() > 0.97 and one.sum() < 0.7 * masked.overlap.sum()
    assert one.sum() < (masked.overlap & (done.of[small_pair.b].cover >= 0)).sum()


def test_draws_differ_and_repeat_and_levels_are_nested(small_pair):
    first, again, other = (harmed(small_pair, "noise", 1, draw) for draw in (0, 0, 1))
    assert first == again != other
    few, many = (Harm("holes", level).done_to(small_pair).of[small_pair.a].cover < 0 for level in (10, 30))
    assert many[few].all() and many.sum() > few.sum()


@pytest.mark.parametrize("kind", ["noise", "outliers"])
def test_no_seam_opens(small_pair, kind):
    corners = small_pair.a.vertices[small_pair.a.faces].reshape(-1, 3)
    soup, none = Shape(corners, np.arange(len(corners)).reshape(-1, 3)), SideTruth.without_map(None, 1)
    moved = harmed(Pair(soup, small_pair.b, Truth(none, none, "1")), kind, 5).vertices
    assert len(np.unique(moved, axis=0)) == len(np.unique(corners, axis=0)) and (moved != corners).any()


def test_the_users_features_follow_their_vertices(small_pair):
    pair = replace(small_pair, a=replace(small_pair.a, features=small_pair.a.vertices.astype(np.float32)))
    holed, coarse = harmed(pair, "holes", 20), harmed(pair, "resolution", 30)
    assert_allclose(holed.features, holed.vertices, atol=1e-6)
    assert (KDTree(coarse.vertices).query(coarse.features)[1] == np.arange(len(coarse))).mean() > 0.9


def test_the_command_plots_scores_that_start_at_those_of_evaluate(cli, benchmark_folder, tmp_path):
    (tmp_path / "own.py").write_text(NEAREST)
    methods = "--checkpoint", "psmal-xyz", "--method", "=1+1=own.py:match"
    status, said, _ = cli("sweep", benchmark_folder, "--vary", "rotation", "--levels", "180,0", "--draws", 2, *methods)
    assert status == 0 and "±" in said and (tmp_path / "sweep.pdf").read_bytes().startswith(b"%PDF")
    clean, _, turned, own = rows = rows_of(tmp_path / "sweep.csv")
    assert [row["level"] for row in rows] == ["0", "0", "180", "180"] and own["method"] == "'=1+1"
    assert float(turned["geodesic_error"]) > float(clean["geodesic_error"])
    assert float(clean["miou_spread"]) == 0 < float(turned["miou_spread"])
    assert all(float(row["miou_low"]) <= float(row["miou"]) <= float(row["miou_high"]) for row in rows)
    assert cli("evaluate", benchmark_folder, *methods[:2], "--fresh", "--out", "report")[0] == 0
    assert rows_of(tmp_path / "report" / "table.csv")[0]["miou"] == clean["miou"]


def test_a_method_that_fails_under_a_harm_is_named_and_the_rest_is_drawn(cli, benchmark_folder, tmp_path):
    (tmp_path / "own.py").write_text(NEAREST)
    given = "--vary", "resolution", "--vary", "noise", "--pairs", 1, "--method", "own.py:picky", "--out", "s.png"
    status, _, said = cli("sweep", benchmark_folder, *given)
    rows = rows_of(tmp_path / "s.csv")
    assert status == 1 and "AssertionError" in said and (tmp_path / "s.png").exists() and len(rows) == 10
    assert [(row["miou"] == "0", row["failed"] != "0") for row in rows[:5:4]] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--vary", "dust"], "no harm called 'dust'"),
        (["--vary", "holes", "--levels", "100"], "from 0 to 90"),
        (["--vary", "noise", "--levels", "nan"], "cannot be nan"),
        (["--vary", "noise", "--levels", "a"], "must be numbers"),
        (["--vary", "all", "--levels", "1"], "one at a time"),
        (["--draws", "2"], "go with --vary"),
    ],
)
def test_bad_options_are_named(cli, benchmark_folder, words, cause):
    status, _, said = cli("sweep", benchmark_folder, *words)
    assert status == 2 and cause in said


def test_runs_that_differ_only_in_their_seed_are_one_curve(tmp_path):
    model, matchers = load_checkpoint(checkpoint_file("psmal-xyz")).model, {}
    for name, seed, steps in (("fast-0", 0, 9), ("fast-1", 1, 9), ("long", 2, 99), ("early", 3, 5), ("late", 3, 5)):
        path = tmp_path / f"{name}.safetensors"
        save_checkpoint(path, model, {"preset": {"seed": seed, "anchors": {"steps": steps}}})
        matchers[name] = Matcher(path)
    matchers["icp"] = Matcher("icp")
    alone = {name: [name] for name in ("long", "early", "late", "icp")}
    assert seed_groups(matchers, dict.fromkeys(matchers)) == {"fast (2 runs)": ["fast-0", "fast-1"]} | alone
    labelled = seed_groups(matchers, dict.fromkeys(matchers) | {"long": "Ours", "late": "Ours"})
    assert labelled["Ours (2 runs)"] == ["long", "late"]


def test_the_workbench_keeps_each_harms_curves_and_asks_before_it_replaces(benchmark_folder, tmp_path):
    bench = opened(benchmark_folder, session=Session(columns=(Column(checkpoint="assignment"),)))
    stress = bench.stress
    for stress.harm, stress.pairs in (("holes", 1), ("noise", 1)):
        stress.start(bench.session)
        settle(bench)
    stress.harm = "holes"
    assert_array_equal([point.level for point in stress.points(bench.session)], HARMS["holes"].levels)
    assert not stress.points(bench.session.changed(dataset="another"))
    (tmp_path / "holes.csv").write_text("mine")
    bench.exporting.submit(WriteStress(tuple(stress.points(bench.session)), tmp_path / "holes.pdf"))
    assert settle(bench).exporting.question and (tmp_path / "holes.csv").read_text() == "mine"


@pytest.mark.skipif(bool(MISSING), reason=f"needs {MISSING}")
def test_the_window_draws_and_saves_stress_curves(benchmark_folder, tmp_path):
    with virtual_display() as display, Driver(display, tmp_path, benchmark_folder, "--method", "assignment") as window:
        window.matched()
        window.click("Stress")
        window.fill("##pairs", 1)
        window.click("Run##stress")
        window.settled()
        window.click("Save…##stress")
        window.answer("curves.pdf")
        assert window.until(lambda state: state["notice"])["error"] is None
    assert [row["level"] for row in rows_of(tmp_path / "curves.csv")] == ["0", "0.25", "0.5", "1", "2"]


@pytest.mark.parametrize("inside_out", [False, True])
@pytest.mark.parametrize("level", [1, 2, 3])
def test_noise_does_not_turn_a_shape_inside_out(small_pair, level, inside_out):
    for draw in range(6):
        noisy = harmed(small_pair, "noise", level, draw)
        assert (faces_to_reverse(Shape(noisy.vertices, noisy.faces[:, :: -1 if inside_out else 1])) == inside_out).all()
