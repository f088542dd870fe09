"""Point clouds, very large meshes, complete shapes, and what `check` says."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal

from echomatch_core import InputError, Matcher, Shape, crop
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.demo import cut_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.truth import Pair, SideTruth, Truth
from echomatch_core.evaluation.metrics import iou, score
from echomatch_core.geometry.geodesics import distances_between
from echomatch_core.geometry.mesh import groups, half_edges, unit, vertex_normals
from echomatch_core.shapes.clouds import cloud_border, cloud_surface
from echomatch_core.shapes.crop import crop_by_rules
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.operators import working_operators
from echomatch_core.shapes.remeshing import clustered, simplified, subdivided
from echomatch_core.shapes.shape import submesh
from echomatch_core.shapes.working import CENTRED_AREA, working_copy
from echomatch_core.threads import side_by_side
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train
from echoviewer.views.catalogue import TITLES
from echoviewer.views.surfaces import form, painted_surface
from echoviewer.workbench.workbench import Workbench

from builders import grid, joined, on_a_floor, sphere, write_pair


def cloud(shape):
    return Shape(shape.vertices, [], name=shape.name)


@pytest.mark.parametrize("count", [2000, 20_000])
def test_points_on_a_sphere_have_its_area_normals_and_spectrum(count):
    points = Shape(unit(np.random.default_rng(0).normal(size=(count, 3))) * 3 + 100, [])
    surface, working = cloud_surface(points, True), working_copy(points, "centred")
    assert surface.area == pytest.approx(36 * np.pi, rel=0.1)
    assert ((vertex_normals(surface.mesh) * unit(surface.mesh.vertices - 100)).sum(axis=1) > 0.9).mean() > 0.99
    eigenvalues = working_operators(working, 9, linked=False).eigenvalues * CENTRED_AREA / (4 * np.pi)
    assert eigenvalues == pytest.approx([0, 2, 2, 2, 6, 6, 6, 6, 6], rel=0.2 if count < 6000 else 0.03, abs=1e-3)


def test_a_sheet_of_points_has_its_border_and_its_distances():
    sheet = cloud(grid(30))
    surface = cloud_surface(sheet, True)
    border, reach = cloud_border(surface.mesh), np.abs(surface.mesh.vertices).max(axis=1)
    assert border[reach == 0.5].all() and not border[reach < 0.45].any()
    assert distances_between(sheet, np.array([0]), np.array([899])) == pytest.approx(2**0.5)


def test_clouds_match_as_their_meshes_do(matcher):
    pair = cut_pair(2)
    for a, b in ((cloud(pair.a), pair.b), (cloud(pair.a), cloud(pair.b))):
        scored = score(pair, matcher.match(a, b))
        assert scored.iou > 0.75 and scored.geodesic_error < 0.05


def test_a_dense_noisy_cloud_with_strays_matches_in_its_own_numbering(matcher):
    pair, rng = cut_pair(2), np.random.default_rng(0)
    drawn = trimesh.sample.sample_surface(trimesh.Trimesh(pair.a.vertices, pair.a.faces), 40_000, seed=0)[0]
    points = np.vstack([pair.a.vertices, drawn + rng.normal(0, 5e-4, drawn.shape), rng.normal(size=(30, 3))])
    match = matcher.match(Shape(points, []), pair.b)
    assert iou(match.a_to_b[: len(pair.a)] >= 0, pair.truth.a.overlap) > 0.75


def test_strays_and_copies_of_points_change_nothing(matcher, small_pair):
    clean, count = cloud(small_pair.a), len(small_pair.a)
    strays = np.vstack([np.random.default_rng(0).uniform(-1, 1, (10, 3)), (50, 0, 0)])
    expected = matcher.match(clean, small_pair.b).a_to_b
    for points in (np.vstack([clean.vertices, strays]), np.tile(clean.vertices, (7, 1))):
        assert (matcher.match(Shape(points, []), small_pair.b).a_to_b[:count] == expected).mean() > 0.95
    first, second = np.array([0, 9]), np.array([500, 77])
    repeated = distances_between(Shape(points, []), first + count, second + 3 * count)
    assert repeated == pytest.approx(distances_between(clean, first, second))


def test_a_clouds_floor_is_cropped(small_pair, matcher):
    scan = crop_by_rules(cloud(on_a_floor(small_pair.a)), ["floor"])
    assert_array_equal(scan.cropped, np.arange(len(scan)) >= len(small_pair.a))
    assert_array_equal(matcher.match(scan, small_pair.b).nearest_a_to_b < 0, scan.cropped)
    with pytest.raises(InputError, match="leaves nothing"):
        crop(scan, scan.used)


def test_points_on_a_line_are_refused(matcher, small_pair):
    with pytest.raises(InputError, match="do not lie on a surface"):
        matcher.match(Shape(np.outer(range(50), (1, 2, 3)), []), small_pair.b)


def test_a_cloud_is_drawn_as_points_in_every_view_and_exported(small_pair, tmp_path, cli):
    for name, shape in (("a", cloud(small_pair.a)), ("b", cloud(small_pair.b))):
        save_off(shape, tmp_path / f"{name}.off")
    bench = Workbench(inline=True)
    bench.open_paths([str(tmp_path / "a.off"), str(tmp_path / "b.off")])
    bench.poll()
    bench.pick(0, 5)
    for view in TITLES:
        bench.show(view)
        for cell in bench.pair.board.cells.values():
            drawn = painted_surface(cell.shape, cell.painting)
            pieces = np.bincount(groups(len(drawn.points), half_edges(drawn.faces)))
            assert (pieces == 6).all() and len(pieces) >= len(cell.shape)  # the bent view draws both clouds
            assert view == "bent" or len(pieces) == len(cell.shape)
    assert cli("export", "a.off", "b.off", "--kinds", "all", "--out", "files")[0] == 0
    assert cli("a.off", "b.off", "--screenshot", "points.png")[0] == 0


def test_two_meshes_that_are_simplified_at_once_stay_themselves():
    meshes = sphere(5), grid(100)
    for together, mesh in zip(side_by_side(lambda mesh: simplified(mesh, 500), meshes), meshes, strict=True):
        assert_array_equal(together.vertices, simplified(mesh, 500).vertices)


def test_clustering_keeps_surfaces_apart_that_nearly_touch():
    sheet = grid(120)
    coarse = clustered(joined(sheet, Shape(sheet.vertices + np.array([0, 1e-5, 0]), sheet.faces)), 2000)
    assert 1000 < len(coarse) < 3000 and groups(len(coarse), half_edges(coarse.faces)).max() == 1


def test_a_very_large_mesh_is_shown_coarsely_and_mapped_finely(tmp_path, small_pair):
    large = subdivided(subdivided(subdivided(cut_pair(1, 3600).a)))
    save_off(large, tmp_path / "a.off")
    save_off(small_pair.b, tmp_path / "b.off")
    bench = Workbench(inline=True)
    bench.open_paths([str(tmp_path / "a.off"), str(tmp_path / "b.off")])
    bench.poll()
    (result,), shown = bench.pair.solved.results, bench.pair.solved.shapes[0]
    assert len(large) > 90_000 and len(form(shown).faces) < len(large.faces) / 2
    inside = result.match.a_to_b >= 0
    assert (
        len(np.unique(result.match.a.points[inside], axis=0)) > 0.95 * inside.sum() > 10_000
    )  # so there are no blocks


def test_geodesic_errors_cross_seams_but_never_a_gap():
    ball = sphere(2)
    soup = Shape(ball.vertices[ball.faces].reshape(-1, 3), np.arange(ball.faces.size).reshape(-1, 3))
    first, second = np.array([0, 5]), np.array([700, 333])
    assert distances_between(soup, first, second) == pytest.approx(
        distances_between(ball, *(ball.faces.ravel()[x] for x in (first, second)))
    )
    assert np.isinf(distances_between(joined(ball, ball), first, second % len(ball) + len(ball))).all()


def test_the_authors_frame_too_welds_seams_and_mends_the_winding(small_pair):
    shape = small_pair.a
    mixed = Shape(shape.vertices, np.where(np.arange(len(shape.faces))[:, None] % 3, shape.faces, shape.faces[:, ::-1]))
    assert (vertex_normals(working_copy(mixed, "file").shape) * vertex_normals(shape)).sum(axis=1).min() > 0.99
    left = shape.vertices[shape.faces[:, 0], 0] < np.median(shape.vertices[:, 0])
    split = joined(*(submesh(shape, shape.faces[part])[0] for part in (left, ~left)))
    assert len(split) > len(shape) >= len(working_copy(split, "file").shape) - 5


@pytest.mark.parametrize("name", ["default", "psmal-xyz"])
def test_complete_shapes_come_out_right_with_no_flag(name):
    body, matcher = animal(3), Matcher(name)
    whole, other = body.posed(1), body.posed(6)
    both = matcher.match(whole, other)
    assert min((both.a_to_b >= 0).mean(), (both.b_to_a >= 0).mean()) > 0.97
    piece, origin = plane_cut(other, np.array([0.8, 0, 0.6]), 0)
    match = matcher.match(piece, whole)
    assert (match.a_to_b >= 0).mean() > 0.97 and iou(match.b_to_a >= 0, np.isin(np.arange(len(whole)), origin)) > 0.88


def test_a_model_with_no_head_learns_from_the_echo_itself(tmp_path):
    changes = [
        "model.head=null",
        "model.extractor={width: 8, blocks: 1, dropout: 0}",
        "model.features=8",
        "model.eigenpairs=12",
    ]
    changes += [
        "pairs.steps=40",
        "pairs.samples=1",
        "pairs.rate=0.01",
        "pairs.losses={functional_map: 0, contrastive: 0}",
    ]
    data = tmp_path / "train"
    body = animal(0, 1500)
    write_pair(
        data, Pair(body.posed(0), body.posed(1), Truth(*[SideTruth.from_map(np.arange(1500), 1.0)] * 2, "")), "a", "b"
    )
    train(load_preset("paper", changes), data, tmp_path / "run")
    log, matcher = RunFolder(tmp_path / "run").log(), Matcher(tmp_path / "run")
    assert log[-1]["overlap"] < 0.8 * log[0]["overlap"] and not list(matcher.model.head.parameters())
    assert (matcher.match(body.posed(0), body.posed(1)).a_to_b >= 0).all()


def test_check_says_what_is_mended_and_goes_on_past_a_bad_file(cli, small_pair, tmp_path):
    scan = on_a_floor(small_pair.a)
    save_off(
        Shape(np.vstack([scan.vertices, (9, 9, 9)]), np.vstack([scan.faces, scan.faces[:2]])), tmp_path / "scan.off"
    )
    save_off(sphere(4), tmp_path / "ball.off")
    status, said, errors = cli("check", "scan.off", "gone.off", "ball.off")
    assert status == 2 and "gone.off" in errors
    for words in ("1 stray vert", "2 repeated", "2 separate pieces", "floor", "closed.\n  Nothing needs mending"):
        assert words in said
