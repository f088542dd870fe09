import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from echomatch_core import InputError, Shape, crop
from echomatch_core.geometry.geodesics import distances_between, distances_from
from echomatch_core.geometry.mesh import area_vectors, surface_area
from echomatch_core.geometry.operators import gradient_matrices, tangent_frames
from echomatch_core.shapes.crop import crop_by_rules, floor_of
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.shapes.remeshing import simplified, subdivided
from echomatch_core.shapes.surface_points import SurfacePoints, projected
from echomatch_core.shapes.working import CENTRED_AREA, mended, working_copy

from builders import box, grid, joined, on_a_floor, sphere


def test_the_spectrum_of_a_sphere():
    operators = compute_operators(sphere(), 30)
    assert_allclose(operators.eigenvalues[:16], np.repeat([0, 2, 6, 12], [1, 3, 5, 7]), rtol=0.02, atol=1e-4)
    assert_allclose(operators.basis.T * operators.mass @ operators.basis, np.eye(30), atol=1e-5)


def test_a_mesh_with_fewer_vertices_than_eigenpairs_is_padded():
    operators = compute_operators(box(), 20)
    assert operators.basis.shape == (8, 20) and not operators.basis[:, 8:].any()


def test_the_gradient_of_a_linear_function():
    sheet, slope = grid(9, 8.0), np.array([2.0, 0, -3.0])
    found = np.stack([matrix @ (sheet.vertices @ slope) for matrix in gradient_matrices(sheet)], axis=1)
    assert_allclose(found, tangent_frames(sheet) @ slope, atol=1e-3)


def test_limited_searches_find_the_true_distances(small_pair):
    shape = joined(small_pair.a, sphere(1))
    first, second = np.random.default_rng(0).integers(len(shape), size=(2, 400))
    found = distances_between(shape, first, second)
    assert_allclose(found, distances_from(shape, first)[np.arange(400), second])
    assert_array_equal(np.isinf(found), (first < len(small_pair.a)) != (second < len(small_pair.a)))


def test_a_valid_mesh_is_used_as_it_is_in_the_file_frame(small_pair):
    odd = Shape(small_pair.a.vertices * 3 + 5, small_pair.a.faces[:, ::-1])
    copy = working_copy(odd, "file")
    assert_array_equal(copy.shape.vertices, odd.vertices.astype(np.float32))
    assert_array_equal(copy.shape.faces, odd.faces)


def test_soup_is_welded_and_wound_outward():
    ball = sphere()
    corners = np.arange(ball.faces.size).reshape(-1, 3)
    corners[::3] = corners[::3, ::-1]
    soup = Shape(ball.vertices[ball.faces].reshape(-1, 3), corners)
    copy = mended(soup)
    assert len(copy.shape) == len(ball)
    assert_array_equal(copy.shape.vertices[copy.from_file], soup.vertices)
    assert ((area_vectors(copy.shape) * copy.shape.vertices[copy.shape.faces[:, 0]]).sum(axis=1) > 0).all()


def test_closed_surfaces_that_touch_stay_apart():
    assert len(mended(joined(box(), Shape(box().vertices + np.array([1, 0, 0]), box().faces))).shape) == 16


@pytest.mark.parametrize("shape", [box(), sphere(5)], ids=["tiny", "large"])
def test_any_size_gets_a_working_copy_of_usual_size(shape):
    copy = working_copy(shape, "centred")
    assert 800 <= len(copy.shape) <= 6000
    assert surface_area(copy.shape) == pytest.approx(CENTRED_AREA)
    assert np.linalg.norm(shape.vertices[copy.to_file[copy.from_file]] - shape.vertices, axis=1).max() < 0.15


def test_subdividing_keeps_the_surface():
    assert surface_area(subdivided(box())) == pytest.approx(surface_area(box()))


@pytest.mark.parametrize("rule", ["floor", "pieces", "y>{top}"])
def test_each_rule_removes_the_floor_and_nothing_else(small_pair, rule):
    body = Shape(small_pair.a.vertices * (1.6 if rule == "pieces" else 1), small_pair.a.faces)
    scan = on_a_floor(body)
    cropped = crop_by_rules(scan, [rule.format(top=body.vertices[:, 1].max() + 0.01)]).cropped
    assert_array_equal(cropped, np.arange(len(scan)) >= len(body))


def test_a_body_alone_has_no_floor(small_pair):
    assert not any(floor_of(shape).any() for shape in (small_pair.a, small_pair.b, sphere(), grid(9)))


def test_bad_crops_are_named():
    with pytest.raises(InputError, match="leaves nothing"):
        crop(box(), np.ones(8, dtype=bool))
    with pytest.raises(InputError, match="is no crop"):
        crop_by_rules(box(), ["w<3"])


def test_points_on_a_simplified_surface_are_found_on_its_triangles(small_pair):
    mesh, rng = simplified(subdivided(small_pair.a), 900), np.random.default_rng(0)
    faces, weights = rng.integers(len(mesh.faces), size=2000), rng.dirichlet(np.ones(3), 2000)
    points = SurfacePoints(faces, weights).positions(mesh)
    found = projected(points, KDTree(mesh.vertices).query(points)[1], mesh).positions(mesh)
    assert (np.linalg.norm(found - points, axis=1) < 1e-9).mean() > 0.97
