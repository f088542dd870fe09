"""What the window makes of a method's hypotheses: the preview, the rank, the bend, the transform and the poses."""

from dataclasses import replace

import numpy as np
import pytest
from benches import opened, settle
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import echoviewer
from echomatch_core import InputError, Matcher, Shape
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.methods.interface import MethodResult
from echomatch_core.methods.on_files import OnFiles
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.files import save_off
from echoviewer.compute.solved import Request
from echoviewer.compute.solving import solve
from echoviewer.compute.upright import compass_ups
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Session
from echoviewer.figures.notes import notes_of
from echoviewer.panels.turning import Turning
from echoviewer.views.bent import bend_of
from echoviewer.views.colours import GAINED, LOST, TARGET
from echoviewer.views.poses import opening_poses, turn
from echoviewer.views.surfaces import painted_surface
from echoviewer.views.tuning import effect, reach
from echoviewer.views.wording import how_found

from builders import on_a_floor, sphere

TURN = Rotation.from_rotvec((0.9, -1.7, 0.6)).as_matrix()
DOUBT = "It could be $back_to$ front. Click a true pair."


def move(rank):
    """From the slab to its copy; and the same after a half turn, which is a symmetry."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = 25 * TURN @ turn(2, np.pi * rank), (7, 8, 9)
    return matrix


def moved(points, matrix):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


class TwoWays(OnFiles):
    """Rigid, with a rival. Its first hypothesis is the rival."""

    @property
    def provenance(self):
        return {"method": "two ways"}

    def match(self, a, b, query):
        if query.preview:
            query.preview(self.read(a.working.shape, b.working.shape, 1))
        return self.read(a.working.shape, b.working.shape, query.rank)

    def read(self, a, b, rank=0):
        def one_way(source, target, matrix):
            bent = moved(source.vertices, matrix)
            return Correspondence(KDTree(target.vertices).query(bent)[1], np.ones(len(source)), bent=bent)

        finding = Finding("rigid", 25.0, move(rank), (0.9, 0.4)[rank], (None, DOUBT)[rank], rank, 1)
        return MethodResult(one_way(a, b, move(rank)), one_way(b, a, np.linalg.inv(move(rank))), finding=finding)


@pytest.fixture
def slab():
    return Shape(sphere(3).vertices * (3, 1.5, 0.5), sphere(3).faces)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """What a stand-in for a method gives must not be kept for other tests, nor take their results."""
    monkeypatch.setenv("ECHOVIEWER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def slabs(slab, own_cache, tmp_path, monkeypatch):
    """Every checkpoint is `TwoWays`."""
    monkeypatch.setattr("echoviewer.compute.solving.matcher_of", lambda *_: Matcher(TwoWays()))
    monkeypatch.setattr("echoviewer.compute.solving.compass_ups", lambda *_: None)
    save_off(slab, tmp_path / "a.off")
    save_off(Shape(moved(slab.vertices, move(0)), slab.faces), tmp_path / "b.off")
    return tmp_path / "a.off", tmp_path / "b.off"


def finding(bench, column=0):
    return settle(bench).pair.solved.results[column].match.finding


def test_a_rank_belongs_to_its_column_and_pair_is_saved_and_is_undone(slabs, tmp_path):
    bench = opened(*slabs, cache=Cache())
    bench.pair.add_column(Column(checkpoint="default"))
    settle(bench).editing.next_hypothesis(1)
    assert (finding(bench, 0).rank, finding(bench, 1).rank) == (0, 1)
    bench.pair.change_column(1, label="the other way")
    bench.save_session(tmp_path / "s.yaml")
    assert finding(opened(tmp_path / "s.yaml", cache=Cache()), 1).rank == 1

    bench.open_paths([str(slabs[0])] * 2)
    assert finding(bench, 1).rank == 0
    bench.open_paths(list(map(str, slabs)))
    assert finding(bench, 1).rank == 1
    bench.editing.next_hypothesis(1)
    assert finding(bench, 1).rank == 0
    bench.editing.undo()
    assert finding(bench, 1).rank == 1
    bench.editing.remove(0, np.arange(len(bench.pair.solved.shapes[0])) == 0)
    assert finding(bench, 1).rank == 0  # the ranking is a new one


def test_with_no_rival_there_is_no_step(pair_files):
    bench = opened(*pair_files, session=Session(columns=(Column(checkpoint="bodies"),)))
    with pytest.raises(InputError, match="No other hypothesis"):
        bench.editing.next_hypothesis()


def test_the_first_hypothesis_is_shown_as_improving_and_the_compass_comes_last(pair_files, own_cache, monkeypatch):
    events, request = [], Request.of(Session(), Inputs(a=str(pair_files[0]), b=str(pair_files[1])))
    monkeypatch.setattr("echoviewer.compute.solving.recorded_ups", lambda _: None)
    monkeypatch.setattr("echoviewer.compute.solving.compass_ups", lambda *_: events.append("compass"))
    final = solve(request, Cache(), early=events.append)
    shapes, first, whole, last = events
    assert not shapes.results and first.results[0].improving and not first.is_whole
    assert first.results[0].match.a.inside(0.5).any() and first.results[0].label == "default"
    assert whole.is_whole and whole.results[0].match is final.results[0].match and last == "compass"


def test_the_bent_view_measures_in_the_targets_units(slabs, slab):
    bench = opened(*slabs, cache=Cache())
    bench.show("bent")
    assert how_found(finding(bench)) == "Rigid. Scale: 1 on A is 25.0 on B."
    subject, result = bench.pair.subject, bench.pair.solved.results[0]
    assert bend_of(subject, result).mean_distance < 1e-6
    assert bench.pair.board.legends[0].bars[0].title == "distance, in B's units"

    outward = moved(slab.vertices * 1.1, move(0))
    swollen = replace(result, match=replace(result.match, a=replace(result.match.a, bent=outward)))
    assert bend_of(subject, swollen).distances[slab.vertices[:, 0].argmax()] == pytest.approx(0.3 * 25, rel=0.01)
    unbent = replace(result, match=replace(result.match, a=replace(result.match.a, bent=None)))
    assert_allclose(bend_of(subject, unbent).places, moved(slab.vertices, move(0)), atol=0.05)

    bench.pair.display(source="b")
    assert bench.pair.board.column_titles == ("B on A", "B")
    assert "A's units" in bench.pair.board.legends[0].bars[0].title


def test_the_target_shows_where_the_bent_shape_does_not_cover_it(pair_files, small_pair, small_match):
    bench = opened(*pair_files)
    bench.show("bent")
    cell = bench.pair.board.cells[0, 1]
    bare = np.isclose(painted_surface(cell.shape, cell.painting).colours, TARGET).all(axis=1).sum()
    assert (small_match.b_to_a < 0).sum() <= bare < 0.8 * len(small_pair.b)
    drawn = np.asarray(echoviewer.picture(small_pair.a, small_pair.b, small_match, "bent", width=400, legend=False))
    is_blue = drawn[..., 2].astype(int) - drawn[..., 0] > 35
    assert is_blue[:, 200:].sum() > 200 and not is_blue[:, :200].any()


def test_a_transform_and_a_warning_are_exported_and_drawn(cli, slabs, tmp_path):
    status, said, _ = cli("export", *slabs, "--out", "x", "--kinds", "all")
    assert status == 0 and "confidence 0.90" in said and not (tmp_path / "x" / "features_a.npy").exists()
    assert_array_equal(np.loadtxt(tmp_path / "x" / "a_to_b_transform.txt"), move(0))
    assert_allclose(np.loadtxt(tmp_path / "x" / "b_to_a_transform.txt") @ move(0), np.eye(4), atol=1e-9)

    bench = opened(*slabs, cache=Cache())
    bench.editing.next_hypothesis()
    settle(bench).save_session(tmp_path / "s.yaml")
    notes = notes_of(bench.pair.board)
    assert notes.under == {(0, 0): "confidence 0.40, see note 1"} and notes.footnotes == (f"1. {DOUBT}",)
    assert DOUBT in cli("figure", "s.yaml", "--out", "f.png", "--width", 300)[2]
    assert DOUBT in cli("export", "s.yaml", "--out", "y")[2]
    assert (tmp_path / "y" / "a_to_b.txt").read_text().partition("\n")[0].endswith(f"0.40; warning: {DOUBT}")


def test_every_hypothesis_of_default_is_explained_by_a_click(pair_files, tmp_path):
    save_off(sphere(4), ball := tmp_path / "ball.off")  # on which any weights find several ways to lay an animal
    ranks = []
    for rank, files in enumerate((pair_files, (pair_files[0], ball))):
        bench = opened(*files)
        bench.pair.change_inputs(ranks=(("default", rank),))
        result = settle(bench).pair.solved.results[0]
        ranks.append(result.match.finding.rank)
        assert result.tuning.recorded == result.match.provenance["settings"]
        for side, vertex in ((side, vertex) for side in (0, 1) for vertex in range(0, 900, 150)):
            bench.pick(side, vertex)
            assert bench.pair.subject.trip(result).echo == pytest.approx(result.side(side).echo[vertex], abs=0.05)
    assert ranks == [0, 1]


def test_a_click_on_a_floor_makes_no_trip(small_pair, pair_files, tmp_path):
    save_off(on_a_floor(small_pair.a), tmp_path / "scan.off")
    bench = opened(tmp_path / "scan.off", pair_files[1])
    bench.pick(0, len(small_pair.a) + 5)
    result = bench.pair.solved.results[0]
    assert bench.pair.subject.trip(result) is None and all(link.end is None for link in bench.pair.board.links)
    assert "floor" not in (result.match.warning or "")


def test_the_slider_shows_what_it_changes(pair_files):
    bench = opened(*pair_files)
    usual = bench.pair.solved.results[0]
    bench.pair.tune(neighbours=1)
    settle(bench).show("tuned")
    subject, result = bench.pair.subject, bench.pair.solved.results[0]
    found, (before, after) = (
        effect(subject, result),
        (np.append(r.match.a_to_b, r.match.b_to_a) >= 0 for r in (usual, result)),
    )
    assert (found.gained, found.lost) == ((after & ~before).sum(), (before & ~after).sum()) != (0, 0)
    assert found.echo[0] < found.echo[1] / 2 and found.overlap == pytest.approx((after.mean(), before.mean()))
    assert reach(subject, usual)[1] / reach(subject, result)[1] == pytest.approx(usual.tuning.neighbours**0.5)
    cells = bench.pair.board.cells.values()
    colours = np.concatenate([cell.painting.vertex_colours(len(cell.shape)) for cell in cells])
    assert [(colours == own).all(axis=1).sum() for own in (GAINED, LOST)] == [found.gained, found.lost]
    assert all((cell.painting.outline > 0).sum() == 1 for cell in cells)


def test_an_animal_stands_upright_under_a_method_with_no_compass(small_pair, slab, tmp_path):
    for name, shape in zip("ab", (small_pair.a, small_pair.b), strict=True):
        save_off(Shape(shape.vertices @ TURN.T, shape.faces), tmp_path / f"{name}.off")
    bench = opened(tmp_path / "a.off", tmp_path / "b.off", session=Session(columns=(Column(checkpoint="fmap"),)))
    assert all(np.array(pose)[1] @ TURN @ (0, -1, 0) > 0.75 for pose in bench.session.display.poses)
    assert compass_ups((slab, slab), Cache()) is None


def test_any_other_thing_lies_lengthwise_and_shows_its_broad_side(slabs):
    solved = opened(*slabs[::-1], cache=Cache()).pair.solved
    pose = opening_poses(replace(solved, results=()), None)[0] @ TURN
    assert abs(pose[0, 0]) > 0.95 and abs(pose[2, 2]) > 0.9


def test_new_poses_are_turned_to(monkeypatch):
    clock, turning = [0.0], Turning()
    monkeypatch.setattr("echoviewer.panels.turning.time.monotonic", lambda: clock[0])
    start, end = (np.eye(3), np.eye(3)), (turn(1, 2.0), np.eye(3))
    turning.toward(start, "pair", at_once=False)
    assert_allclose(turning.toward(end, "pair", at_once=False), start)
    clock[0] = 0.3
    assert_allclose(turning.toward(end, "pair", at_once=False)[0], turn(1, 1.0), atol=1e-9)
    assert turning.is_under_way and turning.toward(start, "another pair", at_once=False) is start
