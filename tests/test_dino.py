"""The renderer, and DINOv2's features, with the real `facebook/dinov2-small`."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from echomatch_core import InputError, Matcher, Shape, with_features
from echomatch_core.datasets.demo import demo_pair
from echomatch_core.evaluation.metrics import score
from echomatch_core.geometry.mesh import unit, vertex_normals
from echomatch_core.model.config import DinoConfig
from echomatch_core.model.features import dino as lifting
from echomatch_core.model.features.cameras import SETTINGS, camera_axes
from echomatch_core.model.features.dino_network import network_folder
from echomatch_core.model.features.rendering import pixels_of_vertices, render
from echomatch_core.training.preset import load_preset
from echomatch_core.training.trainer import train

from builders import TINY_FAST, joined, sphere

CPU, AUTHORS = torch.device("cpu"), SETTINGS["authors"]
TWO_VIEWS = replace(SETTINGS["quick"], angles=((20, 0), (-20, 180)), exact=True)


def frames_of(shape, angles):
    points, normals, axes = (
        torch.tensor(x).float() for x in (shape.vertices, vertex_normals(shape), camera_axes(angles))
    )
    return render(points, normals, torch.tensor(shape.faces), axes, AUTHORS)


def ball(radius, centre=(0, 0, 0), subdivisions=4):
    return Shape(sphere(subdivisions).vertices * radius + centre, sphere(subdivisions).faces)


def test_the_authors_hundred_views_are_these_fifty_twice():
    theirs = [(e, a) for e in range(0, 360, 36) for a in range(0, 360, 36)]
    gaps = np.linalg.norm(camera_axes(theirs)[:, None] - camera_axes(AUTHORS.angles), axis=(2, 3))
    assert_array_equal((gaps < 1e-9).sum(axis=0), [2] * 50)


def test_a_ball_has_the_size_and_the_shades_that_the_authors_camera_gives():
    picture = frames_of(ball(0.25), [(36, 72)]).pictures[0].numpy()
    radius = 256 * np.tan(np.arcsin(0.25 / 0.65))
    assert (picture[..., 0] < 255).sum() == pytest.approx(np.pi * radius**2, rel=0.01)
    assert_allclose(picture[256, 256] / 255, (0.81, 0.81, 0.89), atol=0.005)
    inside_out = frames_of(Shape(ball(0.25).vertices, ball(0.25).faces[:, ::-1]), [(0, 0)]).pictures.numpy()
    assert set(np.unique(inside_out)) - {123} == {round(0.48 * 255), 255}  # the outline grazes the light


def test_up_is_up_and_the_nearer_surface_hides_the_farther():
    near, far = ball(0.08, (0.05, 0.1, 0.2)), ball(0.05, (0.05 * 0.85 / 0.45, 0.1 * 0.85 / 0.45, -0.2))
    frames = frames_of(joined(near, far), [(0, 0)])
    rows, columns = np.nonzero(frames.pictures[0, ..., 0].numpy() < 255)
    assert rows.mean() < 210 and columns.mean() > 275
    seen = pixels_of_vertices(frames, 0.004)[1][0].numpy()
    facing = (unit(np.array([0, 0, 0.65]) - near.vertices) * vertex_normals(near)).sum(axis=1)
    assert seen[: len(near)][facing > 0.3].all() and not seen[: len(near)][facing < -0.2].any()
    assert not seen[len(near) :].any()


def test_each_pixel_shows_a_point_of_the_surface(small_pair):
    shape = Shape(0.5 * small_pair.a.vertices, small_pair.a.faces)
    shown = frames_of(shape, [(0, 0)]).surface[0].numpy()
    shown = shown[np.isfinite(shown[:, 0])][::200] + np.array([0, 0, 0.65])
    gaps = trimesh.proximity.closest_point_naive(trimesh.Trimesh(shape.vertices, shape.faces, process=False), shown)[1]
    assert len(gaps) > 10 and gaps.max() < 1e-4


def test_features_follow_the_vertices_and_not_the_units(dino, small_pair):
    shape, order = small_pair.a, np.random.default_rng(0).permutation(len(small_pair.a))
    features = lifting.dino_features(shape, TWO_VIEWS, CPU)
    moved = lifting.dino_features(Shape(shape.vertices[order] * 40 + 9, np.argsort(order)[shape.faces]), TWO_VIEWS, CPU)
    sizes = np.linalg.norm(features, axis=1) / TWO_VIEWS.gain
    assert features.shape == (len(shape), 384) and 0.5 < sizes.min() <= sizes.max() < 1.0001
    assert np.median(np.linalg.norm(moved - features[order], axis=1)) < 0.01 * TWO_VIEWS.gain
    near, far = (
        np.linalg.norm(features[pairs[:, 0]] - features[pairs[:, 1]], axis=1).mean()
        for pairs in (shape.faces, order[shape.faces])
    )
    assert near < far / 2


def test_features_are_cached_by_content_and_settings(monkeypatch, small_pair):
    calls = []
    monkeypatch.setattr(lifting, "dino_features", lambda mesh, *_: calls.append(1) or mesh.vertices.astype(np.float32))
    shape = Shape(small_pair.a.vertices * 1.2345, small_pair.a.faces)
    for mesh, config in [
        (shape, DinoConfig()),
        (replace(shape, name="a copy"), DinoConfig()),
        (shape, DinoConfig(up="-y")),
        (shape, DinoConfig(setting="authors")),
        (Shape(shape.vertices + 1e-6, shape.faces), DinoConfig()),
    ]:
        lifting.cached_dino(mesh, config, CPU)
    assert len(calls) == 4


def test_offline_the_message_says_what_to_fetch(tmp_path, pair_files):
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "ECHOVIEWER_CACHE": str(tmp_path),
    }
    command = [
        sys.executable,
        "-m",
        "echoviewer",
        "match",
        *pair_files,
        "--checkpoint",
        "psmal-dino",
        "--out",
        tmp_path / "m.npz",
    ]
    ended = subprocess.run(command, env=os.environ | offline | {"ECHOVIEWER_DINO": ""}, capture_output=True, text=True)
    assert ended.returncode == 2 and "Traceback" not in ended.stderr
    assert all(word in ended.stderr for word in ("facebook/dinov2-small", "model.safetensors", "ECHOVIEWER_DINO"))


def test_a_folder_takes_the_hubs_place(dino, tmp_path, monkeypatch):
    monkeypatch.setenv("ECHOVIEWER_DINO", str(tmp_path))
    with pytest.raises(InputError, match=r"dinov2-small has no config\.json"):
        network_folder("facebook/dinov2-small")
    for name in ("small", "base"):
        (tmp_path / f"dinov2-{name}").symlink_to(dino)
    assert lifting.dino_features(sphere(), TWO_VIEWS, CPU).shape == (len(sphere()), 384)
    with pytest.raises(InputError, match="768 channels"):
        lifting.dino_features(sphere(), AUTHORS, CPU)


def test_an_authors_checkpoint_of_768_inputs_takes_dinov2_or_your_own(shared, tmp_path, small_pair):
    stored = torch.load(shared / "parity" / "authors.pth", weights_only=True)
    stored["networks"]["echo_match_net"]["feature_extractor.first_lin.weight"] = torch.eye(128, 768)
    torch.save(stored, tmp_path / "dino.pth")
    matcher = Matcher(tmp_path / "dino.pth", "cpu")
    assert matcher.model.config.dino == DinoConfig(setting="authors", up="+y")
    own = with_features(small_pair.a, np.tile(small_pair.a.vertices, 256))
    assert matcher.views(own) is None and len(matcher.match(own, own).a_to_b) == len(own)


def test_the_bundled_checkpoint_matches_the_demo_and_shows_its_views(dino):
    pair, matcher = demo_pair(), Matcher("psmal-dino")
    scored = score(pair, matcher.match(pair.a, pair.b))
    assert scored.iou > 0.85 and scored.geodesic_error < 0.05
    assert matcher.views(pair.a).shape == (12, 224, 224, 3)


def test_training_gives_dinov2_a_say_in_a_model_that_had_none(dino, poses_folder, tmp_path):
    tiny = [*TINY_FAST, "head=null", "anchors.pieces=2"]
    train(load_preset("fast", tiny), poses_folder, tmp_path / "xyz")
    tuning = ["model.dino.up=-y", f"start_from={tmp_path / 'xyz'}", "anchors.augmentation.dropped_channels=0.5"]
    train(load_preset("fast", [*tiny, *tuning]), poses_folder, tmp_path / "dino")
    weights = Matcher(tmp_path / "dino", "cpu").model.extractor.first.weight
    assert weights.shape[1] == 390 and 0 < weights[:, 6:].abs().max() < 0.05


@pytest.mark.gpu
def test_the_gpu_gives_the_cpus_features(dino, small_pair):
    on_cpu, on_gpu = (lifting.dino_features(small_pair.a, SETTINGS["quick"], torch.device(d)) for d in ("cpu", "cuda"))
    assert np.median((unit(on_cpu) * unit(on_gpu)).sum(axis=1)) > 0.99
