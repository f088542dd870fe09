"""Moving a map until it agrees with a few true pairs."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.shapes.shape import Shape

# In the centred frame, where a leg is about 0.3 long.
_INFLUENCE, _SLACK, _FARTHEST = 0.3, 0.05, 3.0


def guided(
    nearest: Indices, own: Shape, other: Shape, pairs: Indices, features: tuple[Floats, Floats] | None
) -> tuple[Indices, Floats]:
    """(m,) the new map, and how far each old match was contradicted, from 0 to 1.

    A vertex should be as far from each pair's vertex as its match is from that one's partner, above all for the
    pairs near it. One that is not gets the match that fits those distances, and then its features, best.
    """
    here, there = (
        distances_from(mesh, ends).clip(max=_FARTHEST) for mesh, ends in zip((own, other), pairs.T, strict=True)
    )
    there = there * _scale(here[:, pairs[:, 0]], there[:, pairs[:, 1]])
    weights = (np.exp(-here / _INFLUENCE) / (_SLACK + 0.2 * here) ** 2).T  # (m, p)
    wrongness = 1 - np.exp(-(((weights * (here - there[:, nearest]).T ** 2).sum(axis=1) / 3) ** 2))

    # The weighted squares, less what is the same for all candidates, are one product.
    asked, keys = np.hstack([weights, -2 * weights * here.T]), np.hstack([there.T**2, there.T])
    alike = features or (0.3 * other.vertices[nearest], 0.3 * other.vertices)
    asked = np.hstack([asked, -2 * alike[0], np.ones((len(asked), 1))])
    keys = np.hstack([keys, alike[1], (alike[1] ** 2).sum(axis=1, keepdims=True)])
    best = np.concatenate([(part @ keys.T).argmin(axis=1) for part in np.array_split(asked, len(asked) // 256 + 1)])
    result = np.where(wrongness > 0.3, best, nearest)
    result[pairs[:, 0]] = pairs[:, 1]
    return result, wrongness


def _scale(here: Floats, there: Floats) -> float:
    """Each shape is at a standard area, so the same length differs; the pairs' own distances tell by how much."""
    known = (np.minimum(here, there) > 0.1) & (np.maximum(here, there) < _FARTHEST)
    return float(np.median(here[known] / there[known]).clip(0.3, 3)) if known.any() else 1.0
