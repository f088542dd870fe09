"""The simulated scanner, glTF skinning, and what is made and trained with them."""

import json

import numpy as np
import pytest
import torch
import trimesh
from numpy.testing import assert_allclose
from safetensors.torch import load_file

from echomatch_core import InputError, Matcher, Shape
from echomatch_core.datasets import scanner
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.scan_pairs import RELATIONS, scan_pair, true_map
from echomatch_core.datasets.subjects import Generated, subjects_of
from echomatch_core.geometry.mesh import area_vectors, lengths
from echomatch_core.io.rigs import read_rig
from echomatch_core.model.scan_inputs import ScanInputs
from echomatch_core.model.scan_net import ScanNet
from echomatch_core.registration.rigid import best_motions
from echomatch_core.shapes.samples import Pyramid, Samples
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder
from echomatch_core.training.trainer import train

from builders import joined, sphere

BONES = 6


def write_rig(path, girth=0.25, sections=16):
    """A tube along z, from 0 to 6, on a chain of bones. Its clip turns the fourth by a right angle about x."""
    profile = [(0, 0), *((girth * (1 + z / 6), z) for z in np.linspace(0, BONES, 25)), (0, BONES)]
    tube = trimesh.creation.revolve(profile, sections=sections)
    joints = np.outer(tube.vertices[:, 2].clip(max=BONES - 1), (1, 0, 0, 0)).astype(np.uint8)
    binds = np.tile(np.eye(4, dtype=np.float32), (BONES, 1, 1))
    binds[:, 3, 2] = -np.arange(BONES)
    arrays = [
        (tube.vertices.astype(np.float32), "VEC3"),
        (tube.faces.astype(np.uint32).ravel(), "SCALAR"),
        (joints, "VEC4"),
        (np.tile(np.uint8([255, 0, 0, 0]), (len(joints), 1)), "VEC4"),
        (binds, "MAT4"),
        (np.float32([0, 1]), "SCALAR"),
        (np.float32([(0.5**0.5, 0, 0, 0.5**0.5)] * 2), "VEC4"),
    ]
    starts, types = (
        np.cumsum([0, *(x.nbytes for x, _ in arrays)]).tolist(),
        {"float32": 5126, "uint32": 5125, "uint8": 5121},
    )
    bones = [
        {"name": f"bone{i}", "translation": [0, 0, min(i, 1)], "children": [i + 1][: BONES - 1 - i]}
        for i in range(BONES)
    ]
    description = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, BONES]}],
        "nodes": [*bones, {"mesh": 0, "skin": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}, "indices": 1}]}],
        "skins": [{"joints": list(range(BONES)), "inverseBindMatrices": 4}],
        "animations": [
            {
                "samplers": [{"input": 5, "output": 6}],
                "channels": [{"sampler": 0, "target": {"node": 3, "path": "rotation"}}],
            }
        ],
        "buffers": [{"byteLength": starts[-1]}],
        "bufferViews": [
            {"buffer": 0, "byteOffset": at, "byteLength": x.nbytes} for at, (x, _) in zip(starts, arrays, strict=False)
        ],
        "accessors": [
            {"bufferView": i, "componentType": types[x.dtype.name], "count": len(x), "type": kind, "normalized": i == 3}
            for i, (x, kind) in enumerate(arrays)
        ],
    }
    text = json.dumps(description).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", b"".join(x.tobytes() for x, _ in arrays))]
    body = b"".join(len(chunk).to_bytes(4, "little") + name + chunk for name, chunk in chunks)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"glTF" + np.uint32([2, 12 + len(body)]).tobytes() + body)
    return tube.vertices


def test_a_skin_follows_its_bones(tmp_path):
    rest = write_rig(tmp_path / "tube.glb")
    rig, (x, y, z) = read_rig(tmp_path / "tube.glb"), rest.T
    assert_allclose(rig.skinned(rig.poses[0]), rest, atol=1e-6)
    assert_allclose(rig.skinned(rig.poses[-1]), np.where(z >= 3, [x, 3 - z, 3 + y], [x, y, z]).T, atol=1e-5)


def test_two_models_on_one_skeleton_are_of_a_kind(tmp_path):
    write_rig(tmp_path / "thin.glb")
    write_rig(tmp_path / "wide.glb", 0.5, 11)
    thin, thick = subjects_of(tmp_path, None)
    ((other, places),) = thin.relatives
    assert other is thick and len(places) == len(thick.rest)
    assert np.corrcoef(places[:, 2], thick.rest.vertices[:, 2])[0, 1] > 0.995
    assert lengths(places[:, :2]).mean() / places[:, 2].max() == pytest.approx(0.375 / 6, rel=0.2)


