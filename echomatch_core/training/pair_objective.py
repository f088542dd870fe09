"""The paper's training: the dataset's own pairs, one a step, with its three losses."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Pair
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.model.devices import quick_precision
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.encoding import Geometry
from echomatch_core.model.features.coordinates import poses
from echomatch_core.model.features.inputs import feature_inputs, joined_inputs, users_features
from echomatch_core.model.functional_map import functional_map, true_functional_map
from echomatch_core.model.losses import overlap_loss, pair_contrast
from echomatch_core.model.surface import Surface
from echomatch_core.progress import tracked
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy
from echomatch_core.training.augmentation import augmented
from echomatch_core.training.data import pair_samples
from echomatch_core.training.objective import Context
from echomatch_core.training.prepared import prepared
from echomatch_core.training.preset import PairStage

Augment = Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]  # points and normals, given the mass
_SHAPES_KEPT = 1 << 30  # bytes; the others are read from the cache at each use


@dataclass(frozen=True, eq=False)
class ReadyShape:
    geometry: Geometry
    given: Floats  # its `feature_inputs`

    @classmethod
    def of(cls, model: EchoMatch, shape: Shape) -> "ReadyShape":
        geometry = Geometry.of(shape, model.config, model.device)
        return cls(geometry, feature_inputs(model.config, shape, geometry.working, model.device))

    def surface(self, model: EchoMatch, augment: Augment) -> Surface:
        own = self.geometry
        inputs = joined_inputs(model.config, *augment(own.working.shape.vertices, own.normals, own.mass), self.given)
        return Surface(model.extractor(torch.from_numpy(inputs).to(model.device), own.basis).float(), own.border)


@dataclass(frozen=True, eq=False)
class PairTerms:
    losses: dict[str, Tensor]  # weights included
    functional_maps: tuple[Tensor, Tensor] | None  # the predicted and the true


def pair_terms(
    model: EchoMatch,
    pair: Pair,
    shapes: list[ReadyShape],
    stage: PairStage,
    neighbours: int,
    augment: Augment,
    quick: bool = False,
) -> PairTerms:
    """The losses of one sample, whose map runs from Y, which is `pair.a`, to X.

    Args:
        quick: the extractor and the contrastive loss may use bfloat16. The echo and the functional map never do.
    """
    device, weights, (of_y, of_x) = model.device, stage.losses, (shape.geometry for shape in shapes)
    with quick_precision(device, wanted=quick):
        y, x = (shape.surface(model, augment) for shape in shapes)
    on_y = torch.from_numpy(of_y.working.from_file[pair.truth.a.sources]).to(device)
    on_x = torch.from_numpy(of_x.working.from_file[pair.truth.a.targets]).to(device)
    overlap_y, overlap_x = (
        None if side.overlap is None else torch.from_numpy(side.overlap[own.working.to_file]).to(device)
        for side, own in ((pair.truth.a, of_y), (pair.truth.b, of_x))
    )

    losses, maps = {}, None
    if weights.functional_map:
        features_y = _pruned(y.features, overlap_y if stage.pruning != "none" else None)
        features_x = _pruned(x.features, overlap_x if stage.pruning == "both" else None)
        maps = (
            functional_map(features_x, features_y, of_x.basis, of_y.basis),
            true_functional_map(on_y, on_x, of_x.basis, of_y.basis),
        )
        losses["functional_map"] = weights.functional_map * (maps[0] - maps[1]).square().sum()
    if weights.overlap:
        outputs = model(y, x, *(own.tiling("euclidean", neighbours) for own in (of_y, of_x)))
        terms = [
            overlap_loss(model.overlap_logits(output, own.basis, neighbours), overlap)
            for output, own, overlap in zip(outputs, (of_y, of_x), (overlap_y, overlap_x), strict=True)
            if overlap is not None
        ]
        losses["overlap"] = weights.overlap * sum(terms, 0 * model.temperature.sum())
    if weights.contrastive:
        with quick_precision(device, wanted=quick):
            losses["contrastive"] = weights.contrastive * pair_contrast(x.unit, y.unit, on_y, on_x)
    return PairTerms(losses, maps)


def _pruned(features: Tensor, overlap: Tensor | None) -> Tensor:
    return features if overlap is None else features * overlap[:, None]


class PairObjective:
    def __init__(self, stage: PairStage, context: Context) -> None:
        self._stage, self._seed, self.trained, self._processes = (
            stage,
            context.preset.seed,
            context.model,
            context.processes,
        )
        self._scratch = context.scratch
        for leaders_turn in (True, False):  # the leader cuts any pairs that the others then find
            if leaders_turn == self._processes.leads:
                samples = pair_samples(context.data, context.preset, context.scratch, context.progress)
            self._processes.wait()
        self._samples = samples[: stage.samples]
        self._kept: dict[Path, ReadyShape] = {}
        paths = sorted({path for sample in self._samples for path in (sample.a, sample.b)})
        for path in tracked(self._processes.share(paths), "Computing operators", context.progress):
            self._ready(path, load_shape(path))  # so that a wrong file is named now, and not hours in
        self._processes.wait()

    def _ready(self, path: Path, shape: Shape) -> ReadyShape:
        if path in self._kept:
            return self._kept[path]
        config, device = self.trained.config, self.trained.device
        working = working_copy(shape, config.frame)

        def given() -> dict[str, Floats]:
            return {"features": feature_inputs(config, shape, working, device)}

        costly = config.dino and users_features(config, shape) is None  # too costly to lose to the cache's limit
        arrays = prepared(self._scratch / "dino" / f"{shape.digest}.safetensors", given) if costly else given()
        ready = ReadyShape(Geometry.of(shape, config, device), arrays["features"])
        if sum(kept.geometry.size + kept.given.nbytes for kept in self._kept.values()) < _SHAPES_KEPT:
            self._kept[path] = ready
        return ready

    def rate_factor(self, step: int) -> float:
        return 0.5 ** (step * self._processes.size // (len(self._samples) * self._stage.halve_every))

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        epoch, place = divmod(step * self._processes.size + self._processes.rank, len(self._samples))
        sample = self._samples[np.random.default_rng([self._seed, 30, epoch]).permutation(len(self._samples))[place]]
        model, pair = self.trained, sample.load()
        neighbours = round(MAX_NEIGHBOURS ** rng.random())
        neighbours = model.head_reach(neighbours) if model.config.head else model.config.neighbours

        def augment(points: Floats, normals: Floats, mass: Floats) -> tuple[Floats, Floats]:
            turn = rng.choice(poses(model.config, points, mass))
            return augmented(points @ turn, normals @ turn, self._stage.augmentation, rng)

        shapes = [self._ready(sample.a, pair.a), self._ready(sample.b, pair.b)]
        return pair_terms(model, pair, shapes, self._stage, neighbours, augment, quick=True).losses
