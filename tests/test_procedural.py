from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

from echomatch_core.datasets.demo import cut_pair, demo_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import area_vectors, edges, edges_with_counts, groups, half_edges, surface_area, unit
from echomatch_core.shapes.isosurface import isosurface

built = cache(animal)


@pytest.fixture(params=[(0, 5000), (1, 1200), (2, 2500)], ids=str)
def body(request):
    return built(*request.param)


def euler_characteristic(shape):
    return len(shape) - len(edges(shape.faces)) + len(shape.faces)


def volume(shape):
    return (shape.vertices[shape.faces[:, 0]] * area_vectors(shape)).sum() / 3


def lengths(shape, pairs):
    return np.linalg.norm(shape.vertices[pairs[:, 0]] - shape.vertices[pairs[:, 1]], axis=1)


def smallest_angles(shape):
    sides = unit(shape.vertices[shape.faces] - shape.vertices[np.roll(shape.faces, 1, axis=1)])
    return np.degrees(np.arccos(-(sides * np.roll(sides, 1, axis=1)).sum(axis=2))).min(axis=1)


def crossings(shape):
    """How many edges pass through a nearby face."""
    pairs = edges(shape.faces)
    _, near = KDTree(shape.vertices[shape.faces].mean(axis=1)).query(shape.vertices[pairs].mean(axis=1), 12)
    pairs, faces = pairs.repeat(12, axis=0), shape.faces[near.ravel()]
    apart = (pairs[:, :, None] != faces[:, None]).all(axis=(1, 2))
    p, q, a, b, c = shape.vertices[np.hstack([pairs, faces])[apart].T]

    def side(o, u, v, w):
        return (np.cross(u - o, v - o) * (w - o)).sum(axis=1) > 0

    through = (side(p, q, a, b) == side(p, q, b, c)) & (side(p, q, b, c) == side(p, q, c, a))
    return (through & (side(a, b, c, p) != side(a, b, c, q))).sum()


def test_the_isosurface_of_a_torus_has_its_genus_area_and_volume():
    def distance(points):
        return np.hypot(np.hypot(points[:, 0], points[:, 1]) - 1, points[:, 2]) - 0.4

    torus = isosurface(distance, np.outer([-1, 1], [1.4, 1.4, 0.4]), 0.1, 1500)

    assert len(torus) == 1500
    assert euler_characteristic(torus) == 0
    assert np.abs(distance(torus.vertices)).max() < 1e-3
    assert surface_area(torus) == pytest.approx(4 * np.pi**2 * 0.4, rel=0.02)
    assert volume(torus) == pytest.approx(2 * np.pi**2 * 0.4**2, rel=0.03)


def test_the_animal_is_one_closed_surface_of_genus_zero_wound_outward(body):
    shape = body.posed(0)
    pairs, counts = edges_with_counts(shape.faces)

    assert (counts == 2).all()
    assert len(np.unique(half_edges(shape.faces), axis=0)) == 3 * len(shape.faces)
    assert not groups(len(shape), pairs).any()
    assert euler_characteristic(shape) == 2
    assert volume(shape) > 0


def test_a_pose_is_centred_with_unit_area_and_its_head_towards_minus_y(body):
    shape = body.posed(3)

    assert surface_area(shape) == pytest.approx(1)
    np.testing.assert_allclose(shape.vertices.mean(axis=0), 0, atol=1e-12)
    assert shape.vertices[shape.vertices[:, 0].argmax(), 1] < 0


def test_triangles_are_well_shaped(body):
    angles = smallest_angles(body.posed(1))

    assert angles.min() > 12
    assert np.median(angles) > 42


@pytest.mark.parametrize("seed", range(3))
def test_poses_differ_but_are_nearly_isometric_and_do_not_cross_themselves(body, seed):
    first, second = body.posed(seed), body.posed(seed + 1)
    pairs = edges(first.faces)
    stretch = np.abs(np.log(lengths(first, pairs) / lengths(second, pairs)))

    np.testing.assert_array_equal(first.faces, second.faces)
    assert np.linalg.norm(first.vertices - second.vertices, axis=1).mean() > 0.03
    assert np.median(stretch) < 0.04
    assert np.quantile(stretch, 0.95) < 0.3
    assert volume(first) == pytest.approx(volume(second), rel=0.05)
    assert crossings(first) == 0


def test_too_few_vertices_are_refused():
    with pytest.raises(InputError, match="at least"):
        animal(vertices=50)


def test_the_seed_decides_everything():
    first, again, other = (cut_pair(seed, 1200) for seed in (5, 5, 6))

    assert (first.a.digest, first.b.digest) == (again.a.digest, again.b.digest)
    assert first.a.digest != other.a.digest


@pytest.mark.parametrize(
    ("make", "least", "most"),
    [(demo_pair, 0.55, 0.75), (lambda: cut_pair(0, 1200), 0.2, 0.8), (lambda: cut_pair(1, 2000), 0.2, 0.8)],
)
def test_the_true_maps_are_inverse_on_the_overlap_and_keep_edges(make, least, most):
    pair = make()
    for here, there, truth in ((pair.a, pair.b, pair.truth), (pair.b, pair.a, pair.truth.swapped())):
        forth, back = truth.a.as_map(len(here)), truth.b.as_map(len(there))
        shared = forth[here.faces[truth.a.overlap[here.faces].all(axis=1)]]

        np.testing.assert_array_equal(back[truth.a.targets], truth.a.sources)
        assert least <= truth.a.overlap.mean() <= most
        assert set(map(tuple, shared)) <= set(map(tuple, there.faces))
        assert (np.diff(truth.a.targets) < 0).mean() > 0.4
