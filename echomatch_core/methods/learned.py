"""The two methods that run a checkpoint: EchoMatch, and its rival DPFM."""

import hashlib

import numpy as np
import torch

from echomatch_core.errors import InputError
from echomatch_core.features.inputs import users_features
from echomatch_core.matching.encoding import Encoding, encode
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.methods.interface import Half
from echomatch_core.model.cross_attention import within_overlap
from echomatch_core.model.echomatch import EchoMatch, Reflection
from echomatch_core.model.functional_map import SIZE, functional_map
from echomatch_core.model.soft_maps import within_memory
from echomatch_core.progress import Progress
from echomatch_core.refinement.neighbours import nearest_rows
from echomatch_core.shapes.shape import Shape


class Learned:
    def __init__(self, model: EchoMatch, name: str) -> None:
        self.model, self._name = model, name

    def key(self, shape: Shape) -> str:
        own = users_features(self.model.config, shape)
        return shape.digest + ("" if own is None else hashlib.sha256(own.tobytes()).hexdigest())

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Encoding:
        return encode(self.model, shape, progress, simplify)

    def _probabilities(self, logits: torch.Tensor, own: Encoding) -> np.ndarray:
        if np.isnan(found := logits.sigmoid().cpu().numpy()).any():
            raise InputError(
                f"{own.working.shape.name}: {self._name} gives NaN on it. This checkpoint takes coordinates as they "
                "are: scale the body to about unit area, or use the default checkpoint."
            )
        return found


class Echoes(Learned):
    """The last pair's echoes are kept, so that a smaller l runs only the head again."""

    def __init__(self, model: EchoMatch, name: str) -> None:
        super().__init__(model, name)
        self._last: tuple[object, tuple[Reflection, Reflection]] | None = None

    def resolved(self, settings: EchoSettings) -> tuple[int, float]:
        """l and the temperature, with the checkpoint's own for those that are not set."""
        return (
            settings.neighbours or self.model.config.neighbours,
            settings.temperature or self.model.temperature.item(),
        )

    @torch.no_grad()
    def halves(self, a: Encoding, b: Encoding, settings: EchoSettings) -> tuple[Half, Half]:
        neighbours, temperature = self.resolved(settings)
        reach = max(1 << (neighbours - 1).bit_length(), self.model.config.neighbours)
        key = (a, b, temperature, settings.neighbourhood)
        if self._last is None or self._last[0] != key or self._last[1][0].echo.shape[1] < reach:
            tilings = [own.geometry.tiling(settings.neighbourhood, reach) for own in (a, b)]
            both = within_memory(lambda: self.model(a.surface, b.surface, *tilings, temperature), self.model.device)
            self._last = key, both
        of_a, of_b = self._last[1]
        return self._half(of_a, a, b, neighbours), self._half(of_b, b, a, neighbours)

    def _half(self, reflection: Reflection, own: Encoding, other: Encoding, neighbours: int) -> Half:
        overlap = self._probabilities(self.model.overlap_logits(reflection, own.geometry.basis, neighbours), own)
        if self.model.config.head is None and other.surface.border.isinf().all():
            overlap = np.ones_like(overlap)  # a model with no head takes a closed shape for a complete one
        rows = reflection.echo[:, :neighbours]
        echo = rows.sum(dim=1) if self.model.head.any_size else rows.sum(dim=1) / rows.max().clamp(min=1e-30)
        return Half(reflection.nearest.cpu().numpy(), overlap, echo.cpu().numpy())


class Dpfm(Learned):
    @torch.no_grad()
    def halves(self, a: Encoding, b: Encoding, settings: EchoSettings) -> tuple[Half, Half]:
        assert self.model.attention is not None
        bases = a.geometry.basis, b.geometry.basis
        refined = self.model.attention(a.surface.unit[None], b.surface.unit[None], *(x.mass[None] for x in bases))
        masked = [within_overlap(features[0], logits[0]) for features, logits in refined]

        def half(y: int, own: Encoding) -> Half:
            overlap = self._probabilities(refined[y][1][0], own)
            x = 1 - y
            in_spectrum_of_y = bases[x].values[:, :SIZE] @ functional_map(masked[x], masked[y], bases[x], bases[y]).T
            return Half(nearest_rows(bases[y].values[:, :SIZE].cpu().numpy(), in_spectrum_of_y.cpu().numpy()), overlap)

        return half(0, a), half(1, b)
