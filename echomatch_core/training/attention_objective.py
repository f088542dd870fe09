"""Teaching DPFM's cross-attention by its three losses, on the very pairs that the head would learn from."""

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from echomatch_core.datasets.pieces import true_map
from echomatch_core.geometry.operators import Operators
from echomatch_core.model.basis import Basis, sample_vertices, sampled
from echomatch_core.model.cross_attention import within_overlap
from echomatch_core.model.devices import quick_precision
from echomatch_core.model.functional_map import SIZE, functional_map
from echomatch_core.model.losses import CONTRAST_TEMPERATURE, contrastive_loss, soft_labels
from echomatch_core.progress import tracked
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.piece_pairs import PiecePairs
from echomatch_core.training.pool import Piece
from echomatch_core.training.prepared import keep
from echomatch_core.training.preset import AttentionStage


class AttentionObjective:
    def __init__(self, stage: AttentionStage, context: Context) -> None:
        assert context.model.attention is not None
        self._stage, self._device, self.trained = stage, context.model.device, context.model.attention
        self._pairs, self._folder = PiecePairs(stage, context), context.scratch / "features"
        numbers = tracked(range(stage.pairs), "Drawing pairs", context.progress)
        self._drawn = [self._pairs.draw(number)[0] for number in numbers]
        for index in tracked(context.processes.share(range(stage.pieces)), "Extracting features", context.progress):
            if not (path := self._folder / f"{index:05}.safetensors").exists():
                keep(path, {"features": self._pairs.features(index).half().cpu().numpy()})
        self._pairs.forget_features()
        context.processes.wait()

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        ys, xs = [], []
        for number in rng.integers(len(self._drawn), size=self._stage.batch):
            first, second = rng.permutation(self._drawn[number])
            y, x = self._pairs.pool[first], self._pairs.pool[second]
            ys.append(self._side(first, y, x, rng))
            xs.append(self._side(second, x, y, rng))
        (basis_y, y_), (basis_x, x_) = self._stacked(ys), self._stacked(xs)
        with quick_precision(self._device):
            outputs = self.trained(y_["features"], x_["features"], basis_y.mass, basis_x.mass)
        (features_y, logits_y), (features_x, logits_x) = ((f.float(), logits.float()) for f, logits in outputs)

        overlap = sum(
            functional.binary_cross_entropy_with_logits(logits, side["overlap"], side["trusted"])
            for logits, side in ((logits_y, y_), (logits_x, x_))
        )
        masked_x, masked_y = within_overlap(features_x, logits_x), within_overlap(features_y, logits_y)
        true = basis_y.project[:, :SIZE] @ (y_["basis_there"] * y_["overlap"][..., None])
        spectral = (functional_map(masked_x, masked_y, basis_x, basis_y) - true).square().sum(dim=(1, 2)).mean()

        labels = soft_labels(torch.cdist(y_["point_there"], x_["point"]).square())
        unit_y, unit_x = (functional.normalize(features, dim=2) for features in (features_y, features_x))
        contrast = contrastive_loss(unit_y, unit_x, labels, CONTRAST_TEMPERATURE, y_["overlap"] * y_["trusted"])
        weights = self._stage.losses
        return {
            "functional_map": weights.functional_map * spectral,
            "overlap": weights.overlap * torch.as_tensor(overlap),
            "contrastive": weights.contrastive * contrast,
        }

    def _side(self, index: int, own: Piece, other: Piece, rng: np.random.Generator) -> tuple[Operators, dict]:
        rows = sample_vertices(own.operators, self._stage.vertices, rng)
        partners, trusted = (array[rows] for array in true_map(own.cut, other.cut))
        return sampled(own.operators, rows), {
            "features": load_file(self._folder / f"{index:05}.safetensors")["features"][rows],
            "overlap": partners >= 0,
            "trusted": trusted,
            "point": own.points[rows],
            "point_there": other.points[partners],
            "basis_there": other.operators.basis[partners, :SIZE],
        }

    def _stacked(self, sides: list[tuple[Operators, dict]]) -> tuple[Basis, dict[str, Tensor]]:
        arrays = {name: np.stack([side[name] for _, side in sides]) for name in sides[0][1]}
        tensors = {name: torch.from_numpy(array).to(self._device, torch.float32) for name, array in arrays.items()}
        return Basis.of_samples([operators for operators, _ in sides], self._device), tensors
