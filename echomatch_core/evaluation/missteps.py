"""How a map goes wrong, vertex by vertex. It knows no template, so it serves any kind of shape."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.datasets.truth import Pair
from echomatch_core.geometry.axes import principal_axes
from echomatch_core.geometry.geodesics import distance_to, distances_between, distances_from
from echomatch_core.geometry.mesh import (
    edges,
    face_areas,
    groups,
    lengths,
    marks,
    smoothed,
    sum_at_vertices,
    unit,
    vertex_areas,
    vertex_normals,
)
from echomatch_core.maps.quality import signed_areas, torn_edges
from echomatch_core.matching.match import Match
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy

_SAMPLES = 200  # of each kind of vertex
# Lengths are as the errors are, over the root of the complete body's area if the truth gives that.
_ASTRAY = 0.05  # a match that is further from the true one is wrong
_FAR = 0.12  # it may then lie on another part
_DETOUR = 1.6  # and does, if the way there along the surface is so many times the straight one
_TOO_FAR_TO_SLIDE = 0.3
_AROUND = 0.07  # within this, a limb's surface curves round its axis
_MIRRORED, _TORN = -0.4, 0.15  # around a vertex: the signed share of the area, and the share of the edges
_AS_A_SYMMETRY = 0.1  # the change in distances below which a reflection is the shape's own


class Missteps:
    """Of the map from A to B. Vertices are the files', and are measured on the working copies."""

    def __init__(self, pair: Pair, match: Match) -> None:
        self._own, self._other = working_copy(pair.a, "centred"), working_copy(pair.b, "centred")
        self._truth, self._side = pair.truth.a, match.a
        self._unit, self._own_unit = self._other.unit / pair.truth.a.scale, self._own.unit / pair.truth.b.scale
        self._true, self._true_back = pair.truth.a.as_map(len(pair.a)), pair.truth.b.as_map(len(pair.b))
        self._inside = match.a.inside(match.threshold)

    def blame(self, poor_map: bool, poor_overlap: bool) -> Counter[str]:
        """About how many vertices each cause has spoilt, of those that make a poor map or a poor overlap poor."""
        shared, matched = self._truth.overlap, (self._true >= 0) & (self._side.nearest >= 0)
        blamed: Counter[str] = Counter()

        def count(vertices: Mask, causes_of: Callable[[Indices], np.ndarray], otherwise: str) -> None:
            if len(rows := _some(vertices)):
                for cause, found in Counter(causes_of(rows).tolist()).items():
                    blamed[cause or otherwise] += round(found * np.count_nonzero(vertices) / len(rows))

        missed = np.zeros_like(matched)
        if poor_overlap and shared is not None and self._side.has_overlap:
            missed = shared & ~self._inside
            count(missed & matched, self._of_shared, "overlap too small")
            count(self._inside & ~shared, self._of_unshared, "overlap too large")
            blamed["overlap too small"] += int((missed & ~matched).sum())
        if poor_map:
            count(matched & ~missed, self._of_shared, "")
        del blamed[""]
        return +blamed

    def _ends(self, rows: Indices) -> tuple[Indices, Indices]:
        """On B's working copy: the true matches, and the given ones."""
        return self._other.from_file[self._true[rows]], self._other.from_file[self._side.nearest[rows]]

    def _of_shared(self, rows: Indices) -> np.ndarray:
        """The cause at each of some vertices that have a true match; empty where the map is right."""
        target, (true, given) = self._other.shape, self._ends(rows)
        along, straight = _ways(target, true, given, self._unit)
        mirrored, torn = (field[self._own.from_file[rows]] for field in self._fields)
        causes = {
            "": along < _ASTRAY,
            "torn map": torn,
            "front for back": np.full(len(rows), self._is_turned_round),
            "left for right": mirrored,
            "wrong limb": _is_detour(along, straight) | (along > _TOO_FAR_TO_SLIDE),
            "slid along a limb": _runs_along_a_limb(target, true, given, _AROUND / self._unit),
        }
        return np.select(list(causes.values()), list(causes), "slid sideways")

    def _of_unshared(self, rows: Indices) -> np.ndarray:
        """The cause at each of some vertices that are wrongly in the overlap; empty where that merely runs on."""
        own, here, given = self._own, self._own.from_file[rows], self._side.nearest[rows]
        matched = np.flatnonzero((self._true >= 0) & (self._side.nearest >= 0))
        if not len(matched):
            return np.full(len(rows), "")
        beside = matched[KDTree(own.shape.vertices[own.from_file[matched]]).query(own.shape.vertices[here])[1]]
        rightful = np.where(given >= 0, self._true_back[given], -1)  # the true partner of the vertex that it took
        ways = _ways(own.shape, here, np.where(rightful >= 0, own.from_file[rightful], here), self._own_unit)
        is_shared = marks(len(own.shape), own.from_file[matched])
        is_apart = distance_to(own.shape, is_shared)[here] * self._own_unit > _FAR
        pairs = edges(own.shape.faces)
        patch = groups(len(own.shape), pairs[self._inside[own.to_file][pairs].all(axis=1)])
        mirrored, torn = (field[here] for field in self._fields)
        causes = {
            "front for back": np.full(len(rows), self._is_turned_round),
            "left for right": mirrored & ~torn & (is_apart | (ways[0] > _ASTRAY)),
            "wrong limb": ~torn & (_is_detour(*ways) | (is_apart & ~np.isin(patch[here], patch[is_shared]))),
        }
        return np.select(list(causes.values()), list(causes), self._of_shared(beside))

    @cached_property
    def _fields(self) -> tuple[Mask, Mask]:
        """(w,) each: whether the map is mirrored around a vertex, and whether it is torn there."""
        mesh, target = self._own.shape, self._other.shape
        there = self._side.restricted(self._own, self._other).nearest
        pairs, faces = edges(mesh.faces), mesh.faces[(there[mesh.faces] >= 0).all(axis=1)]
        pairs, images = pairs[(there[pairs] >= 0).all(axis=1)], target.vertices[there]
        torn = torn_edges(mesh.vertices, images, pairs)
        areas = signed_areas(images, vertex_normals(target)[there], pairs[~torn], faces)
        mapped = Shape(mesh.vertices, faces)
        sizes = np.maximum(np.abs(areas), face_areas(mapped))  # what has collapsed has no left or right
        at_vertices = sum_at_vertices(mapped, np.column_stack([areas, sizes]))
        signed, whole = smoothed(at_vertices, pairs[~torn], 8).T
        ends = np.column_stack([np.bincount(own.ravel(), minlength=len(mesh)) for own in (pairs[torn], pairs)])
        tears, every = smoothed(ends.astype(float), pairs, 8).T
        return signed < _MIRRORED * whole, tears > _TORN * every

    @cached_property
    def _is_turned_round(self) -> bool:
        """End for end along B, or belly for back. A reflection that keeps all distances is left for right."""
        rows = _some((self._true >= 0) & (self._side.nearest >= 0))
        if len(rows) < 10:
            return False
        target, (true, given) = self._other.shape, self._ends(rows)
        if np.median(lengths(target.vertices[true] - target.vertices[given])) * self._unit < _ASTRAY:
            return False
        axis, normals = principal_axes(target.vertices, vertex_areas(target))[:, 0], vertex_normals(target)
        before, after = (own - own.mean() for own in (target.vertices[true] @ axis, target.vertices[given] @ axis))
        is_reversed = before @ after < -0.5 * np.linalg.norm(before) * np.linalg.norm(after)
        if self._fields[0][self._own.from_file[rows]].mean() < 0.5:
            return bool(is_reversed or (normals[true] * normals[given]).sum(axis=1).mean() < -0.2)
        before, after = (distances_from(target, ends[:16])[:, ends] for ends in (true, given))
        known = np.isfinite(before + after)
        return bool(is_reversed and np.abs(after[known] - before[known]).sum() > _AS_A_SYMMETRY * before[known].sum())


