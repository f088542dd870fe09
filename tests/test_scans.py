"""`default` on each group of scans that a stranger brings. The shapes are generated."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from echomatch_core import EchoSettings, Hints, Match, Matcher, Shape
from echomatch_core.datasets import creatures, scanner
from echomatch_core.datasets.bodies import at_unit_area
from echomatch_core.datasets.scan_pairs import PlacedScan, true_map
from echomatch_core.evaluation.metrics import iou
from echomatch_core.geometry.mesh import area_vectors, lengths, unit
from echomatch_core.registration.causes import NOTHING_SHARED
from echomatch_core.shapes.remeshing import subdivided

from builders import box
from hands import hand

FRONT, ASKEW = (0.3, 0.2, 1), (-0.5, 0.4, 1)


@pytest.fixture(scope="module")
def poses():
    posed = hand(12, 2500)
    return [at_unit_area(posed(pose)) for pose in (0, 1)]


def made_thing(seed):
    rng = np.random.default_rng(seed)
    return at_unit_area(creatures.posed(creatures.body_plan(rng, made=True), 0, rng))


def placed(scan, template, rng):
    places = np.column_stack([scan.origins.positions(template), unit(area_vectors(template))[scan.origins.faces]])
    places[scan.origins.faces < 0, :3] = rng.normal(0, 1000, 3)
    return PlacedScan(scan.shape, places)


def view(mesh, toward, template=None, seen=None, seed=0):
    rng = np.random.default_rng(seed)
    scan = scanner.depth_scan(seen or mesh, scanner.Camera(unit(np.array(toward, dtype=float)), 0.011), rng)
    return placed(scanner.of_subject(scan, mesh), template or mesh, rng)


def turn(seed):
    return Rotation.random(rng=np.random.default_rng(seed)).as_matrix()


def figures(match, a, b):
    """The error and the IoU, times 100, as the mean of both directions."""
    rows = []
    for own, other, found, masked in (
        (a, b, match.nearest_a_to_b, match.a_to_b),
        (b, a, match.nearest_b_to_a, match.b_to_a),
    ):
        true = true_map(own, other)
        gaps = lengths(other.shape.vertices[found] - other.shape.vertices[true])[true >= 0]
        rows.append((gaps.mean(), iou(masked[: len(true)] >= 0, true >= 0)))
    return 100 * np.mean(rows, axis=0)


def assert_solved(match, a, b):
    error, overlap = figures(match, a, b)
    assert error < 6 and overlap > 60 and match.warning is None and match.confidence > 0.5


@pytest.fixture(scope="module")
def posed_views(poses):
    return view(poses[0], FRONT), view(poses[1], ASKEW, poses[0]).turned(turn(1))


@pytest.mark.parametrize(("seed", "units"), [(3, 1), (4, 1000), (5, 1 / 25.4)])
def test_two_views_of_a_rigid_thing_give_its_transform(matcher, seed, units):
    thing, motion = made_thing(seed), np.eye(4)
    a, b = view(thing, (1, 0.5, 0.2)), view(thing, (0.4, 1, -0.2))
    motion[:3] = units * np.column_stack([turn(seed), (3, -2, 1)])
    match = matcher.match(a.shape, Shape(b.shape.vertices @ motion[:3, :3].T + motion[:3, 3], b.shape.faces))
    assert_solved(match, a, b)
    assert match.finding.kind == "rigid" and match.finding.scale == pytest.approx(units, rel=0.01)
    assert (
        lengths(np.column_stack([a.shape.vertices, np.ones(len(a.shape))]) @ (match.transform - motion).T).max()
        < 0.005 * units
    )


def test_two_poses_are_bent_onto_each_other(matcher, posed_views):
    a, b = posed_views
    match = matcher.match(a.shape, b.shape)
    assert_solved(match, a, b)
    assert match.finding.kind == "bent" and match.transform is None
    inside = match.a_to_b >= 0
    assert np.median(lengths(match.a.bent[inside] - b.shape.vertices[match.a_to_b[inside]])) < 0.01


def test_a_view_lies_on_the_whole_in_other_units(matcher, poses, posed_views):
    whole = placed(scanner.whole(poses[1]), poses[0], np.random.default_rng(0)).turned(turn(2))
    match = matcher.match(posed_views[0].shape, Shape(370 * whole.shape.vertices, whole.shape.faces))
    assert_solved(match, posed_views[0], whole)
    assert match.finding.scale == pytest.approx(370, rel=0.08)


def test_clouds_with_strays(matcher, posed_views):
    rng = np.random.default_rng(0)
    clouds = [np.vstack([x.shape.vertices, rng.uniform(-0.4, 0.4, (50, 3))]) for x in posed_views]
    match = matcher.match(*(Shape(points, []) for points in clouds))
    for own, other, found in ((*posed_views, match.nearest_a_to_b), (*posed_views[::-1], match.nearest_b_to_a)):
        true, points = true_map(own, other), clouds[other is posed_views[1]]
        assert lengths(points[found[: len(true)]] - points[true])[true >= 0].mean() < 0.06
    assert match.warning is None and iou(match.a_to_b[:-50] >= 0, true_map(*posed_views) >= 0) > 0.6


def test_the_floor_and_the_clutter_come_out_unmatched(matcher, poses):
    rng, scans = np.random.default_rng(0), []
    for mesh, toward in zip(poses, ((0.3, 0.6, 1), (-0.4, 0.7, 1)), strict=True):
        scene = scanner.scene(mesh, np.array([0.0, 1, 0]), [scanner.box(rng)], True, rng)
        scans.append(view(mesh, toward, poses[0], scene).turned(turn(len(scans))))
    match = matcher.match(scans[0].shape, scans[1].shape)
    assert_solved(match, *scans)
    clutter = lengths(scans[0].places) > 10
    assert clutter.mean() > 0.4 and (match.a_to_b[clutter] >= 0).mean() < 0.03


@pytest.mark.parametrize(("seed", "variety", "kept"), [(11, 1.0, 1), (12, 1.0, 0.67), (13, 0.3, 0.67)])
def test_two_things_of_a_kind_and_two_specimens(matcher, seed, variety, kept):
    rng = np.random.default_rng(seed)
    plan = creatures.body_plan(rng, made=False)
    template, *meshes = (
        at_unit_area(creatures.posed(creatures.individual(plan, strength, rng), 0, rng))
        for strength in (0, variety, variety)
    )
    a = placed(scanner.cut_by_plane(scanner.whole(meshes[0]), kept, rng), template, rng)
    b = placed(scanner.whole(meshes[1]), template, rng).turned(turn(seed))
    assert figures(matcher.match(a.shape, b.shape), a, b)[0] < 6


@pytest.mark.parametrize("seed", [3, 4])
def test_unrelated_things_get_no_overlap_and_a_warning(matcher, posed_views, seed):
    match = matcher.match(posed_views[0].shape, view(made_thing(seed), FRONT).shape)
    assert (match.a_to_b < 0).all() and (match.b_to_a < 0).all()
    assert match.warning == NOTHING_SHARED and match.confidence < 0.5 and (match.nearest_a_to_b >= 0).all()


def test_a_vase_is_not_trusted_to_face_one_way(matcher):
    profile = [(0, 0), *((0.3 + 0.12 * np.sin(6 * z), z) for z in np.linspace(0, 1, 30)), (0, 1)]
    turned = trimesh.creation.revolve(profile, sections=40)
    vase = at_unit_area(Shape(turned.vertices, turned.faces))
    match = matcher.match(view(vase, (1, 0.5, 0.6)).shape, view(vase, (0.4, 1, 0.7)).turned(turn(0)).shape)
    assert match.confidence < 0.5 and "slides on itself" in match.warning and (match.a_to_b >= 0).mean() > 0.5


def test_a_symmetry_gives_a_second_hypothesis(matcher):
    a = at_unit_area(subdivided(subdivided(subdivided(subdivided(box())))))
    b = Shape(a.vertices @ turn(0).T, np.random.default_rng(0).permutation(a.faces))
    first, second = (matcher.match(a, b, rank=rank) for rank in (0, 1))
    assert first.finding.rivals >= 1 and second.finding.rank == 1 and "symmetry" in first.warning
    assert lengths(b.vertices[first.nearest_a_to_b] - b.vertices[second.nearest_a_to_b]).mean() > 0.1
    clicks = [(int(v), int(v)) for v in (0, 3, 5)]
    told = matcher.match(a, b, hints=Hints(pairs=tuple(clicks)))
    assert lengths(b.vertices[told.nearest_a_to_b] - b.vertices).mean() < 0.02


def test_a_match_repeats_exactly_and_is_saved_with_its_verdict(matcher, posed_views, tmp_path):
    shapes = [own.shape for own in posed_views]
    match, early = matcher.match(*shapes), []
    again = Matcher("default", "cpu").match(*(replace(own) for own in shapes), preview=early.append)
    assert_array_equal(again.a_to_b, match.a_to_b)
    assert_array_equal(again.b.overlap, match.b.overlap)
    match.save(tmp_path / "m.npz")
    loaded = Match.load(tmp_path / "m.npz")
    assert (loaded.confidence, loaded.warning, loaded.finding.kind) == (match.confidence, None, "bent")
    assert len(early) <= 1


def test_the_neighbourhood_moves_the_echo_and_the_overlap_and_never_the_map(matcher, posed_views):
    a, b = (own.shape for own in posed_views)
    small, usual, large = (matcher.match(a, b, EchoSettings(neighbours=size)) for size in (1, None, 256))
    assert small.a.echo.mean() < usual.a.echo.mean() < large.a.echo.mean()
    assert (small.a_to_b >= 0).sum() < (usual.a_to_b >= 0).sum() < (large.a_to_b >= 0).sum()
    assert_allclose(small.nearest_a_to_b, large.nearest_a_to_b)
    true = true_map(*posed_views) >= 0
    assert usual.a.echo[true].mean() > usual.a.echo[~true].mean() + 0.3
