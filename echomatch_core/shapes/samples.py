"""A surface as evenly spread points with normals, at any spacing: all that the scan network sees of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import area_vectors, lengths, unit
from echomatch_core.geometry.raster import exposed
from echomatch_core.geometry.searches import columns, farthest_first, k_nearest, shortest_paths
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints

FINE, COARSE = 0.6, 2.0  # the spacings of the other two levels, where the middle one's is 1
AREA_PER_POINT = 1.45  # at a spacing of 1
_PLASTIC = np.array([0.7548776662466927, 0.5698402909980532])  # steps that fill a square evenly
_GAP_COST = 3.0  # of a path across empty space, for each unit of its length
_FEWEST = 8  # points of a level


@dataclass(frozen=True, eq=False)
class Samples:
    """Each point is the farthest from those before it, so the first so many are an even sample too."""

    points: Floats  # (n, 3)
    normals: Floats  # (n, 3)
    gaps: Floats  # (n,) descending: to the nearest earlier point
    places: SurfacePoints  # on the mesh

    @classmethod
    def of(cls, mesh: Shape, count: int, least_gap: float = 0.0) -> "Samples":
        """At most `count`, of the surface that can be seen from outside."""
        vectors = area_vectors(mesh)
        areas = lengths(vectors).cumsum()
        drawn = np.arange(5 * count // 2) + 0.5
        faces = np.searchsorted(areas, drawn * areas[-1] / len(drawn))
        weights = np.outer(drawn, _PLASTIC) % 1
        weights = np.where(weights.sum(axis=1, keepdims=True) > 1, 1 - weights, weights)
        places = SurfacePoints(faces, np.column_stack([weights, 1 - weights.sum(axis=1)]))
        points, normals = places.positions(mesh), unit(vectors)[faces]
        kept = np.flatnonzero(exposed(points, mesh.vertices, mesh.faces))
        chosen, gaps = farthest_first(columns(points[kept] - points[0], normals[kept]), count, least_gap)
        kept = kept[chosen]
        return cls(points[kept], normals[kept], gaps, SurfacePoints(faces[kept], places.weights[kept]))

    def count(self, spacing: float) -> int:
        """How many are at least so far apart."""
        return min(len(self.gaps), max(_FEWEST, int((self.gaps >= spacing).sum())))

    @property
    def area(self) -> float:
        """Of the surface, where sheets that lie on one another count once."""
        count = (len(self.gaps) + 3) // 4
        return float(AREA_PER_POINT * count * self.gaps[count] ** 2)


@dataclass(frozen=True, eq=False)
class Level:
    points: Floats  # (n, 3)
    normals: Floats  # (n, 3)
    spacing: float

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, points: Floats, normals: Floats, count: int) -> tuple[Indices, Floats]:
        """(q, count) of its points, and their distances. Opposite normals count as a spacing and a half."""
        return k_nearest(columns(points, 0.75 * self.spacing * normals), self._columns, count)

    @cached_property
    def _columns(self) -> Floats:
        return columns(self.points, 0.75 * self.spacing * self.normals)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Three samples of one surface, each the first points of the one before, in units of the middle one's spacing."""

    fine: Level
    middle: Level
    coarse: Level
    in_fine: Indices  # (middle, k) each point's neighbours in the level before
    in_middle: Indices  # (coarse, k)
    origin: Floats  # (3,) in the mesh's frame
    unit: float  # in the mesh's units

    @classmethod
    def of(cls, samples: Samples, spacing: float) -> "Pyramid":
        count = samples.count(FINE * spacing)
        origin = samples.points[:count].mean(axis=0)
        levels, near = [Level((samples.points[:count] - origin) / spacing, samples.normals[:count], FINE)], []
        for step, neighbours in ((1.0, 20), (COARSE, 16)):
            finer, count = levels[-1], samples.count(step * spacing)
            found, gaps = finer.nearest(finer.points[:count], finer.normals[:count], neighbours)
            weights = np.exp(-((gaps[:, :8] / step) ** 2).clip(max=50))
            levels.append(
                Level(finer.points[:count], unit((weights[:, None] @ finer.normals[found[:, :8]])[:, 0]), step)
            )
            near.append(found)
        return cls(levels[0], levels[1], levels[2], near[0], near[1], origin, spacing)

    @cached_property
    def around(self) -> Indices:
        """(middle, 16) each point's neighbours in its own level."""
        return self.middle.nearest(self.middle.points, self.middle.normals, 16)[0]

    @cached_property
    def cells(self) -> Indices:
        """(fine,) the middle point nearest to each."""
        return self.middle.nearest(self.fine.points, self.fine.normals, 1)[0][:, 0]

    @cached_property
    def owners(self) -> tuple[Indices, Floats]:
        """(middle, 4) the coarse points that each lies among, and their weights."""
        return blend_weights(self.coarse, self.middle.points, self.middle.normals)

    @cached_property
    def paths(self) -> Floats:
        """(coarse, coarse) distances along the surface. They cross its gaps too, at a higher cost."""
        points, cell = self.coarse.points.astype(np.float32), self.owners[0][:, 0]
        direct = lengths(points[:, None] - points)
        near = self.around[:, :10]
        own, rank = np.nonzero(lengths(self.middle.points[near] - self.middle.points[:, None]) < 1.9)
        touching = np.zeros(direct.shape, dtype=bool)
        touching[cell[own], cell[near[own, rank]]] = True
        return shortest_paths(np.where(touching | touching.T, direct, np.float32(_GAP_COST) * direct))

    def nearest_middle(self, points: Floats, normals: Floats) -> Indices:
        """(p,) to points in the mesh's frame."""
        return self.middle.nearest((points - self.origin) / self.unit, normals, 1)[0][:, 0]

    def paths_from(self, point: int) -> Floats:
        """(middle,) about the distances along the surface from a middle point."""
        cell, points = self.owners[0][:, 0], self.middle.points
        return np.maximum(self.paths[cell[point], cell] - COARSE, lengths(points - points[point]))


def blend_weights(level: Level, points: Floats, normals: Floats) -> tuple[Indices, Floats]:
    """(q, 4) the level's points around each of these, and weights that sum to 1."""
    found, gaps = level.nearest(points, normals, 4)
    weights = np.exp(-(2 * (gaps**2 - gaps[:, :1] ** 2) / level.spacing**2).clip(max=50))
    return found, weights / weights.sum(axis=1, keepdims=True)


def spacing_for(areas: tuple[float, float], total: int) -> float:
    """At which two surfaces have `total` points; or up to twice that, if the smaller would have too few."""
    count = np.clip(total / 8 * sum(areas) / min(areas), total, 2 * total)
    return float(np.sqrt(sum(areas) / (AREA_PER_POINT * count)))
