"""What a stress curve does to a pair. A method sees the harmed shapes, and is scored on the clean ones."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.datasets.truth import Pair, spread
from echomatch_core.errors import InputError
from echomatch_core.geometry.geodesics import distance_to
from echomatch_core.geometry.mesh import face_areas, marks, touching, unit, vertex_areas
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.matching.match import Match
from echomatch_core.model.features.own import own_features
from echomatch_core.registration.fitting import with_normals
from echomatch_core.shapes.remeshing import SKETCHED, clustered, simplified
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import mended

_HOLES = 8
_THROW = 0.05  # deviation of an outlier from its place, in the errors' unit
_FEWEST = 20  # vertices


@dataclass(frozen=True, eq=False)
class Harmed:
    shape: Shape
    origin: Indices  # (h,) the clean shape's vertex at each of this one's
    cover: Indices  # (m,) this one's vertex at each of the clean shape's; -1 where that is cut away

    def on_clean(self, found: Correspondence, other: "Harmed") -> Correspondence:
        """From a map between this shape and the other to one between their clean ones."""
        nearest = np.append(found.pulled_back(other.origin, -1), -1)[self.cover]
        return Correspondence.of_map(nearest, np.append(found.overlap, 0 if found.has_overlap else np.nan)[self.cover])


@dataclass(frozen=True, eq=False)
class HarmedPair:
    of: dict[Shape, Harmed]

    def remaining(self, pair: Pair) -> Pair:
        """The clean shapes, in either order, with those true pairs of which neither vertex is cut away."""
        a, b = (self.of[shape].cover < 0 for shape in (pair.a, pair.b))
        return replace(pair, truth=pair.truth.without(pair.a, pair.b, a, b))

    def matched(self, match: Callable[[Shape, Shape], Match], a: Shape, b: Shape) -> Match:
        first, second = self.of[a], self.of[b]
        found = match(first.shape, second.shape)
        return Match(first.on_clean(found.a, second), second.on_clean(found.b, first))


@dataclass(frozen=True)
class Harm:
    kind: str  # a key of `HARMS`
    level: float
    draw: int = 0  # a draw's levels share their random numbers, so that a curve is smooth

    def done_to(self, pair: Pair) -> HarmedPair:
        shapes, sizes = (pair.a, pair.b), (pair.truth.b.scale, pair.truth.a.scale)
        rngs = [np.random.default_rng([self.draw, int(shape.digest, 16)]) for shape in shapes]
        if self.kind == "overlap":
            both = _apart(pair, self.level / 100, rngs[0])
        else:
            both = [_ON_ONE[self.kind](*own, self.level) for own in zip(shapes, sizes, rngs, strict=True)]
        return HarmedPair({clean: _with_features(own, clean) for clean, own in zip(shapes, both, strict=True)})


def _with_features(own: Harmed, clean: Shape) -> Harmed:
    with suppress(InputError):  # a method that needs some says what is amiss
        return replace(own, shape=replace(own.shape, features=own_features(clean)[own.origin]))
    return own


def _moved(shape: Shape, points: Floats, normals: Floats | None) -> Harmed:
    every = np.arange(len(shape))
    return Harmed(replace(shape, vertices=points, normals=normals), every, every)


def _places(shape: Shape) -> Indices:
    """(m,) equal for coincident vertices, which move together so that no seam opens."""
    return np.unique(shape.vertices, axis=0, return_inverse=True)[1].ravel()


def _noisy(shape: Shape, size: float, rng: np.random.Generator, level: float) -> Harmed:
    offsets = rng.normal(size=(len(shape), 3))[_places(shape)]
    return _moved(shape, shape.vertices + size * level / 100 * offsets, shape.normals)


def _thrown(shape: Shape, size: float, rng: np.random.Generator, level: float) -> Harmed:
    offsets = rng.normal(size=(len(shape), 3)) * (rng.random((len(shape), 1)) < level / 100)
    return _moved(shape, shape.vertices + size * _THROW * offsets[_places(shape)], shape.normals)


def _turned(shape: Shape, size: float, rng: np.random.Generator, level: float) -> Harmed:
    turn, middle = Rotation.from_rotvec(level * unit(rng.normal(size=3)), degrees=True), shape.vertices.mean(axis=0)
    normals = None if shape.normals is None else turn.apply(shape.normals)
    return _moved(shape, turn.apply(shape.vertices - middle) + middle, normals)


def _coarser(shape: Shape, size: float, rng: np.random.Generator, level: float) -> Harmed:
    if shape.is_cloud:
        own = _without(shape, rng.random(len(shape)) >= level / 100)
        return replace(own, cover=KDTree(own.shape.vertices).query(shape.vertices)[1])
    copy = mended(shape)
    coarse, count = copy.shape, max(_FEWEST, round(len(copy.shape) * level / 100))
    if len(coarse) > max(SKETCHED, 3 * count) and len(grouped := clustered(coarse, 2 * count)) > count:
        coarse = grouped
    coarse = simplified(coarse, count)
    fine, few = (with_normals(Shape(mesh.vertices / size, mesh.faces)) for mesh in (copy.shape, coarse))
    return Harmed(coarse, copy.to_file[KDTree(fine).query(few)[1]], KDTree(few).query(fine)[1][copy.from_file])


def _holed(shape: Shape, size: float, rng: np.random.Generator, level: float) -> Harmed:
    areas = shape.used.astype(float) if shape.is_cloud else vertex_areas(shape)
    distances = distance_to(shape, marks(len(shape), rng.choice(len(shape), _HOLES, p=areas / areas.sum())))
    # A face goes with the first of its corners.
    parts, sizes = (distances, areas) if shape.is_cloud else (distances[shape.faces].min(axis=1), face_areas(shape))
    reach = np.quantile(parts, level / 100, weights=sizes, method="inverted_cdf")
    return _without(shape, distances < reach)


def _apart(pair: Pair, share: float, rng: np.random.Generator) -> list[Harmed]:
    """A loses one end of the overlap and B the other, each with all that lies beyond it."""
    on_a, on_b = pair.truth.links
    if not len(on_a):
        return [_without(shape, np.zeros(len(shape), dtype=bool)) for shape in (pair.a, pair.b)]
    along = pair.a.vertices[on_a] @ rng.normal(size=3)
    low, high = np.quantile(along, (0.5 - share / 2, 0.5 + share / 2))
    return [_without(pair.a, spread(pair.a, on_a, along) > high), _without(pair.b, spread(pair.b, on_b, along) < low)]


def _without(shape: Shape, gone: Mask) -> Harmed:
    faces = shape.faces[~touching(shape.faces, gone)]
    if np.count_nonzero(kept := shape.used & ~gone if shape.is_cloud else marks(len(shape), faces)) < _FEWEST:
        raise InputError(f"{shape.name}: under {_FEWEST} of its vertices are left. Choose a milder level.")
    normals = None if shape.normals is None else shape.normals[kept]
    place = np.where(kept, kept.cumsum() - 1, -1)
    return Harmed(Shape(shape.vertices[kept], place[faces], name=shape.name, normals=normals), kept.nonzero()[0], place)


_ON_ONE = {"noise": _noisy, "rotation": _turned, "resolution": _coarser, "holes": _holed, "outliers": _thrown}
