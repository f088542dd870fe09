"""A scan as it really comes has the working copy of its clean form, and no mend harms a clean shape."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core import InputError, Matcher, Shape, load_shape
from echomatch_core.benchmark.clouds import scanned_cloud
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.scanner import Camera, depth_scan
from echomatch_core.evaluation.metrics import score
from echomatch_core.geometry.mesh import edge_keys, half_edges, lengths, surface_area, unit, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.lifting import lifted
from echomatch_core.shapes.files import load_paint, save_off
from echomatch_core.shapes.grains import grains
from echomatch_core.shapes.mending import faces_to_reverse
from echomatch_core.shapes.mends import Mend
from echomatch_core.shapes.remeshing import simplified, subdivided
from echomatch_core.shapes.shape import submesh
from echomatch_core.shapes.working import CENTRED_AREA, mended, working_copy
from echoviewer.document.session import Column, Session
from echoviewer.views.mends import SWATCHES
from echoviewer.views.surfaces import painted_surface
from echoviewer.workbench.workbench import Workbench

from builders import box, grid, joined, sphere


@pytest.fixture(scope="module")
def body():
    mesh = animal(1, 2000).posed(0)
    return Shape(mesh.vertices / np.sqrt(surface_area(mesh)), mesh.faces)


def drawn(mesh, count):
    return trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False), count, seed=0)[0]


def copy_of(*points, normals=None):
    return working_copy(Shape(np.vstack(points), [], normals=normals), "centred")


def area(copy):
    return copy.unit**2 * CENTRED_AREA


def of_trimesh(mesh):
    return Shape(mesh.vertices, mesh.faces)


def view(body, jump=4.5, distance=100.0):
    camera = Camera(unit(np.array([0.5, 0.3, 1])), 0.011, distance, 0.1, jump)
    return depth_scan(body, camera, np.random.default_rng(0)).shape


def rim_of(mesh):
    directed = half_edges(mesh.faces)
    keys, counts = np.unique(edge_keys(directed), return_counts=True)
    return directed[np.isin(edge_keys(directed), keys[counts == 1])].T


def with_back_layer(mesh, depth):
    count, (tail, head) = len(mesh), rim_of(mesh)
    rim = [np.c_[head, tail, tail + count], np.c_[head, tail + count, head + count]]
    vertices = np.vstack([mesh.vertices, mesh.vertices - depth * vertex_normals(mesh)])
    return Shape(vertices, np.vstack([mesh.faces, mesh.faces[:, ::-1] + count, *rim]))


def exactly_lifted(a, b, move=lambda points: points):
    """The match from A to B of a method that has found the true motion."""
    copies = own, other = working_copy(a, "centred"), working_copy(b, "centred")
    bent = (move(own.shape.vertices * own.unit + own.origin) - other.origin) / other.unit
    nearest = KDTree(other.shape.vertices).query(bent)[1]
    return lifted(Correspondence(nearest, np.ones(len(bent)), None, bent, bent), (a, b), copies, True)


@pytest.mark.parametrize("count", [8000, 40_000])
def test_a_cloud_that_is_dense_at_one_end_keeps_the_other(body, count):
    points = drawn(body, count)
    dense = points[:, 0] < np.quantile(points[:, 0], 0.3)
    copy = copy_of(points[dense], points[~dense][::27])
    assert copy.kept[dense.sum() :].mean() > 0.9 and area(copy) > 0.7


@pytest.mark.parametrize(("count", "share"), [(3000, 0.02), (3000, 0.12), (3000, 0.3), (15_000, 0.3)])
def test_outliers_are_set_aside(body, count, share):
    points, (low, high) = drawn(body, count), (body.vertices.min(axis=0) - 0.1, body.vertices.max(axis=0) + 0.1)
    outliers = np.random.default_rng(0).uniform(low, high, (int(count * share / (1 - share)), 3))
    copy, far = copy_of(points, outliers), KDTree(points).query(outliers)[0] > 0.04
    assert copy.kept[:count].mean() > 0.99 and copy.kept[count:][far].mean() < 0.05
    assert area(copy) == pytest.approx(1, abs=0.13) and "stray points" in copy.notes[-1]


@pytest.mark.parametrize(("count", "margin"), [(40, 0), (60, 0.5), (150, 0.1), (150, 2)])
def test_a_few_outliers_around_one_view_make_no_surface(body, count, margin):
    points = view(body).vertices
    low, high = points.min(axis=0), points.max(axis=0)
    outliers = np.random.default_rng(0).uniform(low - margin * (high - low), high + margin * (high - low), (count, 3))
    assert area(copy_of(points, outliers)) == pytest.approx(area(copy_of(points)), rel=0.05)


def noisy(shape, deviation, seed=0):
    return Shape(shape.vertices + np.random.default_rng(seed).normal(0, deviation, (len(shape), 3)), shape.faces)


@pytest.mark.parametrize("deviation", [0.01, 0.015])
@pytest.mark.parametrize(("dense", "simplify"), [(False, True), (True, True), (True, False)])
def test_heavy_noise_leaves_a_meshs_scale_as_it_was(body, deviation, dense, simplify):
    scan = noisy(subdivided(body) if dense else body, deviation)
    copy = working_copy(scan, "centred", simplify)
    assert surface_area(scan) > 1.4 and area(copy) == pytest.approx(1, abs=0.15)
    assert "smoothed away heavy noise" in copy.notes and (copy.mends == Mend.SMOOTHED).all()


def test_noise_of_many_edges_length_leaves_a_dense_meshs_scale(body):
    scan = noisy(subdivided(subdivided(body)), 0.025)
    assert surface_area(scan) > 50 and area(working_copy(scan, "centred")) == pytest.approx(1, abs=0.15)


def test_noise_that_seems_to_bulge_inward_reverses_no_face(body):
    dense = subdivided(subdivided(body))
    assert not any(faces_to_reverse(noisy(dense, 0.02, seed)).any() for seed in (84, 109))  # each by over 3 deviations


@pytest.mark.parametrize("count", [3000, 20_000])
def test_heavy_noise_is_taken_from_a_cloud(count):
    points = unit(np.random.default_rng(1).normal(size=(count, 3)))
    copy = working_copy(noisy(Shape(points, []), 0.03), "centred")
    assert (lengths(copy.shape.vertices * copy.unit + copy.origin) - 1).std() < 0.015
    assert (copy.mends == Mend.SMOOTHED).mean() > 0.97 and "smoothed away heavy noise" in copy.notes


def test_coarse_detail_and_slight_noise_are_not_smoothed(body):
    coarse = simplified(body, 900)
    for shape in (coarse, noisy(body, 0.002), Shape(drawn(body, 1000), []), noisy(Shape(drawn(body, 5000), []), 0.001)):
        copy = working_copy(shape, "centred")
        assert_allclose(copy.shape.vertices * copy.unit + copy.origin, shape.vertices[copy.to_file], atol=0.003)
        assert "smoothed away heavy noise" not in copy.notes


def test_a_noisy_pair_matches_about_as_the_clean_one(small_pair):
    matcher, size = Matcher("psmal-xyz"), small_pair.truth.b.scale
    clean = score(small_pair, matcher.match(small_pair.a, small_pair.b))
    harmed = score(small_pair, matcher.match(noisy(small_pair.a, 0.015 * size), noisy(small_pair.b, 0.015 * size)))
    assert harmed.geodesic_error < clean.geodesic_error + 0.03


@pytest.mark.parametrize(("frames", "noise"), [(3, 5e-4), (5, 1.5e-3), (12, 2e-3)])
def test_merged_frames_count_as_one(body, frames, noise):
    points, rng = drawn(body, 1500), np.random.default_rng(0)
    merged, one = copy_of(*(points + rng.normal(0, noise, points.shape) for _ in range(frames))), copy_of(points)
    assert merged.kept.mean() > 0.98 and len(merged.shape) < 1700
    assert area(merged) == pytest.approx(area(one), rel=0.08)


def test_junk_keeps_its_number_and_is_never_in_the_overlap(body):
    points = drawn(body, 1200) + np.array([0, 0, 2])
    junk = np.vstack([np.zeros((2000, 3)), np.full((50, 3), np.nan), [(3, 0, 2), (np.inf, 0, 0)]])
    clean, dirty, method = Shape(points, []), Shape(np.vstack([junk, points]), []), Matcher("icp")
    match, expected = method.match(dirty, body), method.match(clean, body)
    assert_array_equal(match.a_to_b, np.r_[np.full(len(junk), -1), expected.a_to_b])
    assert_array_equal(match.nearest_b_to_a, expected.nearest_b_to_a + len(junk))
    assert_array_equal(np.isnan(dirty.rows[:, 0]), match.nearest_a_to_b < 0)
    notes = "; ".join(working_copy(dirty, "centred").notes)
    assert "2,000 invalid points" in notes and "51 rows that have no position" in notes
    with pytest.raises(InputError, match="like every other"):
        Shape(np.full((20, 3), np.nan), [])


def test_a_speck_far_from_a_mesh_is_junk_and_a_strand_of_them_on_it_is_not(body):
    top = body.vertices[body.vertices[:, 1].argmax()]
    specks = [Shape(box().vertices * 0.005 + top + (0, y, 0), box().faces) for y in (*np.arange(0, 0.1, 0.01), 0.5)]
    assert_array_equal(exactly_lifted(joined(body, *specks), body).overlap[-88:] > 0.5, [True] * 80 + [False] * 8)


@pytest.mark.parametrize("camera", [(0, 0, 0), (5, -3, 1)], ids=["origin", "elsewhere"])
def test_faces_that_run_to_invalid_pixels_are_cut(body, camera):
    part = mended(view(body)).shape
    (tail, head), count = rim_of(part), len(part)
    fans = np.c_[head, tail, count + np.arange(len(tail))]
    vertices = np.vstack([part.vertices - np.array([1, 0.6, 2]), np.zeros((len(tail), 3))]) + camera
    copy = working_copy(Shape(vertices, np.vstack([part.faces, fans])), "centred")
    assert area(copy) == pytest.approx(surface_area(part)) and (copy.mends[count:] == Mend.INVALID).all()
    assert f"cut {len(fans)} faces that run to invalid" in "; ".join(copy.notes)


@pytest.mark.parametrize("distance", [100.0, 2.5], ids=["far", "perspective"])
def test_faces_across_a_jump_in_depth_are_cut(body, distance):
    clean, webbed = view(body, 4.5, distance), view(body, np.inf, distance)
    copy = working_copy(webbed, "centred")
    assert surface_area(webbed) > 1.15 * surface_area(clean) and "jumps in depth" in "; ".join(copy.notes)
    assert area(copy) == pytest.approx(surface_area(clean), rel=0.04)


@pytest.mark.parametrize("depth", [0.004, 0.012])
@pytest.mark.parametrize("kind", ["view", "half"])
def test_a_back_layer_is_set_aside(body, kind, depth):
    half = submesh(body, body.faces[(body.vertices[body.faces, 0] > np.median(body.vertices[:, 0])).all(axis=1)])[0]
    front = mended(view(body) if kind == "view" else half).shape
    copy = working_copy(with_back_layer(front, depth), "centred")
    assert copy.kept[: len(front)].mean() > 0.88 and copy.kept[len(front) :].mean() < 0.12


def test_a_cavity_is_matched_only_where_both_shapes_have_it():
    skin, ball = sphere(4), sphere(3)
    skin = Shape(skin.vertices * (1, 0.7, 0.5), skin.faces)
    hollow, turn = joined(skin, Shape(0.3 * ball.vertices + (0.2, 0, 0), ball.faces)), Rotation.from_rotvec((1, 2, 3))

    def move(points):
        return 10 * turn.apply(np.array(points)) + 4

    assert working_copy(hollow, "centred").notes == ("set aside 642 vertices of hidden surface",)
    both = exactly_lifted(hollow, Shape(move(hollow.vertices), hollow.faces), move)
    assert_array_equal(both.masked(0.5), np.arange(len(hollow)))
    assert_allclose(both.bent, move(hollow.vertices), atol=1e-6)
    assert_array_equal(exactly_lifted(hollow, skin).inside(0.5), np.arange(len(hollow)) < len(skin))
    assert exactly_lifted(skin, hollow).nearest.max() < len(skin)


def test_a_cavity_behind_a_small_opening_is_set_aside():
    turns = np.linspace(0.06, np.pi, 40)
    outer, inner = (np.c_[np.sin(turns), np.cos(turns)] * radius for radius in (1, 0.7))
    flask = of_trimesh(trimesh.creation.revolve(np.vstack([outer[::-1], inner]), sections=40))
    copy, radii = working_copy(flask, "centred"), lengths(flask.vertices)
    assert copy.kept[radii > 0.9].all() and copy.kept[radii < 0.9].mean() < 0.1


@pytest.mark.parametrize("noise", ["last bit", 1e-6, 1e-4])
def test_corners_that_nearly_coincide_are_welded(body, noise):
    rng, corners = np.random.default_rng(0), (body.vertices + 3)[body.faces].reshape(-1, 3).astype(np.float32)
    if noise == "last bit":
        corners = np.where(rng.random(corners.shape) < 0.1, np.nextafter(corners, np.float32(9)), corners)
    else:  # blocks, each a little out of place
        block = np.floor(8 * corners.reshape(-1, 3, 3).mean(axis=1)) @ (1, 7, 49)
        corners = corners + noise * np.sin(np.repeat(block, 3)[:, None] * (1, 2, 3))
    copy = mended(Shape(corners, np.arange(len(corners)).reshape(-1, 3)))
    assert (len(copy.shape), len(copy.shape.faces)) == (len(body), len(body.faces))


def lathed(*outline):
    return of_trimesh(trimesh.creation.revolve(np.vstack(outline), sections=48))


_ARC = np.c_[np.cos(np.linspace(0, np.pi / 2, 20)), np.sin(np.linspace(0, np.pi / 2, 20))]
CLEAN = {
    "shaft": lambda: lathed(_ARC[::-1] * (1, -1), _ARC + np.array([0, 30])),
    "vase on the origin": lambda: lathed([(0, 0)], _ARC * (5, 2)),
    "spike at the origin": lambda: lathed([(0, 0)], _ARC + np.array([0, 9])),
    "hat": lambda: lathed(np.c_[np.linspace(2, 1, 9), np.zeros(9)], _ARC * (1, 0.2) + (0, 3)),
    "thin limb": lambda: of_trimesh(trimesh.creation.torus(1, 0.02, 200, 8)),
    "washer": lambda: of_trimesh(trimesh.creation.annulus(1, 1.3, 0.2, sections=256)),
    "plate": lambda: with_back_layer(grid(25), 0.01),
    "boxes that touch": lambda: joined(
        *(mended(Shape(box().vertices + np.array([0, 0, z]), box().faces)).shape for z in (0, 0.4))
    ),
    "sheets that touch": lambda: joined(grid(20), Shape(grid(20).vertices + np.array([0, 1e-5, 0]), grid(20).faces)),
}


@pytest.mark.parametrize("name", CLEAN)
def test_no_mend_harms_a_clean_shape(name):
    shape = CLEAN[name]()
    copy = working_copy(shape, "centred", simplify=False)
    assert not copy.mends.any() and area(copy) == pytest.approx(surface_area(shape))


def test_a_clouds_own_normals_are_used_if_they_are_sound():
    ball = sphere(4)
    bowl = ball.vertices[ball.vertices[:, 2] < -0.2]

    def inward(points, normals):
        copy = copy_of(points, normals=normals)
        return ((vertex_normals(copy.shape) * points[copy.to_file]).sum(axis=1) < 0).mean()

    assert inward(bowl, -bowl) == 1  # as a camera over it saw it, which the points alone cannot tell
    signs = np.random.default_rng(0).choice((-1, 1), (len(bowl), 1))
    for unsound in (None, 0 * bowl, np.nan * bowl, signs * bowl, np.tile((1, 0, 0), (len(bowl), 1))):
        assert inward(bowl, unsound) == 0
    assert inward(ball.vertices, -ball.vertices) == 0
    assert Shape(bowl, [], normals=bowl) != Shape(bowl, [], normals=-bowl)


def test_a_huge_cloud_is_lifted_by_grains_and_keeps_its_detail(body, monkeypatch):
    monkeypatch.setattr("echomatch_core.shapes.grains._MOST_SINGLE", 1000)
    monkeypatch.setattr("echomatch_core.shapes.grains._CELLS", 5000)
    cloud = Shape(np.vstack([drawn(body, 20_000), np.full((9, 3), np.nan)]), [])
    match = exactly_lifted(cloud, body)
    assert len(grains(cloud).firsts) < 9000 and (match.nearest[-9:] == -1).all()
    assert lengths(body.vertices[match.nearest] - cloud.vertices)[:-9].mean() < 0.015
    assert_allclose(match.bent[:-9], cloud.vertices[:-9], atol=1e-3)


@pytest.fixture
def faulty(body, tmp_path):
    """A mesh with a cavity, and a cloud with junk."""
    hollow = joined(sphere(4), Shape(0.4 * sphere(3).vertices, sphere(3).faces))
    save_off(hollow, tmp_path / "a.off")
    np.save(tmp_path / "b.npy", np.vstack([drawn(body, 900) + 1, np.zeros((9, 3)), (3, 1, 1), (np.nan,) * 3]))
    return "a.off", "b.npy"


def test_check_names_each_mend_and_paints_it(faulty, cli, tmp_path):
    status, said, _ = cli("check", *faulty, "--out", "seen")
    assert status == 0 and all(words in said for words in ("642 vertices of hidden", "9 invalid", "1 rows", "stray"))
    colours, written = (
        load_paint(tmp_path / "seen/b.npy.mends.ply").colours,
        load_shape(tmp_path / "seen/b.npy.mends.ply"),
    )
    assert_allclose(colours[[0, -3, -2]], [SWATCHES[mend][0] for mend in (Mend.NONE, Mend.INVALID, Mend.STRAY)])
    assert np.flatnonzero(written.missing).tolist() == [910] and "exists" in cli("check", "a.off", "--out", "seen")[2]


def test_the_window_lays_hidden_surface_open(faulty, tmp_path):
    bench = Workbench(Session(columns=(Column(checkpoint="icp"),)), inline=True)
    bench.open_paths([str(tmp_path / name) for name in faulty])
    bench.poll()
    bench.show("mends")
    mesh, cloud = (painted_surface(cell.shape, cell.painting) for cell in bench.pair.board.cells.values())
    corners = mesh.points[mesh.faces].reshape(-1, 3)
    assert lengths(corners[lengths(corners) > 0.9].mean(axis=0)) > 0.4  # half of the skin is gone
    assert np.isclose(mesh.colours[mesh.faces[-1]], SWATCHES[Mend.HIDDEN][0]).all()
    assert np.isclose(cloud.colours, SWATCHES[Mend.STRAY][0]).all(axis=1).any()


def test_the_benchmarks_cloud_has_its_strays_found(body):
    copy = working_copy(scanned_cloud(body, 20_000), "centred")
    assert 0.01 < (~copy.kept).mean() < 0.025 and area(copy) == pytest.approx(1, abs=0.1)
