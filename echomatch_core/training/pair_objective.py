"""The paper's training: the dataset's own pairs, one a step, with its three losses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Pair
from echomatch_core.features.coordinates import coordinate_inputs, poses
from echomatch_core.features.own import own_inputs
from echomatch_core.model.basis import Basis
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.model.echo import Tiling
from echomatch_core.model.echomatch import EchoMatch, Surface
from echomatch_core.model.functional_map import functional_map, true_functional_map
from echomatch_core.model.losses import contrastive_loss, overlap_loss
from echomatch_core.progress import tracked
from echomatch_core.shapes.cache import cached_operators
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.geodesics import distance_to_border
from echomatch_core.shapes.geometry import vertex_normals
from echomatch_core.shapes.neighbourhoods import euclidean_neighbours
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echomatch_core.training.augmentation import augmented
from echomatch_core.training.data import pair_samples
from echomatch_core.training.objective import Context
from echomatch_core.training.preset import PairStage

Augment = Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]  # points and normals, given the mass


@dataclass(frozen=True, eq=False)
class PairTerms:
    losses: dict[str, Tensor]  # weights included
    functional_maps: tuple[Tensor, Tensor] | None  # the predicted and the true


def pair_terms(model: EchoMatch, pair: Pair, stage: PairStage, neighbours: int, augment: Augment) -> PairTerms:
    """The losses of one sample, whose map runs from Y, which is `pair.a`, to X."""
    device, weights = model.device, stage.losses
    copy_y, copy_x = (working_copy(shape, model.config.frame) for shape in (pair.a, pair.b))
    y, x = _surface(model, pair.a, copy_y, augment), _surface(model, pair.b, copy_x, augment)
    on_y = torch.from_numpy(copy_y.from_file[pair.truth.a.sources]).to(device)
    on_x = torch.from_numpy(copy_x.from_file[pair.truth.a.targets]).to(device)
    overlap_y, overlap_x = (
        None if side.overlap is None else torch.from_numpy(side.overlap[copy.to_file]).to(device)
        for side, copy in ((pair.truth.a, copy_y), (pair.truth.b, copy_x))
    )

    losses, maps = {}, None
    if weights.functional_map:
        features_y = _pruned(y.features, overlap_y if stage.pruning != "none" else None)
        features_x = _pruned(x.features, overlap_x if stage.pruning == "both" else None)
        maps = (
            functional_map(features_x, features_y, x.basis, y.basis),
            true_functional_map(on_y, on_x, x.basis, y.basis),
        )
        losses["functional_map"] = weights.functional_map * (maps[0] - maps[1]).square().sum()
    if weights.overlap:
        points = (copy_y.shape.vertices, copy_x.shape.vertices)
        outputs = model(y, x, *(Tiling.of(p, euclidean_neighbours(p, neighbours), device) for p in points))
        known = zip(outputs, (overlap_y, overlap_x), strict=True)
        terms = [overlap_loss(output.logits, overlap) for output, overlap in known if overlap is not None]
        losses["overlap"] = weights.overlap * sum(terms, 0 * model.temperature.sum())
    if weights.contrastive:
        losses["contrastive"] = weights.contrastive * contrastive_loss(x.features, y.features, on_y, on_x)
    return PairTerms(losses, maps)


def _surface(model: EchoMatch, shape: Shape, copy: WorkingCopy, augment: Augment) -> Surface:
    mesh, kind = copy.shape, model.config.inputs
    operators = cached_operators(mesh, model.config.eigenpairs, model.config.links_pieces)
    basis = Basis.of(operators, model.device)
    if isinstance(kind, int):
        inputs = own_inputs(shape, kind)[copy.to_file]
    else:
        inputs = coordinate_inputs(kind, *augment(mesh.vertices, vertex_normals(mesh), operators.mass))
    border = torch.tensor(distance_to_border(mesh), dtype=torch.float32, device=model.device)
    return Surface(model.extractor(torch.from_numpy(inputs).to(model.device), basis), basis, border)


def _pruned(features: Tensor, overlap: Tensor | None) -> Tensor:
    return features if overlap is None else features * overlap[:, None]


class PairObjective:
    def __init__(self, stage: PairStage, context: Context) -> None:
        self._stage, self._seed, self.trained = stage, context.preset.seed, context.model
        self._samples = pair_samples(context.data, context.preset, context.scratch, context.progress)[: stage.samples]
        config = context.model.config
        paths = sorted({path for sample in self._samples for path in (sample.a, sample.b)})
        for path in tracked(paths, "Computing operators", context.progress):
            shape = load_shape(path)
            if isinstance(config.inputs, int):
                own_inputs(shape, config.inputs)  # so that a wrong file is named now, and not hours in
            cached_operators(working_copy(shape, config.frame).shape, config.eigenpairs, config.links_pieces)

    def rate_factor(self, step: int) -> float:
        return 0.5 ** (step // (len(self._samples) * self._stage.halve_every))

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        epoch, place = divmod(step, len(self._samples))
        order = np.random.default_rng([self._seed, 30, epoch]).permutation(len(self._samples))
        neighbours = self.trained.head_reach(round(MAX_NEIGHBOURS ** rng.random()))

        def augment(points: Floats, normals: Floats, mass: Floats) -> tuple[Floats, Floats]:
            turn = rng.choice(poses(self.trained.config, points, mass))
            return augmented(points @ turn, normals @ turn, self._stage.augmentation, rng)

        return pair_terms(self.trained, self._samples[order[place]].load(), self._stage, neighbours, augment).losses
