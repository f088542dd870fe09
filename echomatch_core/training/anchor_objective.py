"""Teaching the extractor one shape at a time: each vertex must name its place on the template."""

import numpy as np
import torch
from scipy.linalg import polar
from torch import Tensor

from echomatch_core.datasets.symmetry import opposite_vertices
from echomatch_core.geometry.geodesics import farthest_points
from echomatch_core.geometry.mesh import unit
from echomatch_core.model.basis import Basis
from echomatch_core.model.encoding import extract
from echomatch_core.model.losses import contrastive_loss
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.pool import Pool
from echomatch_core.training.prepared import Arrays, prepared
from echomatch_core.training.preset import AnchorStage
from echomatch_core.training.sampling import sampled_features
from echomatch_core.training.sources import load_groups

_TEMPERATURE = 0.05
_LABEL_SPREAD = 0.025
_KERNEL_SPREADS = (0.07, 0.2)


def anchor_arrays(template: Shape, count: int, dimensions: int) -> Arrays:
    """`codes` (count, dimensions), alike for anchors that are near, and `targets` (t, count), soft labels."""
    chosen, distances = farthest_points(template, count)
    kernel = sum(np.exp(-0.5 * (distances[:, chosen] / spread) ** 2) for spread in _KERNEL_SPREADS)
    values, vectors = np.linalg.eigh(kernel)
    codes = unit(vectors[:, -dimensions:] * np.sqrt(values[-dimensions:].clip(min=0)))
    distances = np.minimum(distances, 1e3)  # another body plan is infinitely far
    closeness = np.exp(-0.5 * (distances**2 - distances.min(axis=0) ** 2).T / _LABEL_SPREAD**2)
    closeness[closeness < 1e-8] = 0
    targets = closeness / closeness.sum(axis=1, keepdims=True)
    return {"codes": codes.astype(np.float32), "targets": targets.astype(np.float32)}


class AnchorObjective:
    def __init__(self, stage: AnchorStage, context: Context) -> None:
        self._stage, self._model = stage, context.model
        self.trained = context.model.extractor
        config = context.model.config
        template, groups = load_groups(context.preset, context.data, context.scratch, context.progress)
        self._pool = Pool("anchor-pieces", groups, stage, 10, context)

        def make() -> Arrays:
            arrays = anchor_arrays(template, stage.anchors, config.features)
            arrays |= {"opposite": opposite_vertices(groups[0].bodies, context.progress)} if config.mirror else {}
            return self._turned_to_the_model(arrays) if context.preset.start_from else arrays

        arrays = prepared(context.scratch / "anchors.safetensors", make)
        self._codes, self._targets = (torch.tensor(arrays[n], device=self._model.device) for n in ("codes", "targets"))
        ideal = unit(arrays["targets"] @ arrays["codes"])
        if self._model.mirror is not None:
            there = ideal[arrays["opposite"]]
            self._model.mirror.copy_(torch.from_numpy(polar(ideal.T @ there + there.T @ ideal)[0]))
        if self._model.compass is not None:
            gram = ideal.T @ ideal + 1e-3 * len(ideal) * np.eye(config.features)
            self._model.compass.copy_(torch.from_numpy(np.linalg.solve(gram, ideal.T @ template.vertices)))

    def _turned_to_the_model(self, arrays: Arrays) -> Arrays:
        """Rotate the codes onto the features that the extractor already gives, so that it keeps what it knows."""
        agreement = np.zeros((self._model.config.features,) * 2)
        for piece in (self._pool[index] for index in range(min(len(self._pool), 24))):
            basis = Basis.of(piece.operators, self._model.device)
            features = extract(self._model.eval(), piece.points, piece.normals, piece.operators.mass, basis, piece.dino)
            wanted = arrays["targets"][piece.cut.body.labels[piece.cut.origin]] @ arrays["codes"]
            agreement += (wanted.T * piece.cut.body.reliable[piece.cut.origin]) @ unit(features.cpu().numpy())
        left, _, right = np.linalg.svd(agreement)
        return arrays | {"codes": (arrays["codes"] @ left @ right).astype(np.float32)}

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        pieces = [self._pool[index] for index in rng.integers(len(self._pool), size=self._stage.batch)]
        features, origins = sampled_features(self._model, pieces, self._stage, rng)
        bodies = [(piece.cut.body, origin) for piece, origin in zip(pieces, origins, strict=True)]
        label = torch.from_numpy(np.stack([body.labels[origin] for body, origin in bodies])).to(features.device)
        counted = torch.from_numpy(np.stack([body.reliable[origin] for body, origin in bodies])).to(features.device)
        labels, weights = self._targets[label.flatten()], counted.flatten()
        return {"anchors": contrastive_loss(features.flatten(0, 1), self._codes, labels, _TEMPERATURE, weights)}
