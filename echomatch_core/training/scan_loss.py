"""What the scan network learns from one pair of simulated scans."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from echomatch_core.arrays import Floats
from echomatch_core.datasets.scan_pairs import PlacedScan, partners
from echomatch_core.geometry.mesh import surface_area, unit
from echomatch_core.model.scan_inputs import ScanInputs
from echomatch_core.model.scan_net import Affinity, Proposal
from echomatch_core.shapes.samples import AREA_PER_POINT, COARSE, FINE, Pyramid, Samples, spacing_for


@dataclass(frozen=True, eq=False)
class Labels:
    """Of one shape's points at one level."""

    partners: Tensor  # (m, 4)
    weights: Tensor  # (m, 4) summing to 1, or to 0 where there is no partner
    shared: Tensor  # (m,) from 0 to 1

    @classmethod
    def of(cls, own: Floats, other: Floats, spacing: float, shared: Floats, device: torch.device) -> "Labels":
        found, gaps = partners(own, other, 0.6 * spacing, 4)
        weights = np.exp(-((gaps**2 - gaps[:, :1] ** 2) / (0.6 * spacing) ** 2).clip(max=30))
        weights *= (shared > 0.3)[:, None] / weights.sum(axis=1, keepdims=True)
        return cls(
            *(torch.from_numpy(x).to(device) for x in (found, weights.astype(np.float32), shared.astype(np.float32)))
        )


@dataclass(frozen=True, eq=False)
class Lesson:
    inputs: list[ScanInputs]
    middle: list[Labels]
    coarse: list[Labels]

    @classmethod
    def of(
        cls, scans: tuple[PlacedScan, PlacedScan], points: int, rng: np.random.Generator, device: torch.device
    ) -> "Lesson":
        """With about so many middle points in all. The two are sometimes taken at a wrong ratio of scale."""
        areas = surface_area(scans[0].shape), surface_area(scans[1].shape)
        spacing = spacing_for(areas, int(points * rng.uniform(0.75, 1.25)))
        error = np.exp(rng.uniform(-0.2, 0.2) * (rng.random() < 0.3))
        pyramids, places = [], []
        for scan, area, own in zip(scans, areas, (spacing * error, spacing / error), strict=True):
            samples = Samples.of(scan.shape, int(area / AREA_PER_POINT / (FINE * own) ** 2 * 1.3) + 30, FINE * own)
            pyramids.append(Pyramid.of(_misjudged(samples, own, rng), own))
            places.append(samples.places.blend(scan.places, scan.shape))
        levels: tuple[list[Labels], list[Labels]] = [], []
        for own, other in ((0, 1), (1, 0)):
            gaps = partners(places[own][: len(pyramids[own].middle)], places[other], 0.6 * spacing)[1][:, 0]
            shared = (2.5 - 2 * gaps / spacing).clip(0, 1)
            for labels, name, step in zip(levels, ("middle", "coarse"), (1, COARSE), strict=True):
                m, n = (len(getattr(pyramids[side], name)) for side in (own, other))
                labels.append(Labels.of(places[own][:m], places[other][:n], step * spacing, shared[:m], device))
        return cls([ScanInputs.of(pyramid, device) for pyramid in pyramids], *levels)

    def losses(self, proposal: Proposal) -> dict[str, Tensor]:
        matches, overlap = _losses(proposal.affinity, self.middle)
        rounds = torch.stack([torch.stack(_losses(affinity, self.coarse)).sum() for affinity in proposal.rounds])
        return {"matches": matches, "overlap": overlap, "rounds": 0.6 * rounds.mean()}


def _misjudged(samples: Samples, spacing: float, rng: np.random.Generator) -> Samples:
    """With the normals of a noisy cloud, now and then."""
    if rng.random() > 0.25:
        return samples
    normals = unit(samples.normals + rng.normal(0, 0.25 * rng.random(), samples.normals.shape))
    for centre in rng.choice(samples.points, rng.integers(3)):
        normals[((samples.points - centre) ** 2).sum(axis=1) < (rng.uniform(0.5, 2.5) * spacing) ** 2] *= -1
    return Samples(samples.points, normals, samples.gaps, samples.places)


def _losses(affinity: Affinity, labels: list[Labels]) -> tuple[Tensor, Tensor]:
    matches, overlaps = [], []
    for axis, own in enumerate(labels):
        logs = affinity.logits.log_softmax(1 - axis)
        picked = logs.gather(0, own.partners.T).T if axis else logs.gather(1, own.partners)
        matches.append(-(picked * own.weights).sum() / (own.weights.sum() + 10))
        overlaps.append(functional.binary_cross_entropy_with_logits(affinity.shared[axis], own.shared))
    return torch.stack(matches).mean(), torch.stack(overlaps).mean()
