"""The authors' checkpoint gives the authors' numbers."""

import json
from copy import deepcopy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from echomatch_core import EchoSettings, Matcher
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.metrics import score, summarise
from echomatch_core.evaluation.predictions import predictions
from echomatch_core.model.authors import our_name
from echomatch_core.model.head import relative
from echomatch_core.shapes.operators import working_operators
from echomatch_core.training.pair_objective import ReadyShape, pair_terms
from echomatch_core.training.preset import load_preset

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "parity"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text()) | dict(np.load(folder / "pair.npz"))


@pytest.fixture(scope="module", params=DEVICES)
def authors(folder, request):
    return Matcher(folder / "authors.pth", request.param)


@pytest.fixture(scope="module")
def pair(folder, expected):
    name = f"{expected['y']}_{expected['x']}"
    return next(sample for sample in open_dataset(folder / "psmal").samples if sample.name == name).load()


def mostly_within(ours, theirs, tolerance):
    assert ours.shape == theirs.shape
    assert (np.abs(ours - theirs) <= tolerance).mean() >= 0.99


@pytest.mark.parametrize("side", "xy")
def test_every_stage(authors, pair, expected, side):
    own, other = (pair.a, pair.b) if side == "y" else (pair.b, pair.a)
    encodings = authors.encode(own), authors.encode(other)
    operators = working_operators(encodings[0].working, 128, linked=False)
    assert_allclose(operators.mass, expected[f"mass_{side}"], rtol=2e-5)
    assert_allclose(operators.eigenvalues, expected[f"eigenvalues_{side}"], rtol=1e-5, atol=1e-6)
    assert_allclose(encodings[0].surface.features.cpu()[::8], expected[f"features_{side}"], rtol=0, atol=1e-4)

    with torch.no_grad():
        output = authors.model(
            *(e.surface for e in encodings), *(e.geometry.tiling("euclidean", 64) for e in encodings)
        )[0]
    mostly_within(relative(output.echo).cpu().numpy()[::8], expected[f"echo_rows_{side}"], 5e-5)
    match = authors.match(own, other)
    mostly_within(match.echo_a, expected[f"echo_{side}"], 5e-4)
    mostly_within(match.overlap_a, expected[f"overlap_{side}"], 0.015)


def test_point_map(authors, pair, expected):
    assert (authors.match(pair.a, pair.b).nearest_a_to_b != expected["nearest_y_to_x"]).sum() <= 5


def test_losses_and_gradients(authors, pair, expected):
    stage = load_preset("paper").pairs
    shapes = [ReadyShape.of(authors.model, shape) for shape in (pair.a, pair.b)]
    terms = pair_terms(authors.model, pair, shapes, stage, 64, lambda points, normals, mass: (points, normals))
    for ours, name in zip(terms.functional_maps, ("abs_fmap", "abs_fmap_true"), strict=True):
        assert_allclose(ours.detach().abs().cpu(), expected[name], rtol=0, atol=1e-5)
    for name, value in expected["losses"].items():
        assert terms.losses[name].item() == pytest.approx(value, rel=0.01 if name == "overlap" else 1e-5)

    sum(terms.losses.values()).backward()
    weights = dict(authors.model.named_parameters())
    for name, norm in expected["gradient_norms"].items():
        tolerance = 0.001 if name.startswith("feature_extractor") else 0.015
        assert weights[our_name(name)].grad.norm().item() == pytest.approx(norm, rel=tolerance), name


def test_the_quick_precision_of_training_keeps_the_losses_and_the_gradient(authors, pair):
    model, stage = deepcopy(authors.model), load_preset("paper").pairs
    shapes, found = [ReadyShape.of(model, shape) for shape in (pair.a, pair.b)], []
    for quick in (False, True):
        losses = pair_terms(model, pair, shapes, stage, 64, lambda points, normals, _: (points, normals), quick).losses
        gradients = torch.autograd.grad(sum(losses.values()), list(model.extractor.parameters()))
        found.append(
            ({name: loss.item() for name, loss in losses.items()}, torch.cat([g.flatten() for g in gradients]))
        )
    assert found[1][0] == pytest.approx(found[0][0], rel=0.02)
    assert torch.cosine_similarity(found[0][1], found[1][1], dim=0) > 0.98


def test_evaluation(authors, folder, expected):
    found = predictions(open_dataset(folder / "psmal").samples, authors)
    scores = {sample.name: score(pair, match) for sample, pair, match in found}
    assert scores.keys() == expected["samples"].keys()
    for name, theirs in expected["samples"].items():
        assert 100 * scores[name].iou_a == pytest.approx(theirs["iou_y"], abs=0.5)
        assert 100 * scores[name].iou_b == pytest.approx(theirs["iou_x"], abs=0.5)
        assert 100 * scores[name].geodesic_error == pytest.approx(theirs["geodesic_error"], abs=0.01)
    summary = summarise(list(scores.values()))
    for name, tolerance in {"miou": 0.1, "auc_with_overlap": 0.1, "auc": 0.01, "geodesic_error": 0.005}.items():
        assert summary[name] == pytest.approx(expected["summary"][name], abs=tolerance)


@pytest.mark.parametrize("size", [8, 200])
def test_another_l_moves_only_the_raw_echo(authors, pair, size):
    usual, other = authors.match(pair.a, pair.b), authors.match(pair.a, pair.b, EchoSettings(neighbours=size))
    mostly_within(other.overlap_a, usual.overlap_a, 1e-3)
    assert (other.echo_a.mean() > usual.echo_a.mean()) == (size > 64)


def test_a_checkpoint_from_several_gpus_loads(folder, tmp_path):
    stored = torch.load(folder / "authors.pth", weights_only=True)
    weights = stored["networks"]["echo_match_net"]
    torch.save(
        {"networks": {"echo_match_net": {f"module.{k}": v for k, v in weights.items()}}, "epoch": 3}, tmp_path / "m.pth"
    )
    assert torch.equal(Matcher(tmp_path / "m.pth", "cpu").model.temperature, weights["permutation_network.tau"])
