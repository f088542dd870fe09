"""The extractor on a few sampled vertices of each piece, which is what makes a step cheap."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Indices
from echomatch_core.model.basis import Basis, sample_vertices, sampled
from echomatch_core.model.devices import quick_precision
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.features.coordinates import poses
from echomatch_core.model.features.inputs import joined_inputs
from echomatch_core.training.augmentation import augmented, dropped
from echomatch_core.training.pool import Piece
from echomatch_core.training.preset import PieceStage


def sampled_features(
    model: EchoMatch, pieces: Sequence[Piece], stage: PieceStage, rng: np.random.Generator
) -> tuple[Tensor, list[Indices]]:
    """(pieces, vertices, c) unit features, and for each piece the sampled vertices' numbers in its body."""
    inputs, operators, origins = [], [], []
    for piece in pieces:
        rows = sample_vertices(piece.operators, stage.vertices, rng)
        turn = rng.choice(poses(model.config, piece.points, piece.operators.mass))
        points, normals = augmented(piece.points[rows] @ turn, piece.normals[rows] @ turn, stage.augmentation, rng)
        inputs.append(joined_inputs(model.config, points, normals, dropped(piece.dino[rows], stage.augmentation, rng)))
        operators.append(sampled(piece.operators, rows))
        origins.append(piece.cut.origin[rows])
    x = torch.from_numpy(np.stack(inputs)).to(model.device)
    basis = Basis.of_samples(operators, model.device)
    with quick_precision(model.device):
        features = model.features(x, basis, mirrored=model.config.mirror and rng.random() < 0.5)
    return torch.nn.functional.normalize(features.float(), dim=2), origins
