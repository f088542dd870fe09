"""Smoothing away noise that is as large as the spacing. It would inflate the area, which sets the scale of all else.

Coarse detail is as rough, but there neighbours stand out from their surroundings in the same direction.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.axes import planes
from echomatch_core.geometry.mesh import edges, neighbour_means, surface_area, vertex_normals
from echomatch_core.shapes.shape import Shape

_FEWEST = 800  # points of a cloud; fewer are all detail
# The agreement of neighbours' heights that noise stays under: a third at worst, and in a cloud more as it thickens.
_COHERENT, _COHERENT_CLOUD, _PER_THICKNESS = 0.35, 0.15, 2.5
_WIDESPREAD = 12  # vertices, in effect, that share the roughness; fewer are tips and corners
# Up to these, the models have learnt to bear noise.
_INFLATED = 1.2  # times a mesh's area
_THICK = 0.025  # a cloud's thickness
_TRIAL, _PER_INFLATION, _MOST = 6, 8, 30  # rounds, on a mesh
_PATCH, _FITTED = 16, 20  # points of a cloud's sample that tell its thickness, and a plane
_PER_PASS = 0.04  # of the thickness
_DENSEST = 4  # times as many points as the sample has are fitted, where there are so many


def denoised(mesh: Shape) -> Shape:
    """The mesh itself, unless it is noisy."""
    means = neighbour_means(len(mesh), edges(mesh.faces))
    heights = ((mesh.vertices - means @ mesh.vertices) * vertex_normals(mesh)).sum(axis=1)
    if _agree(heights, means @ heights, _COHERENT) or (heights @ heights) ** 2 < _WIDESPREAD * (heights**4).sum():
        return mesh
    area, trial = surface_area(mesh), _faired(mesh.vertices, means, _TRIAL)
    if not area > _INFLATED * (calm := surface_area(Shape(trial, mesh.faces))) > 0:
        return mesh
    rounds = np.clip(round(_PER_INFLATION * (area / calm - 1)), _TRIAL, _MOST)
    return replace(mesh, vertices=_faired(trial, means, rounds - _TRIAL))


def denoised_cloud(points: Floats, sample: Indices) -> Floats:
    """The (p, 3) points themselves, unless noise shows in that even sample of them: then each on its patch's plane."""
    if len(sample) < _FEWEST or (thickness := _thickness(points[sample])) <= _THICK:
        return points
    heights, near = _heights(points[sample], points[sample], _PATCH)
    if _agree(heights, heights[near[:, 1:7]].mean(axis=1), _COHERENT_CLOUD + _PER_THICKNESS * thickness):
        return points
    fitted = np.random.default_rng(0).permutation(len(points))[: _DENSEST * len(sample)]
    for _ in range(round(thickness / _PER_PASS)):
        points = points - _heights(points, points[fitted], _FITTED * len(fitted) // len(sample))[0]
    return points


def _agree(heights: Floats, of_neighbours: Floats, least: float) -> bool:
    return bool(np.vdot(heights, of_neighbours) >= least * np.vdot(heights, heights))


def _faired(points: Floats, means: sparse.csr_array, rounds: int) -> Floats:
    """Taubin's smoothing (1995), whose second step undoes the shrinking of its first."""
    for factor in (0.6, -0.63) * rounds:
        points = points + factor * (means @ points - points)
    return points


def _thickness(points: Floats) -> float:
    """The share of the variance that lies across the plane, in the flattest tenth of the patches."""
    near = KDTree(points).query(points[:: len(points) // 400], _PATCH)[1]
    variances = planes(points[near])[1]
    return float(np.quantile(variances[:, 0] / variances.sum(axis=1), 0.1))


def _heights(points: Floats, fitted: Floats, count: int) -> tuple[Floats, Indices]:
    """(p, 3) from the plane of the nearest fitted point's patch to each point; and (q, count) those patches."""
    tree = KDTree(fitted)
    near, own = tree.query(fitted, count, workers=-1)[1], tree.query(points, workers=-1)[1]
    middles, _, normals = (part[own] for part in planes(fitted[near]))
    return normals * ((points - middles) * normals).sum(axis=1, keepdims=True), near
