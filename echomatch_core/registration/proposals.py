"""What the scan network proposes for two surfaces at one ratio of scale."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from echomatch_core.arrays import Floats, Indices
from echomatch_core.model.scan_inputs import ScanInputs
from echomatch_core.model.scan_net import ScanNet
from echomatch_core.shapes.samples import Pyramid

_CHOICES = 3  # different places that each point may propose
_APART = 3.0  # in spacings, as are all lengths in this package's scan registration
_ASKING = 220  # points that propose
_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Candidates:
    """Pairs of middle points."""

    sources: Indices
    targets: Indices
    weights: Floats


@dataclass(frozen=True, eq=False)
class Proposals:
    source: Pyramid  # is bent onto the target
    target: Pyramid
    logs: Floats  # (m, n) float32: the logarithm of the chance that two middle points match
    shared: tuple[Floats, Floats]  # (m,) and (n,): the chance that a point has a partner
    known: Indices = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))  # middle points that do match
    device: torch.device = _CPU  # where the network ran, and where all vertices are compared

    @classmethod
    @torch.no_grad()
    def of(cls, net: ScanNet, source: Pyramid, target: Pyramid) -> "Proposals":
        device = next(net.parameters()).device
        affinity = net(ScanInputs.of(source, device), ScanInputs.of(target, device)).affinity
        own, other = (logits.sigmoid().cpu().numpy() for logits in affinity.shared)
        return cls(source, target, affinity.log_chances().cpu().numpy(), (own, other), device=device)

    def told(self, known: Indices) -> "Proposals":
        """Given some true pairs, a match must be as far along the surface from each as its point is."""
        if not len(known):
            return self
        logs, near = self.logs.clip(min=-14), np.zeros(len(self.logs))
        for pair in known:
            own, other = (side.paths_from(point) for side, point in zip((self.source, self.target), pair, strict=True))
            misfit = ((own[:, None] - other) / (1.5 + 0.25 * np.minimum(own[:, None], other))) ** 2
            logs = logs - misfit.clip(max=20) / (1 + (np.minimum(own[:, None], other) / 12) ** 2)
            near = np.maximum(near, np.exp(-own / 6))
        totals = np.maximum(np.exp(self.logs).sum(axis=1), near)
        logs += (np.log(totals) - logsumexp(logs, axis=1))[:, None]
        return replace(self, logs=logs.clip(-25, 0).astype(np.float32), known=known)

    @cached_property
    def candidates(self) -> Candidates:
        """For an even sample of the source, the likeliest few places that lie apart."""
        logs, points = self.logs[:_ASKING].copy(), self.target.middle.points
        rows, targets, weights = np.arange(len(logs)), [], []
        for _ in range(_CHOICES):
            targets.append(best := logs.argmax(axis=1))
            close = cdist(points[best], points) < _APART
            weights.append((np.exp(logs) * close).sum(axis=1))
            logs[close] = -40
        return Candidates(np.tile(rows, _CHOICES), np.concatenate(targets), np.concatenate(weights) + 1e-9)

    @cached_property
    def distances(self) -> tuple[Floats, Floats]:
        """(c, c) between the candidates, on the source and on the target."""
        own, other = (
            self.source.middle.points[self.candidates.sources],
            self.target.middle.points[self.candidates.targets],
        )
        return cdist(own, own).astype(np.float32), cdist(other, other).astype(np.float32)

    @cached_property
    def stretch(self) -> float:
        """By how much the likeliest matches say that the target is the larger."""
        count = len(self.candidates.weights) // _CHOICES
        own, other = (apart[:count, :count] for apart in self.distances)
        weights = np.outer(*[self.candidates.weights[:count]] * 2) * (np.minimum(own, other) > 4) / (5 + own + other)
        counts, ends = np.histogram(np.log((other + 1e-3) / (own + 1e-3)), 101, (-1.01, 1.01), weights=weights)
        middles = (ends[1:] + ends[:-1]) / 2
        votes = np.exp(-(((middles[:, None] - middles) / 0.12) ** 2)) @ counts
        return float(np.exp(middles[votes.argmax()])) if votes.any() else 1.0
