"""How good a map is as a map, with no truth: measured over the predicted overlap, on the working copies."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.datasets.truth import Truth
from echomatch_core.geometry.geodesics import distances_from
from echomatch_core.geometry.mesh import (
    area_vectors,
    face_areas,
    lengths,
    side_lengths,
    sum_at_vertices,
    unit,
    vertex_areas,
)
from echomatch_core.matching.match import Match
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import CENTRED_AREA, WorkingCopy

# Each measure's title, and whether more is better.
MEASURES = {
    "dirichlet": ("Dirichlet", False),
    "geodesic_distortion": ("Geo. distortion", False),
    "conformal_distortion": ("Conformal", False),
    "coverage": ("Coverage", True),
    "bijectivity": ("Bijectivity", False),
    "flipped": ("Flipped", False),
}
IDEAL = dict.fromkeys(MEASURES, 0.0) | {"dirichlet": 1.0, "coverage": 100.0}  # what an isometry has
_LANDMARKS = 12
_SLIVER = 0.05  # a triangle's height over its longest edge, or over the usual one if that is longer


@dataclass(frozen=True, eq=False)
class MapQuality:
    """NaN where there is no map."""

    figures: dict[str, float]
    fields: dict[str, Floats]  # (w,) of all but the coverage; NaN outside the overlap


def map_quality(a: WorkingCopy, b: WorkingCopy, match: Match) -> MapQuality:
    """Of the map from A to B, from the working copies in the centred frame."""
    forward, backward = match.a.restricted(a, b), match.b.restricted(b, a)
    own, other, there, back = a.shape, b.shape, forward.nearest, backward.nearest
    inside = forward.masked(match.threshold) >= 0
    if not (is_mapped := inside[own.faces].all(axis=1)).any():
        return MapQuality(dict.fromkeys(MEASURES, np.nan), {})
    scale, distortion = _geodesic_distortion(own, other, there, inside)
    mapped = Shape(own.vertices, own.faces[is_mapped & ~_slivers(own)])
    normals = unit(sum_at_vertices(other, area_vectors(other)))  # by area, since a sliver's own normal is noise
    energy, conformal, flipped = _of_triangles(mapped, other.vertices[there] / scale, normals[there])

    areas, weights = face_areas(mapped), vertex_areas(own) * inside
    around = np.where((total := sum_at_vertices(mapped, areas)) > 0, total, np.nan)
    percent = 100 / np.sqrt(CENTRED_AREA)
    fields = {
        "dirichlet": sum_at_vertices(mapped, areas * energy) / around,
        "geodesic_distortion": percent * distortion,
        "conformal_distortion": 100 * sum_at_vertices(mapped, areas * conformal) / around,
        "bijectivity": percent * np.where(back[there] >= 0, lengths(own.vertices[back[there]] - own.vertices), np.nan),
        "flipped": 100 * sum_at_vertices(mapped, areas * flipped) / around,
    }
    fields = {name: np.where(inside, field, np.nan) for name, field in fields.items()}
    figures = {name: _mean(fields[name], weights) for name in ("geodesic_distortion", "bijectivity")}
    figures |= {"dirichlet": _mean(energy, areas), "conformal_distortion": 100 * _mean(conformal, areas)}
    wanted = backward.inside(match.threshold) | (not backward.has_overlap)
    hit = np.bincount(there[inside], minlength=len(other)) > 0
    figures["flipped"] = 100 * _mean(flipped, np.ones(len(flipped)))
    figures["coverage"] = 100 * _mean(hit, vertex_areas(other) * wanted)
    return MapQuality({name: figures[name] for name in MEASURES}, fields)


def true_quality(a: WorkingCopy, b: WorkingCopy, truth: Truth) -> dict[str, float]:
    """The figures of the true map, which is as good as a map between these two meshes gets."""
    there, back = truth.a.as_correspondence(len(a.from_file)), truth.b.as_correspondence(len(b.from_file))
    return map_quality(a, b, Match(there, back)).figures


def _slivers(mesh: Shape) -> Mask:
    """(f,) too thin or too small to measure: rounding their corners' images to vertices stretches them without end."""
    longest = side_lengths(mesh.vertices, mesh.faces).max(axis=1)
    return 2 * face_areas(mesh) <= _SLIVER * longest * np.maximum(longest, np.median(longest))


def _mean(values: Floats | Mask, weights: Floats) -> float:
    known = np.isfinite(values) & (weights > 0)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan


def _geodesic_distortion(own: Shape, other: Shape, there: Indices, inside: Mask) -> tuple[float, Floats]:
    """The target's size over the source's, and (m,) by how much the distances to some landmarks change beyond that."""
    rows = np.flatnonzero(inside)
    marks = rows[np.argsort(own.vertices[rows] @ (1, 0.7, 0.4))][np.linspace(0, len(rows) - 1, _LANDMARKS).astype(int)]
    before, after = distances_from(own, marks), distances_from(other, there[marks])[:, there]
    known = np.isfinite(before) & np.isfinite(after) & (before > 0) & inside
    before, after = np.where(known, before, 0), np.where(known, after, 0)
    scale = float(np.median(after[known] / before[known]).clip(0.2, 5)) if known.any() else 1.0
    return scale, np.abs(after / scale - before).sum(axis=0) / np.where(known.any(axis=0), known.sum(axis=0), np.nan)


def _of_triangles(mapped: Shape, images: Floats, normals: Floats) -> tuple[Floats, Floats, Mask]:
    """(f,) each: half the squared singular values' sum; their difference over their sum; and a turned-over image."""
    (u, v), (x, y) = (
        (p[mapped.faces[:, 1:]] - p[mapped.faces[:, :1]]).swapaxes(0, 1) for p in (mapped.vertices, images)
    )

    def dot(first: Floats, second: Floats) -> Floats:
        return (first * second).sum(axis=1)

    twice_area, crossed = lengths(np.cross(u, v)), np.cross(x, y)
    squares = (dot(x, x) * dot(v, v) - 2 * dot(x, y) * dot(u, v) + dot(y, y) * dot(u, u)) / twice_area**2
    product = lengths(crossed) / twice_area
    ratio = np.divide(squares - 2 * product, squares + 2 * product, out=np.ones(len(u)), where=squares > 0)
    return squares / 2, np.sqrt(ratio.clip(0, 1)), dot(crossed, normals[mapped.faces].sum(axis=1)) < 0
