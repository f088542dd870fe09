"""Partial shapes from complete ones."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.shapes.geometry import groups, half_edges, submesh
from echomatch_core.shapes.shape import Shape


def plane_cut(shape: Shape, normal: Floats, offset: float) -> tuple[Shape, Indices] | None:
    """The largest connected piece where `vertex . normal > offset`, and its vertices' indices in `shape`.

    None if no whole face lies on that side.
    """
    faces = shape.faces[(shape.vertices @ normal > offset)[shape.faces].all(axis=1)]
    if not len(faces):
        return None
    piece = groups(len(shape), half_edges(faces))[faces[:, 0]]
    return submesh(shape, faces[piece == np.bincount(piece).argmax()])
