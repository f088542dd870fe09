"""A shape's features in one match, as plain arrays: enough to follow a vertex's round trip, with no torch."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy


@dataclass(frozen=True, eq=False)
class Embedding:
    working: WorkingCopy
    features: Floats  # (w, c) on the working copy; the nearer two are, the more alike


@dataclass(frozen=True, eq=False)
class RoundTrip:
    """Of one vertex, on the working copies."""

    home: int
    there: Floats  # (n,) where it lands on the other shape
    back: Floats  # (m,) where that returns
    neighbours: Indices  # (l,) its neighbourhood

    @property
    def echo(self) -> float:
        return float(self.back[self.neighbours].sum())


def round_trip(
    own: Embedding, other: Embedding, vertex: int, neighbours: int, temperature: float, neighbourhood: str
) -> RoundTrip:
    """`vertex` is numbered as in the file."""
    home = int(own.working.from_file[vertex])
    there = _soft_map(own.features[[home]], other.features, temperature)[0]
    reached = np.flatnonzero(there > 1e-9)
    back = np.zeros(len(own.features))
    for rows in np.array_split(reached, len(reached) // 512 + 1):
        back += there[rows] @ _soft_map(other.features[rows], own.features, temperature)
    return RoundTrip(home, there, back, neighbourhood_of(own.working.shape, home, neighbours, neighbourhood))


def neighbourhood_of(mesh: Shape, home: int, neighbours: int, neighbourhood: str) -> Indices:
    if neighbourhood == "geodesic":
        near = geodesic_neighbours(mesh, neighbours, np.array([home]))[0]
    else:
        near = euclidean_neighbours(mesh.vertices, neighbours, np.array([home]))[0]
    return near[near >= 0]


def _soft_map(source: Floats, target: Floats, temperature: float) -> Floats:
    """For features of unit length, these logits are their products, less a constant."""
    logits = (source @ target.T - (target**2).sum(axis=1) / 2) / np.float32(temperature)
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -35))
    return weights / weights.sum(axis=1, keepdims=True)
