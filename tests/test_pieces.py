"""Cutting complete shapes into pairs with a known truth."""

import shutil

import numpy as np
import pytest

from echomatch_core import InputError, Shape, load_shape
from echomatch_core.datasets.bodies import at_unit_area
from echomatch_core.datasets.complete import complete_bodies
from echomatch_core.datasets.cuts import seen_from
from echomatch_core.datasets.deformation import Deformer
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.pieces import CUT_KINDS, CutMix, random_piece, true_map
from echomatch_core.geometry.mesh import surface_area
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.remeshing import simplified
from echomatch_core.training.model_labels import model_labelled, place_features

from builders import joined, sphere, write_map


@pytest.fixture(scope="module")
def bodies(poses_folder):
    return list(complete_bodies(poses_folder).values())


@pytest.mark.parametrize("kind", CUT_KINDS)
def test_two_pieces_of_one_pose_map_onto_the_same_places(bodies, kind):
    rng, body = np.random.default_rng(0), bodies[0]
    a, cut_a, _ = random_piece(body, body.shape, CutMix(**{kind: 1, "remeshed": 1, "rough": 1}), rng)
    b, cut_b, _ = random_piece(body, body.shape, CutMix(full=1, remeshed=1), rng)
    partners = true_map(cut_a, cut_b)[0]
    assert (partners >= 0).all()
    assert np.linalg.norm(a.vertices - b.vertices[partners], axis=1).mean() < 0.02
    assert ((true_map(cut_b, cut_a)[0] >= 0).mean() > 0.99) == (kind == "full")


def test_a_camera_does_not_see_what_is_hidden():
    ball = sphere(4)
    both = joined(ball, Shape(ball.vertices * 0.5 - np.array([0, 0, 2]), ball.faces))
    seen = seen_from(both, np.array([0, 0, 10.0]), 0)
    assert not seen[len(ball.faces) :].any()
    assert 0.42 < seen[: len(ball.faces)].mean() < 0.5


def test_a_deformed_body_is_new_but_whole(bodies):
    posed = Deformer(bodies[0]).deformed(bodies[1], 1.0, 2, np.random.default_rng(0))
    assert surface_area(posed) == pytest.approx(1)
    assert 0.01 < np.linalg.norm(posed.vertices - bodies[0].shape.vertices, axis=1).mean() < 0.2


def test_a_model_labels_another_pose(bodies, body_matcher):
    features = [place_features(body_matcher.model, [body], 6, np.eye(3)) for body in bodies[:2]]
    (labelled,) = model_labelled([bodies[1]], features[1], bodies[0], features[0])
    points = bodies[0].shape.vertices
    assert np.linalg.norm(points[labelled.labels] - points, axis=1).mean() < 0.025


def test_make_pairs_keeps_the_range_and_repeats_with_its_seed(cli, poses_folder, tmp_path):
    for out, seed in (("x", 1), ("y", 1), ("z", 2)):
        assert (
            cli("make-pairs", poses_folder, "--out", out, "--count", 3, "--overlap", 0.3, 0.7, "--seed", seed)[0] == 0
        )
    samples = open_dataset(tmp_path / "x").samples
    assert len(samples) == 6
    assert all(0.3 <= sample.load().truth.a.overlap.mean() <= 0.7 for sample in samples)
    x, y, z = ([path.read_bytes() for path in sorted((tmp_path / out).rglob("*.*"))] for out in "xyz")
    assert x == y != z
    assert "is in use" in cli("make-pairs", poses_folder, "--out", "x")[2]


def test_shapes_with_maps_to_a_template(poses_folder, tmp_path):
    from scipy.spatial import KDTree

    template = load_shape(shutil.copy(poses_folder / "pose0.off", tmp_path / "template.off"))
    coarse = simplified(template, 1100)
    save_off(Shape(coarse.vertices * 50, coarse.faces), tmp_path / "coarse.off")
    with pytest.raises(InputError, match="do not share a vertex order"):
        complete_bodies(tmp_path)
    write_map(tmp_path / "maps" / "coarse.txt", KDTree(template.vertices).query(coarse.vertices)[1] + 1)
    first, second = complete_bodies(tmp_path, base=1).values()
    assert (second.from_template >= 0).all()
    gaps = at_unit_area(template).vertices - second.shape.vertices[second.from_template]
    assert len(first.shape) == len(template) and np.linalg.norm(gaps - gaps.mean(axis=0), axis=1).mean() < 0.015
