"""An overlap that the user has corrected, vertex by vertex."""

from dataclasses import replace

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.errors import InputError
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match
from echomatch_core.shapes.shape import Shape


def with_overlap(own: Correspondence, shape: Shape, added: Mask, removed: Mask) -> Correspondence:
    """A cropped vertex stays outside, and an overlap that is not known stays so."""
    if {np.shape(added), np.shape(removed)} != {(len(shape),)}:
        raise InputError(f"{shape.name}: a painted overlap needs an entry for each of its {len(shape):,} vertices.")
    if not own.has_overlap:
        return own
    overlap = own.overlap.copy()
    overlap[added if shape.cropped is None else added & ~shape.cropped] = 1
    overlap[removed] = 0
    return replace(own, overlap=overlap)


def brushed(match: Match, shapes: tuple[Shape, Shape], added: tuple[Mask, Mask], removed: tuple[Mask, Mask]) -> Match:
    """With those vertices of A and of B put into the overlap and taken out of it, at any threshold.

    The maps do not move. The match is judged again, and its provenance says how much was painted.
    """
    a, b = (with_overlap(*side) for side in zip((match.a, match.b), shapes, added, removed, strict=True))
    counts = {"added": sum(map(np.count_nonzero, added)), "removed": sum(map(np.count_nonzero, removed))}
    noted = {"brushed": {name: int(count) for name, count in counts.items()}}
    return replace(match, a=a, b=b, provenance=match.provenance | noted).judged(*shapes)
