"""Labels that a trained model gives to bodies for which no map to the template is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from echomatch_core.arrays import Floats
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.geometry.mesh import unit, vertex_normals
from echomatch_core.model.basis import Basis
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.encoding import extract
from echomatch_core.model.features.inputs import feature_inputs
from echomatch_core.shapes.operators import compute_operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import centred, unchanged

_SPECTRA = (16, 22, 28, 36, 44, 52, 60)


def place_features(model: EchoMatch, poses: Sequence[Body], pieces: int, turn: Floats) -> Floats:
    """(m, c) of one family: unit features averaged over halves of its poses, which evens out mistakes.

    `turn` stands the poses as the model's training shapes stood.
    """
    rng = np.random.default_rng(0)
    total = np.zeros((len(poses[0].shape), model.config.features), dtype=np.float32)
    for index in range(pieces // 2):
        normal = unit(rng.normal(size=3))
        for side in (normal, -normal):
            if cut := plane_cut(poses[index % len(poses)].shape, side, -0.03):
                piece = centred(cut[0])
                operators = compute_operators(piece, model.config.eigenpairs, tolerance=1e-4)
                basis = Basis.of(operators, model.device)
                turned = Shape(piece.vertices @ turn.T, piece.faces)
                given = feature_inputs(model.config, turned, unchanged(turned), model.device)
                features = extract(model, turned.vertices, vertex_normals(turned), operators.mass, basis, given)
                total[cut[1]] += torch.nn.functional.normalize(features, dim=1).cpu().numpy()
    return unit(total)


def model_labelled(poses: Sequence[Body], features: Floats, template: Body, template_features: Floats) -> list[Body]:
    """The most similar vertices, made smooth and mutual by projecting both maps on ever more eigenfunctions."""
    own, other = (compute_operators(body.shape, _SPECTRA[-1], tolerance=1e-4) for body in (poses[0], template))
    likeness = features @ template_features.T
    for size in _SPECTRA:
        a, b = own.basis[:, :size], other.basis[:, :size]
        a_in_b = a @ ((a.T * own.mass) @ b[likeness.argmax(axis=1)])
        b_in_a = b @ ((b.T * other.mass) @ a[likeness.argmax(axis=0)])
        low_a, low_b = ((1 + operators.eigenvalues[:size] / 60) ** -0.5 for operators in (own, other))
        x = np.hstack([a_in_b * low_b, a * low_a, 3 * features])
        y = np.hstack([b * low_b, b_in_a * low_a, 3 * template_features])
        likeness = 2 * x @ y.T - (x**2).sum(axis=1, keepdims=True) - (y**2).sum(axis=1)
    labels, from_template = likeness.argmax(axis=1), likeness.argmax(axis=0)
    return [replace(body, labels=labels, reliable=labels >= 0, from_template=from_template) for body in poses]
