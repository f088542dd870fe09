"""Pairs of fresh pieces with the frozen extractor's features: what the head, or DPFM's attention, learns from."""

from functools import cached_property

import numpy as np
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Mask
from echomatch_core.datasets.pieces import true_map
from echomatch_core.model.basis import Basis
from echomatch_core.model.encoding import extract
from echomatch_core.shapes.cache import Cache
from echomatch_core.training.augmentation import augmented, dropped
from echomatch_core.training.objective import Context
from echomatch_core.training.pool import Piece, Pool
from echomatch_core.training.preset import HeadStage
from echomatch_core.training.sources import load_groups

UNUSUAL = 0.2  # the chance of a pair with any overlap, and of each of the head's unusual settings
_KEPT_BYTES = 2_000_000_000
_OVERLAP_RANGE = (0.05, 0.95)
_STRANGERS = 0.04  # the chance of a pair of two body plans


def true_overlap(piece: Piece, other: Piece) -> Mask:
    """(2, m) whether each vertex has its partner on `other`, and whether the labels can be trusted on that."""
    partners, trusted = true_map(piece.cut, other.cut)
    return np.stack([partners >= 0, trusted])


class PiecePairs:
    def __init__(self, stage: HeadStage, context: Context) -> None:
        self._stage, self._model, self._seed = stage, context.model.eval(), context.preset.seed
        _, groups = load_groups(context.preset, context.data, context.scratch, context.progress)
        self.pool = Pool("head-pieces", groups, stage, 20, context)
        self._kept = Cache(_KEPT_BYTES)

    def features(self, index: int) -> Tensor:
        return self._kept.get(index, lambda: self._extract(index))

    def forget_features(self) -> None:
        self._kept = Cache(_KEPT_BYTES)

    def _extract(self, index: int) -> Tensor:
        """(m, c) of unit length."""
        piece, rng, how = self.pool[index], np.random.default_rng([self._seed, 21, index]), self._stage.augmentation
        points, normals = augmented(piece.points, piece.normals, how, rng)
        basis = Basis.of(piece.operators, self._model.device)
        features = extract(self._model, points, normals, piece.operators.mass, basis, dropped(piece.dino, how, rng))
        return functional.normalize(features, dim=1)

    @cached_property
    def _is_whole(self) -> Mask:
        return np.array([(self.pool[index].cut.cover >= 0).mean() > 0.97 for index in range(len(self.pool))])

    def draw(self, number: int) -> tuple[list[int], np.random.Generator]:
        """Of one source and mostly with a partial overlap; else with any; now and then of two body plans.

        The generator is the pair's own, for whatever else is to be drawn about it.
        """
        rng, group_of, kin_of = np.random.default_rng([self._seed, 22, number]), self.pool.group_of, self.pool.kin_of
        if self._stage.complete and rng.random() < self._stage.complete and self._is_whole.any():
            first = int(rng.choice(np.flatnonzero(self._is_whole)))
            others = (kin_of == kin_of[first]) & (self._is_whole | (rng.random() < 0.7))
            return [first, int(rng.choice(np.flatnonzero(others)))], rng
        plans = np.array([group.plan for group in self.pool.groups])[group_of]
        any_overlap, strangers = rng.random() < UNUSUAL, rng.random() < _STRANGERS and len(set(plans)) > 1
        low, high = (0, 1) if any_overlap or strangers else _OVERLAP_RANGE
        for _ in range(200):
            first = int(rng.integers(len(group_of)))
            others = plans != plans[first] if strangers else kin_of == kin_of[first]
            indices = [first, int(rng.choice(np.flatnonzero(others)))]
            a, b = (self.pool[index] for index in indices)
            if all(low <= true_overlap(*order)[0].mean() <= high for order in ((a, b), (b, a))):
                break
        return indices, rng
