"""Which point is which on two different models that were skinned to one skeleton."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats
from echomatch_core.geometry.mesh import surface_area
from echomatch_core.geometry.searches import columns, k_nearest
from echomatch_core.shapes.samples import Samples
from echomatch_core.shapes.shape import Shape

_SAMPLES = 700
_SAME_SKELETON = 0.93  # of each skin's area hangs from bones that the other has too
_FEWEST_BONES = 5
_ALIKE = 0.75  # of each surface meets the other, once they are laid together
_REACH = 0.04  # of meeting, at unit area


@dataclass(frozen=True, eq=False)
class Skin:
    """A mesh at rest, at unit area."""

    vertices: Floats
    samples: Samples
    weights: dict[str, Floats]  # by bone, at the vertices and then at the samples

    @classmethod
    def of(cls, mesh: Shape, weights: Floats, bones: list[str]) -> "Skin":
        """`weights` are (m, bones)."""
        mesh = Shape(mesh.vertices / np.sqrt(surface_area(mesh)), mesh.faces)
        samples = Samples.of(mesh, _SAMPLES)
        sampled = samples.places.blend(weights, mesh)
        by_bone = zip(bones, np.concatenate([weights, sampled]).T, sampled.sum(axis=0), strict=True)
        return cls(mesh.vertices, samples, {bone: own for bone, own, mass in by_bone if mass > 1})

    def laid_on(self, other: "Skin") -> Floats | None:
        """(m, 3) its vertices on the other's surface; None unless the two are of a kind."""
        bones = sorted(self.weights.keys() & other.weights.keys())
        if len(bones) < _FEWEST_BONES or min(own._share(bones) for own in (self, other)) < _SAME_SKELETON:
            return None
        (middles, sizes), (to_middles, to_sizes) = (np.stack([own._box(b) for b in bones], 1) for own in (self, other))
        points = np.concatenate([self.vertices, self.samples.points])
        weights = np.column_stack([self.weights[bone] for bone in bones])
        held = weights.sum(axis=1) > 0.3
        weights[~held] = weights[held][KDTree(points[held]).query(points[~held])[1]]
        weights /= weights.sum(axis=1, keepdims=True)
        scales = to_sizes / sizes
        points = points * (weights @ scales) + weights @ (to_middles - scales * middles)
        vertices, start = np.split(points, [len(self.vertices)])
        moved, targets = start, columns(other.samples.points, _REACH * other.samples.normals)
        for width in (0.08, 0.05, 0.03, 0.02):
            nearest, gaps = k_nearest(columns(moved, _REACH * self.samples.normals), targets, 1)
            pulls = (other.samples.points[nearest[:, 0]] - moved) * (gaps < 2 * _REACH)
            moved = moved + _spread(pulls, start, start, width)
        laid = columns(moved, _REACH * self.samples.normals)
        met = min((k_nearest(*both, 1)[1] < _REACH).mean() for both in ((laid, targets), (targets, laid)))
        return vertices + _spread(moved - start, start, vertices, 0.025) if met > _ALIKE else None

    def _share(self, bones: list[str]) -> float:
        return float(sum(self.weights[bone][len(self.vertices) :].mean() for bone in bones))

    def _box(self, bone: str) -> tuple[Floats, Floats]:
        """The middle and the extents of the skin that a bone moves."""
        weights = self.weights[bone][len(self.vertices) :]
        middle = np.average(self.samples.points, axis=0, weights=weights)
        return middle, 0.01 + np.sqrt(np.average((self.samples.points - middle) ** 2, axis=0, weights=weights))


def _spread(values: Floats, known: Floats, wanted: Floats, width: float) -> Floats:
    gaps, around = KDTree(known).query(wanted, 16)
    kernel = np.exp(-((gaps / width) ** 2))[..., None]
    return (kernel * values[around]).sum(axis=1) / (kernel.sum(axis=1) + 0.02)