def test_a_depth_camera_sees_only_the_near_side_and_what_is_not_hidden():
    ball = sphere()
    scene = joined(ball, Shape(0.5 * ball.vertices - (0, 0, 3), ball.faces))
    scan = scanner.depth_scan(scene, scanner.Camera(np.array([0.0, 0, 1]), 0.04, noise=0), np.random.default_rng(0))
    assert scan.shape.vertices[:, 2].min() > 0 and len(scan.shape) == pytest.approx(np.pi / 0.04**2, rel=0.08)
    assert (area_vectors(scan.shape)[:, 2] > 0).all()
    assert_allclose(scan.origins.positions(scene), scan.shape.vertices, atol=1e-9)


def test_the_truth_of_rigid_scans_joins_the_same_points():
    for seed in range(4):
        a, b = scan_pair(Generated(), "rigid", np.random.default_rng(seed))
        true = true_map(a, b)
        gaps = lengths(a.shape.vertices - b.shape.vertices[true])[true >= 0]
        assert len(gaps) > 10 and np.median(gaps) < 0.025


def test_no_turn_changes_what_the_network_proposes_and_a_mirror_does():
    torch.manual_seed(0)
    net, scan = ScanNet().eval(), scan_pair(Generated(), "rigid", np.random.default_rng(1))[0].shape
    samples = Samples.of(scan, 600)

    def logits(matrix):
        turned = Samples(samples.points @ matrix, samples.normals @ matrix, samples.gaps, samples.places)
        inputs = [ScanInputs.of(Pyramid.of(own, samples.gaps[150]), torch.device("cpu")) for own in (samples, turned)]
        with torch.no_grad():
            return net(*inputs).affinity.logits

    same = logits(np.eye(3))
    assert (logits(np.eye(3)[[1, 2, 0]]) - same).abs().mean() < 0.02 * (
        logits(np.diag([-1.0, 1, 1])) - same
    ).abs().mean()


def test_make_pairs_scans_rigged_models(cli, tmp_path):
    write_rig(tmp_path / "rigs" / "tube.glb")
    assert cli("make-pairs", "rigs", "--out", "pairs", "--scans", "rigid", "--count", 3)[0] == 0
    samples = open_dataset(tmp_path / "pairs").samples
    assert len(samples) == 6
    for pair in (sample.load() for sample in samples):
        true = pair.truth.a.as_map(len(pair.a))
        own, other = pair.a.vertices[true >= 0], pair.b.vertices[true[true >= 0]]
        turns, shifts = best_motions((own, 0 * own), (other, 0 * other), np.ones((1, len(own))))
        assert np.median(lengths(own @ turns[0].T + shifts[0] - other)) < 0.03 < np.abs(turns[0] - np.eye(3)).max()
    status, _, error = cli("make-pairs", "rigs", "--out", "more", "--scans", "bent")
    assert status == 2 and all(name in error for name in RELATIONS)


def test_every_stage_of_a_model_of_scans_trains_and_calibrates_on_other_subjects(tmp_path):
    write_rig(tmp_path / "data" / "thin.glb")
    write_rig(tmp_path / "data" / "kept.glb", 0.5)
    changes = [
        "sources=[{folder: .}]",
        "calibration.subjects=[kept]",
        "model.scans.body_plan=null",
        "start_from=default",
    ]
    changes += [f"{stage}.{key}=2" for stage in ("judge", "head", "calibration") for key in ("steps", "pairs")]
    preset = load_preset("default", [*changes, "copies.steps=2", "copies.batch=1", "copies.vertices=150"])
    assert train(preset, tmp_path / "data", tmp_path / "run", "cpu").state == "finished"
    before, after = Matcher("default", "cpu").model.state_dict(), load_file(RunFolder(tmp_path / "run").last)
    moved = {name.split(".")[0] for name in after if not torch.equal(before[name], after[name])}
    assert moved == {"extractor", "judge", "head", "calibrations"}
    assert Matcher(tmp_path / "run").refine
    with pytest.raises(InputError, match="named after 'yak'"):
        train(load_preset("default", [*changes, "calibration.subjects=[yak]"]), tmp_path / "data", tmp_path / "other")
