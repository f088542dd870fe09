"""A painted shape as the mesh that is drawn: wound outward, smooth across seams, and of unit size."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import area_vectors, sum_at_vertices, unit
from echomatch_core.geometry.seams import seam_partners
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.mending import faces_to_reverse
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.views.coarse import drawn_area, drawn_mesh, whole
from echoviewer.views.colours import MARK
from echoviewer.views.painting import Laid, Painting
from echoviewer.views.regions import averaging, contour, split

_MOST_DOTS = 20_000
_BESIDE = -0.7  # a region's field is above this at the vertices next to it
_LIFT = 0.004  # in radii, of a shape that is laid on another
_DOT_CORNERS = np.vstack([np.eye(3), -np.eye(3)])
_DOT_FACES = np.array([(0, 1, 2), (1, 3, 2), (3, 4, 2), (4, 0, 2), (1, 0, 5), (3, 1, 5), (4, 3, 5), (0, 4, 5)])


@dataclass(frozen=True, eq=False)
class Form:
    """What drawing needs of a shape, whatever its colours."""

    points: Floats  # (m, 3) about the middle of the used vertices, which lie within radius 1
    faces: Indices  # wound outward; of a cloud, they are not drawn
    normals: Floats  # (m, 3)
    used: Indices
    middle: Floats  # (3,) in the file's frame
    radius: float  # in the file's units
    dot: float = 0  # the radius that a cloud's points are drawn with


@dataclass(frozen=True, eq=False)
class Surface:
    points: Floats
    faces: Indices
    normals: Floats
    colours: Floats  # sRGB
    outline: tuple[Floats, Indices] | None


@per_shape
def form(shape: Shape) -> Form:
    base = _mesh_form(drawn_mesh(shape))
    if whole(shape) is not shape:
        frame = form(whole(shape))
        base = replace(
            base, points=(shape.vertices - frame.middle) / frame.radius, middle=frame.middle, radius=frame.radius
        )
    if not shape.is_cloud:
        return base
    every = np.flatnonzero(shape.used)
    used = np.union1d(base.used, every[:: len(every) // _MOST_DOTS + 1])
    spacing = np.sqrt(drawn_area(shape) / len(used)) / base.radius
    return replace(base, used=used, dot=float(min(0.7 * spacing, 0.03)))


def _mesh_form(shape: Shape) -> Form:
    used, welded = np.flatnonzero(shape.used), seam_partners(shape)
    middle = (shape.vertices[used].min(axis=0) + shape.vertices[used].max(axis=0)) / 2
    points = shape.vertices - middle
    radius = float(np.linalg.norm(points[used], axis=1).max())
    reverse = faces_to_reverse(Shape(points / radius, welded[shape.faces]))
    if (floor := find_floor(shape)) and floor.is_open:  # it does not bulge, so only its place tells its outside
        downward = area_vectors(shape) @ floor.up < 0
        reverse = np.where(floor.vertices[shape.faces].all(axis=1), downward, reverse)
    faces = np.where(reverse[:, None], shape.faces[:, ::-1], shape.faces)
    joined = Shape(points / radius, welded[faces])
    normals = unit(sum_at_vertices(joined, area_vectors(joined)))[welded]
    return Form(joined.vertices, faces, normals, used, middle, radius)


def outward_area_vectors(shape: Shape) -> Floats:
    return area_vectors(Shape(form(shape).points, form(shape).faces))


def drawn_points(shape: Shape, paintings: Iterable[Painting] = ()) -> Floats:
    """(p, 3) of its form, and of all that those paintings lay on it."""
    base, laid = form(shape), [painting.laid for painting in paintings if painting.laid]
    beyond = [(own.places[_without(form(own.shape), own.hidden).used] - base.middle) / base.radius for own in laid]
    return np.concatenate([base.points[base.used], *beyond])


def painted_surface(shape: Shape, painting: Painting) -> Surface:
    base = form(shape := painting.stand_in or shape)
    if painting.moved is not None:
        base = _moved(shape, base, base.points + painting.moved / base.radius)
    return _with_laid(base, painting, painting.laid) if painting.laid else _painted(base, painting)


def _without(base: Form, vertices: Mask) -> Form:
    return replace(base, faces=base.faces[~vertices[base.faces].any(axis=1)], used=base.used[~vertices[base.used]])


def _moved(shape: Shape, base: Form, points: Floats) -> Form:
    moved = Shape(points, base.faces)
    return replace(base, points=points, normals=unit(averaging(shape) @ sum_at_vertices(moved, area_vectors(moved))))


def _with_laid(base: Form, painting: Painting, laid: Laid) -> Surface:
    own, points = _without(form(laid.shape), laid.hidden), (laid.places - base.middle) / base.radius
    growth = np.sqrt(points[own.used].var(axis=0).sum() / own.points[own.used].var(axis=0).sum())
    own = replace(own, faces=own.faces[:, ::-1] if laid.mirrored else own.faces, dot=own.dot * growth)
    own = _moved(laid.shape, own, points)
    under = _painted(_without(base, laid.covered), painting)
    over = _painted(replace(own, points=points + _LIFT * own.normals), laid.painting)
    points, normals, colours = (
        np.concatenate([getattr(under, name), getattr(over, name)]) for name in ("points", "normals", "colours")
    )
    return Surface(points, np.concatenate([under.faces, over.faces + len(under.points)]), normals, colours, None)


def _painted(base: Form, painting: Painting) -> Surface:
    if base.dot:
        colours = painting.vertex_colours(len(base.points))
        if painting.outline is not None:  # the points just outside it stand for the line
            colours[(painting.outline < 0) & (painting.outline > _BESIDE)] = MARK
        return _dots(base, colours[base.used])
    parts = split(len(base.points), base.faces, painting.fields)
    colours = np.empty((len(parts.region), 3))
    for region, layer in enumerate(painting.layers):
        rows = np.flatnonzero(parts.region == region)
        colours[rows] = parts.blend[rows] @ layer if np.ndim(layer) == 2 else layer
    outline = None if painting.outline is None else contour(Shape(base.points, base.faces), painting.outline)
    return Surface(
        parts.blend @ base.points, parts.faces, unit(parts.blend @ base.normals), colours.clip(0, 1), outline
    )


def _dots(base: Form, colours: Floats) -> Surface:
    """A small, smoothly shaded solid for each point, so that a cloud is lit, clipped and exported as a mesh is."""
    count = len(base.used)
    points = (base.points[base.used, None] + base.dot * _DOT_CORNERS).reshape(-1, 3)
    faces = (len(_DOT_CORNERS) * np.arange(count)[:, None, None] + _DOT_FACES).reshape(-1, 3)
    return Surface(points, faces, np.tile(_DOT_CORNERS, (count, 1)), np.repeat(colours.clip(0, 1), 6, axis=0), None)
