"""The bundled default, through the public names: its laws, and what it does with awkward input."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import EchoSettings, InputError, Match, Matcher, Shape, crop, load_shape
from echomatch_core.datasets.cuts import geodesic_patch, largest_piece
from echomatch_core.datasets.demo import cut_pair, demo_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.evaluation.metrics import iou, score
from echomatch_core.geometry.mesh import surface_area
from echomatch_core.matching.match import ARRAY_NAMES
from echomatch_core.shapes.remeshing import simplified, subdivided

from builders import box, on_a_floor


@pytest.mark.parametrize("name", ["default", "psmal-xyz", "psmal-xyz-echo"])
def test_bundled_checkpoints_match_the_demo(name):
    pair = demo_pair()
    scored = score(pair, Matcher(name).match(pair.a, pair.b))
    assert scored.iou > 0.85
    assert scored.geodesic_error < 0.05


def test_the_arrays_agree_with_one_another(small_pair, small_match):
    for name in ARRAY_NAMES:
        on_a = "a_to_b" in name or (name.endswith("_a") and "b_to_a" not in name)
        assert getattr(small_match, name).shape == (len(small_pair.a if on_a else small_pair.b),)
    assert_array_equal(small_match.a_to_b, np.where(small_match.overlap_a > 0.5, small_match.nearest_a_to_b, -1))
    assert 0 <= small_match.nearest_a_to_b.min() <= small_match.nearest_a_to_b.max() < len(small_pair.b)


def test_the_order_of_the_shapes_does_not_matter(small_pair, small_match):
    other = Matcher("default", "cpu").match(small_pair.b, small_pair.a).swapped()
    for name in ARRAY_NAMES:
        assert_array_equal(getattr(other, name), getattr(small_match, name))


def renumbered(shape):
    order = np.random.default_rng(0).permutation(len(shape))
    return Shape(shape.vertices[order], np.argsort(order)[shape.faces]), np.argsort(order)


def as_soup(shape):
    corners = np.arange(shape.faces.size).reshape(-1, 3)
    return Shape(shape.vertices[shape.faces].reshape(-1, 3), corners), np.unique(shape.faces, return_index=True)[1]


def moved(change):
    return lambda shape: (Shape(change(shape.vertices), shape.faces), np.arange(len(shape)))


SAME_SURFACE = {
    "moved": moved(lambda points: points + np.array([1e4, -3e5, 7])),
    "millimetres": moved(lambda points: points * 1000),
    "turned": moved(lambda points: Rotation.from_rotvec((1.1, -2, 0.4)).apply(points.copy())),
    "z up": moved(lambda points: points[:, [2, 0, 1]]),
    "renumbered": renumbered,
    "rewound": lambda shape: (Shape(shape.vertices, shape.faces[:, ::-1]), np.arange(len(shape))),
    "soup": as_soup,
}


@pytest.mark.parametrize("change", SAME_SURFACE)
def test_the_answer_is_independent_of(change, matcher, small_pair, small_match):
    changed, place = SAME_SURFACE[change](small_pair.a)
    match = matcher.match(changed, small_pair.b)
    same = (match.nearest_a_to_b[place] == small_match.nearest_a_to_b).mean()
    assert same > (0.9 if change == "soup" else 0.99)  # soup cannot say that two fans of a border share a vertex
    assert np.abs(match.overlap_a[place] - small_match.overlap_a).mean() < 0.005
    assert np.abs(match.overlap_b - small_match.overlap_b).mean() < 0.005


@pytest.mark.parametrize("remesh", [lambda s: simplified(s, len(s) // 2), subdivided], ids=["coarser", "finer"])
def test_remeshing_leaves_the_answer_all_but_unchanged(remesh, matcher):
    pair = cut_pair(2)
    before, changed = matcher.match(pair.a, pair.b), remesh(pair.a)
    after, place = matcher.match(changed, pair.b), KDTree(changed.vertices).query(pair.a.vertices)[1]
    assert iou(after.a_to_b[place] >= 0, before.a_to_b >= 0) > 0.88
    assert iou(after.b_to_a >= 0, before.b_to_a >= 0) > 0.88
    gaps = pair.b.vertices[after.nearest_a_to_b[place]] - pair.b.vertices[before.nearest_a_to_b]
    assert np.linalg.norm(gaps[before.a_to_b >= 0], axis=1).mean() < 0.025


def test_a_dense_mesh_gets_a_map_that_is_finer_than_its_working_copy(matcher):
    pair = cut_pair(2)
    a, b = (subdivided(subdivided(shape)) for shape in (pair.a, pair.b))
    match, count = matcher.match(a, b), len(matcher.encode(a).working.shape)
    assert len(np.unique(match.a_to_b)) > 2 * count and len(np.unique(match.overlap_a)) > 2 * count
    gaps = b.vertices[match.nearest_a_to_b[pair.truth.a.sources]] - pair.b.vertices[pair.truth.a.targets]
    assert np.linalg.norm(gaps, axis=1).mean() < 0.03


def test_left_stays_left_on_complete_bodies(matcher):
    body = animal(3, 3000)
    a, b = body.posed(1), body.posed(6)
    match, side = matcher.match(a, b), body.skin.vertices[:, 2]
    clear = np.abs(side) > 0.02
    assert (np.sign(side[match.nearest_a_to_b]) == np.sign(side))[clear].mean() > 0.97
    assert (match.a_to_b >= 0).mean() > 0.9


def test_a_piece_of_a_tenth_of_the_area_is_found_on_its_body(matcher):
    body = animal(3)
    whole, posed = body.posed(1), body.posed(6)
    piece, origin = largest_piece(posed, geodesic_patch(posed, posed.vertices[:, 0].argmax(), 0.1))
    assert surface_area(piece) < 0.11
    match = matcher.match(piece, whole)
    assert np.linalg.norm(whole.vertices[match.nearest_a_to_b] - whole.vertices[origin], axis=1).mean() < 0.06


def test_paws_that_a_gap_parts_from_their_body_are_still_found(matcher):
    body = animal(3)
    whole, posed = body.posed(1), body.posed(6)
    depths = body.skin.vertices[:, 1]
    heights = (depths.max() - depths) / np.ptp(depths)
    scan = crop(posed, np.abs(heights - 0.12) < 0.02)
    paws = (heights < 0.12) & ~scan.cropped
    match = matcher.match(scan, whole)
    assert np.linalg.norm(whole.vertices[match.nearest_a_to_b] - whole.vertices, axis=1)[paws].mean() < 0.05


@pytest.mark.parametrize("size", [1, 7, 100, 1024])
def test_the_head_accepts_any_l(size, body_matcher, small_pair):
    match = body_matcher.match(small_pair.a, small_pair.b, EchoSettings(neighbours=size))
    assert score(small_pair, match).iou > 0.75


def warning(matcher, a, b):
    return matcher.match(a, b).warning


def test_only_hopeless_pairs_get_a_warning(matcher, body_matcher, small_pair):
    body = animal(3).posed(1)
    nose, paw = body.vertices[:, 0].argmax(), (body.vertices @ (-0.3, 1, 0)).argmax()
    head, leg = (largest_piece(body, geodesic_patch(body, tip, 0.09))[0] for tip in (nose, paw))
    for own in (matcher, body_matcher):
        assert warning(own, leg, head)
        assert "floor" not in warning(own, small_pair.a, box())
        assert warning(own, small_pair.a, small_pair.b) is None
    assert "floor" in warning(body_matcher, on_a_floor(small_pair.a), small_pair.b)
    assert warning(matcher, on_a_floor(small_pair.a), small_pair.b) is None


def test_the_compass_points_up(body_matcher, small_pair):
    turn = Rotation.from_rotvec((0.5, 2, -1))
    up = body_matcher.up(Shape(turn.apply(small_pair.a.vertices.copy()), small_pair.a.faces))
    assert up @ turn.apply((0, -1, 0)) > 0.85


def test_a_crop_equals_a_scan_without_the_floor(matcher, small_pair, small_match):
    scan, count = on_a_floor(small_pair.a), len(small_pair.a)
    match = matcher.match(crop(scan, np.arange(len(scan)) >= count), small_pair.b)
    assert_array_equal(match.a_to_b[:count], small_match.a_to_b)
    assert_array_equal(match.b_to_a, small_match.b_to_a)
    assert len(match.a_to_b) == len(scan)
    assert (match.nearest_a_to_b[count:] == -1).all() and not match.overlap_a[count:].any()


def test_a_saved_match_opens_whole(small_pair, small_match, tmp_path):
    small_match.save(tmp_path / "m.npz")
    loaded = Match.load(tmp_path / "m.npz", small_pair.b, small_pair.a).swapped()
    for name in ARRAY_NAMES:
        assert_array_equal(getattr(loaded, name), getattr(small_match, name))
    assert loaded.provenance == small_match.provenance
    with pytest.raises(InputError, match="is not a match of"):
        Match.load(tmp_path / "m.npz", small_pair.a, Shape(small_pair.b.vertices + 1, small_pair.b.faces))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [(Shape(np.eye(3), []), "no faces"), (Shape(np.outer(range(3), (1, 1, 1)), [(0, 1, 2)]), "no area")],
)
def test_what_cannot_be_matched_is_named(shape, cause, matcher, small_pair):
    with pytest.raises(InputError, match=cause):
        matcher.match(shape, small_pair.b)


def test_every_public_case_that_loads_matches_in_its_own_numbering(shared, matcher, body_matcher, small_pair):
    cases = json.loads((shared / "mesh-cases" / "expected.json").read_text())
    for index, name in enumerate(name for name, case in cases.items() if case["loads"]):
        own = body_matcher if index % 4 else matcher  # which searches long for what is not there
        match = own.match(load_shape(shared / "mesh-cases" / name), small_pair.b)
        assert len(match.a_to_b) == cases[name]["vertices"], name
        assert np.isfinite(match.overlap_a).all() and match.nearest_b_to_a.max() < len(match.a_to_b), name