def _some(vertices: Mask) -> Indices:
    return np.random.default_rng(0).permutation(np.flatnonzero(vertices))[:_SAMPLES]


def _ways(shape: Shape, first: Indices, second: Indices, unit_length: float) -> tuple[Floats, Floats]:
    """The distances along the surface, and the straight ones. A narrow gap between pieces is no obstacle."""
    straight = lengths(shape.vertices[first] - shape.vertices[second]) * unit_length
    along = distances_between(shape, first, second) * unit_length
    return np.where(np.isinf(along) & (straight < _ASTRAY), straight, along), straight


def _is_detour(along: Floats, straight: Floats) -> Mask:
    return along > np.maximum(_DETOUR * straight, _FAR)


def _runs_along_a_limb(shape: Shape, start: Indices, end: Indices, radius: float) -> Mask:
    """Whether the surface at each start is a tube, whose normals spread round one axis, and the step follows that."""
    normals, areas = vertex_normals(shape), vertex_areas(shape)
    around = KDTree(shape.vertices).query_ball_point(shape.vertices[start], radius)
    spreads, axes = np.linalg.eigh(np.array([(normals[near].T * areas[near]) @ normals[near] for near in around]))
    steps = unit(shape.vertices[end] - shape.vertices[start])
    return (spreads[:, 1] > 0.35 * spreads[:, 2]) & (np.abs((steps * axes[:, :, 0]).sum(axis=1)) > 0.7)
