"""How points lie against a sampled surface."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import unit
from echomatch_core.shapes.samples import Level


@dataclass(frozen=True, eq=False)
class Contact:
    nearest: Indices  # (p,) the surface's point
    normals: Floats  # (p, 3) between its normal and the point's own
    height: Floats  # (p,) of the point over it
    aside: Floats  # (p,) along the surface, in its spacings; over 1 only beyond its border
    cosine: Floats  # (p,) between the two normals

    @classmethod
    def of(cls, points: Floats, normals: Floats, surface: Level) -> "Contact":
        nearest = surface.nearest(points, normals, 1)[0][:, 0]
        offsets, theirs = points - surface.points[nearest], surface.normals[nearest]
        between = unit(theirs + 0.99 * normals)
        height = np.einsum("pi,pi->p", offsets, between)
        aside = np.sqrt((np.einsum("pi,pi->p", offsets, offsets) - height**2).clip(min=0)) / surface.spacing
        return cls(nearest, between, height, aside, np.einsum("pi,pi->p", normals, theirs))

    @property
    def over(self) -> Floats:
        """(p,) from 0 to 1: whether there is surface under the point. What lies beyond a border is unknown."""
        return (3 - 2 * self.aside / (1 + 0.4 * np.abs(self.height))).clip(0, 1)

    def weights(self, reach: float) -> Floats:
        """(p,) from 0 to 1: whether the point touches the surface, within about that reach, and faces as it does."""
        return self.over * (2.5 * self.cosine - 0.75).clip(0, 1) / (1 + (self.height / reach) ** 2) ** 2
