"""Teaching the head on the frozen extractor's real echoes, at every neighbourhood size."""

from functools import lru_cache

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Mask
from echomatch_core.datasets.pieces import true_map
from echomatch_core.matching.encoding import extract
from echomatch_core.model.basis import Basis, sample_vertices, sampled
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.model.echo import Tiling, echo, soft_map
from echomatch_core.model.head import Outlook, cue_values, sum_inputs, summed_counts
from echomatch_core.progress import tracked
from echomatch_core.shapes.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.shapes.operators import Operators
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.augmentation import augmented
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.pool import Piece, Pool
from echomatch_core.training.prepared import Arrays, keep
from echomatch_core.training.preset import HeadStage
from echomatch_core.training.sources import load_groups

_SIZES = sorted({round(2 ** (half / 2)) for half in range(2 * MAX_NEIGHBOURS.bit_length() - 1)})
_OPERATORS = ("mass", "eigenvalues", "basis", "basis_dx", "basis_dy")
_OVERLAP_RANGE = (0.05, 0.95)
_STRANGERS = 0.04  # the chance of a pair of two body plans
_USUAL_SIZE = 0.25  # the chance that a step uses the model's own l
_CHEAP_REACH = 128  # wide neighbourhoods are slow to find, so two pairs in three stop here
_UNUSUAL = 0.2  # the chance of each: any overlap, another temperature, another density, geodesic neighbours


def true_overlap(piece: Piece, other: Piece) -> Mask:
    """(2, m) whether each vertex has its partner on `other`, and whether the labels can be trusted on that."""
    partners, trusted = true_map(piece.cut, other.cut)
    return np.stack([partners >= 0, trusted])


class HeadObjective:
    def __init__(self, stage: HeadStage, context: Context) -> None:
        self._stage, self._model = stage, context.model.eval()
        self.trained = context.model.head
        _, groups = load_groups(context.preset, context.data, context.scratch, context.progress)
        folder, self._seed = context.scratch / "head-pieces", context.preset.seed
        self._pool = Pool(folder, groups, stage, self._model.config.eigenpairs, [self._seed, 20], context.progress)
        self._features = lru_cache(maxsize=2000)(self._extract)
        self._files = [context.scratch / "echoes" / f"{index:05}.safetensors" for index in range(stage.pairs)]
        for index in tracked(range(stage.pairs), "Computing echoes", context.progress):
            if not self._files[index].exists():
                keep(self._files[index], self._example(index))
        self._features.cache_clear()

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        inputs, operators, truths = [], [], []
        for index in rng.integers(len(self._files), size=self._stage.batch):
            stored, side = load_file(self._files[index]), rng.integers(2)
            sizes = _SIZES[: stored["sums"].shape[2]]
            usual = max(size for size in sizes if size <= self._model.config.neighbours)
            size = usual if rng.random() < _USUAL_SIZE else int(rng.choice(sizes))
            sums = stored["sums"][side][:, [_SIZES.index(count) for count in summed_counts(size)]]
            shown = sum_inputs(torch.from_numpy(sums), size, float(stored["temperature"][side, 0]))
            inputs.append(torch.cat([shown, torch.from_numpy(stored["cues"][side])], dim=1))
            operators.append(Operators(*(stored[name][side] for name in _OPERATORS)))
            truths.append(torch.from_numpy(stored["truth"][side]))
        device = self._model.device
        logits = self.trained(torch.stack(inputs).to(device), Basis.of_samples(operators, device))
        overlap, trusted = torch.stack(truths, dim=1).float().to(device)
        return {"overlap": functional.binary_cross_entropy_with_logits(logits, overlap, trusted)}

    def _extract(self, index: int) -> Tensor:
        piece, rng = self._pool[index], np.random.default_rng([self._seed, 21, index])
        points, normals = augmented(piece.points, piece.normals, self._stage.augmentation, rng)
        basis = Basis.of(piece.operators, self._model.device)
        features = extract(self._model, points, normals, piece.operators.mass, basis)
        return functional.normalize(features, dim=1)

    def _draw_pair(self, rng: np.random.Generator) -> list[int]:
        """Of one source and mostly with a partial overlap; else with any; now and then of two body plans."""
        group_of, kin_of = self._pool.group_of, self._pool.kin_of
        plans = np.array([group.plan for group in self._pool.groups])[group_of]
        any_overlap, strangers = rng.random() < _UNUSUAL, rng.random() < _STRANGERS and len(set(plans)) > 1
        low, high = (0, 1) if any_overlap or strangers else _OVERLAP_RANGE
        for _ in range(200):
            first = int(rng.integers(len(group_of)))
            others = np.flatnonzero(plans != plans[first] if strangers else kin_of == kin_of[first])
            indices = [first, int(rng.choice(others))]
            a, b = (self._pool[index] for index in indices)
            if all(low <= true_overlap(*order)[0].mean() <= high for order in ((a, b), (b, a))):
                break
        return indices

    @torch.no_grad()
    def _example(self, index: int) -> Arrays:
        """Both sides of one pair, at sampled vertices: each array has a leading axis of two."""
        rng, device = np.random.default_rng([self._seed, 22, index]), self._model.device
        indices = self._draw_pair(rng)
        pieces = [self._pool[i] for i in indices]
        other_temperature, thinned, geodesic = rng.random(3) < _UNUSUAL
        temperature = self._model.temperature.item() * (3 ** rng.uniform(-1, 1.3) if other_temperature else 1)
        reach = MAX_NEIGHBOURS if index % 3 == 0 else max(_CHEAP_REACH, self._model.config.neighbours)
        sparse_side = rng.integers(2) if thinned and not geodesic else None
        kept = [
            np.flatnonzero(rng.random(len(piece.points)) < (rng.uniform(0.3, 0.8) if side == sparse_side else 1))
            for side, piece in enumerate(pieces)
        ]
        features = [self._features(i)[rows] for i, rows in zip(indices, kept, strict=True)]
        borders = [torch.from_numpy(p.border[rows]).to(device) for p, rows in zip(pieces, kept, strict=True)]
        similarities = [features[0] @ features[1].T, features[1] @ features[0].T]
        maps = [soft_map(similarity, temperature) for similarity in similarities]

        def one_side(own: int) -> Arrays:
            piece, other = pieces[own], 1 - own
            operators = sampled(piece.operators, kept[own]) if own == sparse_side else piece.operators
            rows = sample_vertices(operators, self._stage.vertices, rng)
            points = piece.points[kept[own]]
            if geodesic:
                neighbours = geodesic_neighbours(Shape(points, piece.faces), reach, rows)
            else:
                neighbours = euclidean_neighbours(points, reach, rows)
            returned = echo(maps[own][rows], maps[other], Tiling.of(points[rows], neighbours, device))
            best = similarities[own].amax(dim=1)
            outlook = Outlook(features[own], best, maps[own], maps[other], borders[own], borders[other])
            return vars(sampled(operators, rows)) | {
                "sums": returned.cumsum(dim=1)[:, [size - 1 for size in _SIZES if size <= reach]].cpu().numpy(),
                "cues": cue_values(self._model.config.cues, outlook)[rows].cpu().numpy(),
                "truth": true_overlap(piece, pieces[other])[:, kept[own][rows]],
                "temperature": np.array([temperature]),
            }

        first, second = one_side(0), one_side(1)
        return {name: np.stack([first[name], second[name]]) for name in first}
