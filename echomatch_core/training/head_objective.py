"""Teaching the head on the frozen extractor's real echoes, at every neighbourhood size."""

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Floats
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.geometry.operators import Operators
from echomatch_core.model.basis import Basis, sample_vertices, sampled
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.model.head import sum_inputs, summed_counts
from echomatch_core.model.surface import Surface
from echomatch_core.model.tiling import Tiling
from echomatch_core.progress import tracked
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.piece_pairs import UNUSUAL, PiecePairs, true_overlap
from echomatch_core.training.prepared import Arrays, keep
from echomatch_core.training.preset import HeadStage

_SIZES = sorted({round(2 ** (half / 2)) for half in range(2 * MAX_NEIGHBOURS.bit_length() - 1)})
_OPERATORS = ("mass", "eigenvalues", "basis", "basis_dx", "basis_dy")
_USUAL_SIZE = 0.25  # the chance that a step uses the model's own l
_CHEAP_REACH = 128  # wide neighbourhoods are slow to find, so two pairs in three stop here


class HeadObjective:
    def __init__(self, stage: HeadStage, context: Context) -> None:
        self._stage, self._model, self.trained = stage, context.model, context.model.head
        pairs = PiecePairs(stage, context)
        self._files = [context.scratch / "echoes" / f"{index:05}.safetensors" for index in range(stage.pairs)]
        for index in tracked(context.processes.share(range(stage.pairs)), "Computing echoes", context.progress):
            if not self._files[index].exists():
                keep(self._files[index], self._example(pairs, index))
        pairs.forget_features()
        context.processes.wait()

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        inputs, operators, truths = [], [], []
        for index in rng.integers(len(self._files), size=self._stage.batch):
            stored, side = load_file(self._files[index]), rng.integers(2)
            sizes = _SIZES[: stored["sums"].shape[2]]
            usual = max(size for size in sizes if size <= self._model.config.neighbours)
            size = usual if rng.random() < _USUAL_SIZE or not self._stage.every_size else int(rng.choice(sizes))
            sums = stored["sums"][side][:, [_SIZES.index(count) for count in summed_counts(size)]]
            shown = sum_inputs(torch.from_numpy(sums), size, torch.from_numpy(stored["temperature"][side]))
            inputs.append(torch.cat([shown, torch.from_numpy(stored["cues"][side])], dim=1))
            operators.append(Operators(*(stored[name][side] for name in _OPERATORS)))
            truths.append(torch.from_numpy(stored["truth"][side]))
        device = self._model.device
        logits = self.trained(torch.stack(inputs).to(device), Basis.of_samples(operators, device))
        overlap, trusted = torch.stack(truths, dim=1).float().to(device)
        return {"overlap": functional.binary_cross_entropy_with_logits(logits, overlap, trusted)}

    @torch.no_grad()
    def _example(self, pairs: PiecePairs, index: int) -> Arrays:
        """Both sides of one pair, at sampled vertices: each array has a leading axis of two."""
        (indices, rng), model = pairs.draw(index), self._model
        pieces = [pairs.pool[i] for i in indices]
        other_temperature, thinned, geodesic = rng.random(3) < UNUSUAL
        temperature = model.temperature.item() * (3 ** rng.uniform(-1, 1.3) if other_temperature else 1)
        reach = MAX_NEIGHBOURS if index % 3 == 0 else max(_CHEAP_REACH, model.config.neighbours)
        sparse_side = rng.integers(2) if thinned and not geodesic else None
        kept = [
            np.flatnonzero(rng.random(len(piece.points)) < (rng.uniform(0.3, 0.8) if side == sparse_side else 1))
            for side, piece in enumerate(pieces)
        ]
        surfaces, tilings, drawn = [], [], []
        for side, piece in enumerate(pieces):
            operators = sampled(piece.operators, kept[side]) if side == sparse_side else piece.operators
            rows, points = sample_vertices(operators, self._stage.vertices, rng), piece.points[kept[side]]
            if geodesic:
                neighbours = geodesic_neighbours(Shape(points, piece.faces), reach, rows)
            else:
                neighbours = euclidean_neighbours(points, reach, rows)
            border = torch.from_numpy(piece.border[kept[side]]).to(model.device)
            surfaces.append(Surface(pairs.features(indices[side])[kept[side]], border))
            tilings.append(Tiling.of(points, neighbours, model.device, rows))
            drawn.append((rows, sampled(operators, rows)))

        sides: list[dict[str, Floats]] = []
        for side, output in enumerate(model(*surfaces, *tilings, temperature)):
            rows, operators = drawn[side]
            sums = output.echo.cumsum(dim=1)[:, [size - 1 for size in _SIZES if size <= reach]]
            seen = {
                "sums": sums.cpu().numpy(),
                "cues": output.cues[rows].cpu().numpy(),
                "truth": true_overlap(pieces[side], pieces[1 - side])[:, kept[side][rows]],
                "temperature": np.array([temperature]),
            }
            sides.append(vars(operators) | seen)
        return {name: np.stack([sides[0][name], sides[1][name]]) for name in sides[0]}
