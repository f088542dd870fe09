"""What can be told of a match with no truth: how it hangs together, and how far to trust it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import edges, smoothed, vertex_normals
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.working import WorkingCopy

# Lengths in the centred frame, where an edge is about 0.015 long.
_NEAR_HOME, _TORN_EDGE = 0.04, 0.09
TRUSTED = 0.5  # a lower confidence gets a warning
_SCRAMBLED = 0.15  # of the edges, torn
_MIRRORED = 0.6  # of the area; noise alone turns half of it over
_FEWEST_SHARED = 0.03  # of the vertices of at least one of the shapes


@dataclass(frozen=True)
class Quality:
    """Each a share from 0 to 1, over the predicted overlaps; NaN where the match does not say."""

    overlap: float  # of the shape that overlaps more
    certainty: float  # the IoU that the method's own probabilities expect
    returning: float  # vertices that the point maps bring back near home
    torn: float  # edges whose ends are sent far apart
    mirrored: float  # of the mapped area, turned inside out
    floors: tuple[str, ...] = ()  # the names of the shapes that still stand on one

    @property
    def confidence(self) -> float:
        """From 0 to 1; meant to rank pairs as their IoU would."""
        if np.isnan(self.returning):
            return 0.0 if self.overlap == 0 else np.nan
        return float(np.prod(list(self._factors.values())))

    @property
    def is_scrambled(self) -> bool:
        """Such a map turns about half of the surface over, and has no left or right."""
        return self.torn > _SCRAMBLED

    @property
    def warning(self) -> str | None:
        if self.floors:
            return f"There is a floor under {' and '.join(self.floors)}, which is matched as part of the body. Crop it."
        if self.overlap < _FEWEST_SHARED:
            return "Next to no overlap was found: the shapes may share nothing, or be of different kinds."
        if self.mirrored > _MIRRORED and not self.is_scrambled:
            return "The map is mirrored: left and right are probably swapped. Fix a few pairs, or try the mirror."
        factors = self._factors
        if np.nanprod(list(factors.values())) < TRUSTED:  # a map in one direction has no confidence, but may be torn
            cause = min(factors, key=lambda cause: np.nan_to_num(factors[cause], nan=1))
            return f"Do not trust this match: {cause}. Fix a few pairs, or try another method."
        return None

    @property
    def _factors(self) -> dict[str, float]:
        """Of the confidence, each by what is wrong if it is low."""
        return {
            "it is unsure where the shapes overlap": self.certainty,
            "its two maps disagree": np.sqrt(self.returning),
            "its map is torn, and sends neighbours far apart": 1 - np.minimum(1.0, 2 * self.torn),
        }


def quality(
    a: WorkingCopy, b: WorkingCopy, a_to_b: Correspondence, b_to_a: Correspondence, of_mirror_image: bool = False
) -> Quality:
    """Of the maps between two files, from their working copies in the centred frame. No threshold moves it."""
    there, back = a_to_b.restricted(a, b), b_to_a.restricted(b, a)
    rows = np.array([_one_way(a, b, there, back.nearest), _one_way(b, a, back, there.nearest)])
    known = ~np.isnan(rows)
    means = np.where(known, rows, 0).sum(axis=0) / np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    certainty, returning, torn, mirrored = map(float, means[1:])
    mirrored = 1 - mirrored if of_mirror_image else mirrored
    floors = tuple(Path(copy.shape.name).name for copy in (a, b) if (floor := find_floor(copy.shape)) and floor.is_open)
    return Quality(float(rows[:, 0].max()), certainty, returning, torn, mirrored, floors)


def _one_way(own: WorkingCopy, other: WorkingCopy, forward: Correspondence, back: Indices) -> list[float]:
    there, probability, inside = forward.nearest, forward.overlap, forward.masked(0.5) >= 0
    if not inside.any():
        return [0.0, np.nan, np.nan, np.nan, np.nan]
    points, images = own.shape.vertices, other.shape.vertices[there]
    certainty = probability[inside].sum() / (inside.sum() + probability[~inside].sum())
    home = back[there[inside]]
    near = (home >= 0) & (np.linalg.norm(points[home] - points[inside], axis=1) < _NEAR_HOME)
    returning = near.mean() if (back >= 0).any() else np.nan

    pairs = edges(own.shape.faces)
    pairs = pairs[inside[pairs].all(axis=1)]
    torn = torn_edges(points, images, pairs)
    faces = own.shape.faces[inside[own.shape.faces].all(axis=1)]
    areas = signed_areas(images, vertex_normals(other.shape)[there], pairs[~torn], faces)
    mirrored = float(-areas[areas < 0].sum() / np.abs(areas).sum()) if areas.any() else np.nan
    return [inside.mean(), certainty, returning, torn.mean() if len(pairs) else 1.0, mirrored]


def torn_edges(points: Floats, images: Floats, pairs: Indices) -> Mask:
    """(e,) whether a map between centred frames sends an edge's ends far apart."""
    lengths, stretched = (np.linalg.norm(x[pairs[:, 0]] - x[pairs[:, 1]], axis=1) for x in (points, images))
    return stretched > _TORN_EDGE + 2 * lengths


def signed_areas(images: Floats, normals: Floats, pairs: Indices, faces: Indices) -> Floats:
    """(f,) in proportion to the area of each face's image, and negative where that is turned inside out.

    The images are smoothed along the `pairs` first: between vertices, most single triangles collapse.
    """
    first, second, third = smoothed(images, pairs, 3)[faces.T]
    areas = (np.cross(second - first, third - first) * normals[faces].sum(axis=1)).sum(axis=1)
    return areas.clip(-(_TORN_EDGE**2), _TORN_EDGE**2)
