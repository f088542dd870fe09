"""What a mesh file holds, and what matching would mend in it."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.geometry.mesh import edges_with_counts
from echomatch_core.shapes.clouds import area_of
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape, pieces_of
from echomatch_core.shapes.working import mended, working_copy


@dataclass(frozen=True)
class Inspection:
    facts: tuple[str, ...]
    mended: tuple[str, ...]
    cautions: tuple[str, ...]  # what stays, and may spoil a match


def inspected(shape: Shape) -> Inspection:
    working = working_copy(shape, "centred")
    mesh = working.shape if shape.is_cloud else mended(shape, orient=False).shape
    pieces, uses = pieces_of(mesh).max() + 1, edges_with_counts(mesh.faces)[1]
    size = " x ".join(f"{side:.4g}" for side in np.ptp(shape.vertices[shape.used], axis=0))
    counts = f"{len(shape):,} points" if shape.is_cloud else f"{len(shape):,} vertices, {len(shape.faces):,} triangles"
    facts = [counts, f"size {size}", f"area {area_of(shape):.4g}"]
    cautions = []
    if not shape.is_cloud:
        facts.append(f"{(uses == 1).sum():,} border edges" if (uses == 1).any() else "closed")
        if (uses > 2).any():
            cautions.append(f"{(uses > 2).sum():,} edges have more than two faces. They are kept.")
    if pieces > 1:
        cautions.append(f"It is in {pieces} separate pieces. No geodesic distance, and so no error, spans two of them.")
    if (floor := find_floor(shape)) and floor.is_open:
        cautions.append("It stands on a floor, which would be matched as part of the body. Crop it.")
    return Inspection(tuple(facts), working.notes, tuple(cautions))
