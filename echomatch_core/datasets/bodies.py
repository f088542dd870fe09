"""Complete bodies, labelled with their places on a template."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import centroid, surface_area
from echomatch_core.shapes.shape import Shape


@dataclass(frozen=True, eq=False)
class Body:
    shape: Shape  # of unit area, about the origin, wound outward
    labels: Indices  # (m,) each vertex's vertex of the template, or -1
    reliable: Mask  # (m,) false where a label is not to be learnt
    from_template: Indices  # (t,) this body's vertex for each of the template's, or -1
    family: str  # the bodies of one family correspond vertex by vertex

    @property
    def kin(self) -> str:
        """Equal for two bodies if the true map between them is known. Empty if the body has labels."""
        return "" if (self.labels >= 0).any() else self.family


def at_unit_area(shape: Shape) -> Shape:
    points = shape.vertices - shape.vertices.mean(axis=0)
    return Shape(points / np.sqrt(surface_area(shape)), shape.faces, name=shape.name)


def mirror_images(bodies: list[Body]) -> list[Body]:
    """Of one family, whose first body must be symmetric in x: that tells which vertices change places."""
    rest = bodies[0].shape.vertices - centroid(bodies[0].shape)
    gaps, opposite = KDTree(rest).query(rest * (-1, 1, 1))
    if gaps.mean() > 0.01 or len({body.family for body in bodies}) > 1:
        raise InputError(
            f"{bodies[0].shape.name}: 'mirror' needs shapes that share their vertex order, and this, "
            "the first of them, to be symmetric in x."
        )
    return [
        replace(
            body,
            shape=Shape(body.shape.vertices * (-1, 1, 1), body.shape.faces[:, ::-1], name=body.shape.name),
            labels=body.labels[opposite],
            reliable=body.reliable[opposite],
            from_template=np.where(body.from_template >= 0, opposite[body.from_template], -1),
            family=f"{body.family} mirrored",
        )
        for body in bodies
    ]
