"""The two methods that run a checkpoint: EchoMatch, and its rival DPFM."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import best_rotation
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.blends import closest_blends
from echomatch_core.methods.interface import Method, MethodResult, Query, S, T
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.methods.trained import Trained
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.model.cross_attention import within_overlap
from echomatch_core.model.echomatch import EchoMatch, EchoOutput
from echomatch_core.model.encoding import Encoding, encode, encoding_key
from echomatch_core.model.features.dino import pictures
from echomatch_core.model.features.inputs import users_features
from echomatch_core.model.functional_map import SIZE, functional_map
from echomatch_core.model.sides import both_sides
from echomatch_core.model.slabs import within_memory
from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape


def learned_method(model: EchoMatch, name: str, provenance: dict[str, Any]) -> Method:
    return (Dpfm if model.attention else Echoes)(model, name, provenance)


class Learned(Trained[EchoMatch]):
    def __init__(self, model: EchoMatch, name: str, provenance: dict[str, Any]) -> None:
        super().__init__(model, provenance)
        self._name = name

    @torch.no_grad()
    def on_both(self, work: Callable[[S], T], both: Sequence[S]) -> tuple[T, T]:
        return super().on_both(work, both) if self.model.config.dino else both_sides(work, both, self.model.device)

    def key(self, shape: Shape) -> str:
        return encoding_key(self.model.config, shape)

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Encoding:
        return encode(self.model, shape, progress, simplify)

    def up(self, prepared: Encoding) -> Floats | None:
        if self.model.compass is None or not self.model.compass.any():
            return None
        places = prepared.features @ self.model.compass.cpu().numpy()
        return best_rotation(prepared.working.shape.vertices, places)[1]

    def views(self, shape: Shape, prepared: Encoding) -> np.ndarray | None:
        if not self.model.config.dino or users_features(self.model.config, shape) is not None:
            return None
        return pictures(prepared.working.shape, self.model.config.dino, self.model.device)

    def _probabilities(self, logits: Tensor, own: Encoding) -> np.ndarray:
        if np.isnan(found := logits.sigmoid().cpu().numpy()).any():
            raise InputError(
                f"{own.working.shape.name}: {self._name} gives NaN on it. This checkpoint takes coordinates as they "
                "are: scale the body to about unit area, or use the default checkpoint."
            )
        return found


class Echoes(Learned):
    def tuning(self, settings: EchoSettings) -> Tuning:
        neighbours = settings.neighbours or self.model.config.neighbours
        temperature = settings.temperature or self.model.temperature.item()
        return Tuning(neighbours, temperature, settings.neighbourhood, self.model.head.any_size)

    @torch.no_grad()
    def match(self, a: Encoding, b: Encoding, query: Query) -> MethodResult:
        tuning = self.tuning(query.settings)
        of_a, of_b = self._echoes(a, b, tuning, query.cache)

        def one_way(output: EchoOutput, own: Encoding, other: Encoding) -> Correspondence:
            overlap = self._probabilities(self.model.overlap_logits(output, own.geometry.basis, tuning.neighbours), own)
            if self.model.config.head is None and other.surface.border.isinf().all():
                overlap = np.ones_like(overlap)  # a model with no head takes a closed shape for a complete one
            rows, nearest = output.echo[:, : tuning.neighbours], output.nearest.cpu().numpy()
            echo = rows.sum(dim=1) if self.model.head.any_size else rows.sum(dim=1) / rows.max().clamp(min=1e-30)
            key = ("points", self.identity, own.key, other.key)
            points = query.cache.get(key, lambda: _most_alike(nearest, own, other))
            return Correspondence(nearest, overlap, echo.cpu().numpy(), points)

        ways = self.on_both(lambda way: one_way(*way), ((of_a, a, b), (of_b, b, a)))
        return MethodResult(*ways, (a.features, b.features))

    @torch.no_grad()
    def functional_map(self, a: Encoding, b: Encoding, inside: Mask) -> Floats:
        pruned = a.surface.features * torch.from_numpy(inside).to(self.model.device)[:, None]
        return functional_map(b.surface.features, pruned, b.geometry.basis, a.geometry.basis).cpu().numpy()

    def _echoes(self, a: Encoding, b: Encoding, tuning: Tuning, cache: Cache) -> tuple[EchoOutput, EchoOutput]:
        """A wider echo that is at hand holds a narrower one, so that a smaller l runs only the head again."""
        key = ("echoes", self.identity, a.key, b.key, tuning.temperature, tuning.neighbourhood)
        least = max(1 << (tuning.neighbours - 1).bit_length(), self.model.config.neighbours)
        reach = next((wider for wider in range(least, MAX_NEIGHBOURS + 1) if (key, wider) in cache), least)

        def compute() -> tuple[EchoOutput, EchoOutput]:
            tilings = self.on_both(lambda own: own.geometry.tiling(tuning.neighbourhood, reach), (a, b))
            return self.model(a.surface, b.surface, *tilings, tuning.temperature)

        return cache.get((key, reach), lambda: within_memory(compute, self.model.device))


def _most_alike(nearest: Indices, own: Encoding, other: Encoding) -> Floats:
    """(w, 3) on the triangles around each match, the point whose blended features are most like the vertex's own."""
    target = other.working.shape
    return closest_blends(nearest, target, own.features, other.features).positions(target)


class Dpfm(Learned):
    @torch.no_grad()
    def match(self, a: Encoding, b: Encoding, query: Query) -> MethodResult:
        def one_way(own: Encoding, other: Encoding, matrix: Tensor, logits: Tensor) -> Correspondence:
            overlap = self._probabilities(logits, own)
            spectra = own.geometry.basis.values[:, :SIZE], other.geometry.basis.values[:, :SIZE] @ matrix.T
            return Correspondence(nearest_rows(spectra[0].cpu().numpy(), spectra[1].cpu().numpy()), overlap)

        of_a, of_b = self._attended(a, b)
        return MethodResult(one_way(a, b, *of_a), one_way(b, a, *of_b), (a.features, b.features))

    @torch.no_grad()
    def functional_map(self, a: Encoding, b: Encoding, inside: Mask) -> Floats:
        """The one that its map is read from, which its own overlap has pruned."""
        return self._attended(a, b)[0][0].cpu().numpy()

    def _attended(self, a: Encoding, b: Encoding) -> list[tuple[Tensor, Tensor]]:
        """For each shape, the functional map into its spectrum, and the logits of its overlap."""
        assert self.model.attention is not None
        bases = a.geometry.basis, b.geometry.basis
        refined = self.model.attention(a.surface.unit[None], b.surface.unit[None], *(x.mass[None] for x in bases))
        masked = [within_overlap(features[0], logits[0]) for features, logits in refined]
        return [
            (functional_map(masked[x], masked[y], bases[x], bases[y]), refined[y][1][0]) for y, x in ((0, 1), (1, 0))
        ]
