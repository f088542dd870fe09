"""The opening view, and the turn to a vertex."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from echomatch_core import Match, Shape
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.maps.correspondence import Correspondence
from echoviewer.compute.solved import Result, Solved
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.poses import facing, facing_both, opening_poses
from echoviewer.views.surfaces import form

UP = np.array([0.0, 1, 0])
TURNS = Rotation.random(2, random_state=0).as_matrix()


@pytest.fixture(scope="module")
def body():
    return animal(0, 1700).skin


def solved_of(body, normals, offset):
    """Two cuts, each in a frame of its own, whose match has failed: it is the truth, end for end."""
    cuts = [plane_cut(body, np.array(normal), np.median(body.vertices @ normal) - offset) for normal in normals]
    shapes = tuple(Shape(cut.vertices @ own.T, cut.faces) for (cut, _), own in zip(cuts, TURNS, strict=True))
    true, wrong = [], []
    for (own, kept), (_, other) in (cuts, cuts[::-1]):
        place = np.full(len(body), -1)
        place[other] = np.arange(len(other))
        true.append(SideTruth.from_map(place[kept], 1))
        order, nearest = true[-1].sources[np.argsort(own.vertices[true[-1].sources, 0])], place[kept]
        nearest[order] = nearest[order[::-1]]
        wrong.append(Correspondence.of_map(nearest, nearest >= 0))
    result = Result("", Match(*wrong), (np.zeros(0), np.zeros(0)))
    return Solved(None, shapes, shapes, Truth(*true, "1"), None, (result,), tuple(TURNS @ UP))


def degrees_apart(poses):
    return np.degrees(Rotation.from_matrix(poses[0] @ TURNS[0] @ (poses[1] @ TURNS[1]).T).magnitude())


def in_sight(shape, pose, vertices):
    seen = Placement(shape, Rect(0, 0, 400, 400), pose, 190, (200, 200)).visible(vertices)
    return seen & (form(shape).normals[vertices] @ pose[2] > 0.2)


@pytest.mark.parametrize("side", [1, -1])
def test_the_overlap_opens_toward_the_camera(body, side):
    """They share one flank, and A has more of its surface on the other."""
    solved = solved_of(body, [(0.01, 0, 0.001), (0, 0, side)], 0)
    poses = opening_poses(solved, None)
    assert degrees_apart(poses) < 3
    for shape, pose, truth in zip(solved.shapes, poses, (solved.truth.a, solved.truth.b), strict=True):
        assert in_sight(shape, pose, truth.sources[::4]).mean() > 0.45


def test_two_halves_face_alike_though_their_match_has_failed(body):
    solved = solved_of(body, [(0, 0, 1), (0, 0, -1)], 0.02)
    assert degrees_apart(opening_poses(solved, None)) < 3
    misread = replace(solved, ups=(solved.ups[0], -solved.ups[1]))
    assert degrees_apart(opening_poses(misread, None)) < 3


def test_any_vertex_is_turned_into_sight(body):
    vertices = np.random.default_rng(0).choice(len(body), 40)
    seen = [in_sight(body, facing(body, vertex, np.eye(3)), np.array([vertex]))[0] for vertex in vertices]
    assert np.mean(seen) >= 0.95


def test_two_shapes_turn_together_to_a_vertex_and_its_partner(body):
    shapes = [Shape(body.vertices @ own.T, body.faces) for own in TURNS]
    vertex = int(body.vertices[:, 2].argmin())
    poses = facing_both([(shape, vertex, own.T) for shape, own in zip(shapes, TURNS, strict=True)])
    assert degrees_apart(poses) < 1 and in_sight(shapes[1], poses[1], np.array([vertex]))[0]
