"""Teaching the extractor one shape at a time: each vertex must name its place on the template."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.features.coordinates import coordinate_inputs
from echomatch_core.model.basis import Basis, sample_vertices, sampled
from echomatch_core.shapes.geodesics import farthest_points
from echomatch_core.shapes.geometry import unit
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.augmentation import augmented
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.pool import Arrays, Pool, prepared, prepared_bodies
from echomatch_core.training.preset import AnchorStage

_TEMPERATURE = 0.05
_LABEL_SPREAD = 0.025
_KERNEL_SPREADS = (0.07, 0.2)


def anchor_arrays(template: Shape, count: int, dimensions: int) -> Arrays:
    """`codes` (count, dimensions), alike for anchors that are near, and `targets` (t, count), soft labels."""
    chosen, distances = farthest_points(template, count)
    kernel = sum(np.exp(-0.5 * (distances[:, chosen] / spread) ** 2) for spread in _KERNEL_SPREADS)
    values, vectors = np.linalg.eigh(kernel)
    codes = unit(vectors[:, -dimensions:] * np.sqrt(values[-dimensions:].clip(min=0)))
    closeness = np.exp(-0.5 * (distances**2 - distances.min(axis=0) ** 2).T / _LABEL_SPREAD**2)
    closeness[closeness < 1e-8] = 0
    targets = closeness / closeness.sum(axis=1, keepdims=True)
    return {"codes": codes.astype(np.float32), "targets": targets.astype(np.float32)}


class AnchorObjective:
    def __init__(self, stage: AnchorStage, context: Context) -> None:
        self._stage, self._model = stage, context.model
        self.trained = context.model.extractor
        config = context.model.config
        bodies = prepared_bodies(context.scratch, context.data.training, context.progress)
        arrays = prepared(
            context.scratch / "anchors.safetensors",
            lambda: anchor_arrays(bodies[0].shape, stage.anchors, config.features),
        )
        self._codes, self._targets = (torch.tensor(arrays[n], device=self._model.device) for n in ("codes", "targets"))
        folder = context.scratch / "anchor-pieces"
        self._pool = Pool(folder, bodies, stage, config.eigenpairs, [context.seed, 10], context.progress)

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        inputs, operators, labels, reliable = [], [], [], []
        for index in rng.integers(len(self._pool), size=self._stage.batch):
            piece = self._pool[index]
            rows = sample_vertices(piece.operators, self._stage.vertices, rng)
            points, normals = augmented(piece.points[rows], piece.normals[rows], self._stage.augmentation, rng)
            inputs.append(coordinate_inputs(self._model.config.inputs, points, normals))
            operators.append(sampled(piece.operators, rows))
            labels.append(piece.body.labels[piece.origin[rows]])
            reliable.append(piece.body.reliable[piece.origin[rows]])

        device = self._model.device
        x, label, counted = (torch.from_numpy(np.stack(parts)).to(device) for parts in (inputs, labels, reliable))
        features = self.trained(x, Basis.of_samples(operators, device))[counted]
        logits = functional.normalize(features, dim=1) @ (self._codes.T / _TEMPERATURE)
        total = functional.cross_entropy(logits, self._targets[label[counted]], reduction="sum")
        return {"anchors": total / max(len(logits), 1)}
