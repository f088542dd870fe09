"""A cell as triangles, which can be drawn from any side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import edges_with_counts, lengths, smoothed, unit
from echomatch_core.geometry.raster import rasterised
from echomatch_core.geometry.rays import Rays
from echomatch_core.shapes.grains import welds
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.views.colours import GAMMA, OUTSIDE, Colour
from echoviewer.views.painting import Painting, masked
from echoviewer.views.surfaces import Surface, form, painted_surface

GHOST: Colour = (0.42, 0.55, 0.74)
GHOST_OPACITY = 0.3
_EVENING = 0.02  # in radii: the furthest that a vertex of the border is moved
_UNSEEN = 0.001  # in radii: smaller teeth are left
_TEXTURE_RANGE = 64  # texture coordinates travel as colours, of which 0 to 1 spans so many pictures
_TORN = 6  # times the usual stretch of the texture
_SPECKS = 0.005  # of a shape's pixels: fewer back faces go unnoticed
_GLANCE = 240  # pixels across the picture that tells what shows


class Solid:
    """What light meets: the same for every painting of a shape."""

    def __init__(self, surface: Surface) -> None:
        self.points, self.faces, self.normals = surface.points, surface.faces, surface.normals

    @cached_property
    def rays(self) -> Rays:
        return Rays(Shape(self.points, self.faces))

    def prepare(self) -> None:
        """Before threads share it: the first ray builds Embree's tree."""
        self.rays.first_hits(np.zeros(3), np.eye(3))


@dataclass(frozen=True, eq=False)
class Model:
    surface: Surface  # with the texture's region in white
    border: Floats  # (k, 2, 3) segments
    ring: Floats  # (k, 2, 3) the painting's own outline
    places: Floats  # (f, 3, 2) each corner's on the texture, with v up; NaN or of no length where there is none
    texture: np.ndarray | None


def albedo(colours: Floats) -> Floats:
    """(..., 3) linear. The palest give back less than they might, or in the lamp they would be the page's white."""
    linear = colours**GAMMA
    return linear * (1 - 0.3 * linear.min(axis=-1, keepdims=True) ** 1.5)


def has_texture(model: Model) -> Mask:
    """(f,)"""
    if model.texture is None:
        return np.zeros(len(model.surface.faces), dtype=bool)
    return np.asarray(~np.isnan(model.places).any(axis=(1, 2)))


def textured(shape: Shape, inside: Mask, places: Floats) -> Painting:
    """A painting that holds (m, 2) texture coordinates, so that they are cut at a region's border as colours are."""
    return masked(shape, inside, np.column_stack([0.5 + places / _TEXTURE_RANGE, np.zeros(len(places))]))


@per_shape
def _border(shape: Shape) -> tuple[Indices, Floats | None]:
    """Its (k, 2) edges, and the (m, 3) moves that take the teeth out of it."""
    welded = welds(shape).astype(np.int64) if not shape.is_cloud else np.arange(len(shape))
    pairs, counts = edges_with_counts(welded[shape.faces])
    if not len(pairs := pairs[counts == 1]):
        return pairs, None
    ends, local = np.unique(pairs, return_inverse=True)
    steps = smoothed(shape.vertices[ends], local.reshape(-1, 2), 3) - shape.vertices[ends]
    if np.median(lengths(steps)) < _UNSEEN * form(shape).radius:
        return pairs, None
    moves = np.zeros_like(shape.vertices)
    moves[ends] = unit(steps) * lengths(steps).clip(max=_EVENING * form(shape).radius)[:, None]
    return pairs, moves[welded]


def has_border(shape: Shape) -> bool:
    return len(_border(shape)[0]) > 0


def _outlined(shape: Shape, painting: Painting) -> Painting:
    if (moves := _border(shape)[1]) is None:
        return painting
    return replace(painting, moved=moves if painting.moved is None else painting.moved + moves)


def solid_of(shape: Shape, painting: Painting, outline: bool) -> Solid:
    bare = Painting((OUTSIDE,), moved=painting.moved, laid=painting.laid)
    return Solid(painted_surface(shape, _outlined(shape, bare) if outline else bare))


def vertex_places(shape: Shape, painting: Painting, vertices: Indices) -> Floats:
    """(..., 3) where they are drawn."""
    base = form(shape)
    return base.points[vertices] + (0 if painting.moved is None else painting.moved[vertices] / base.radius)


def model_of(shape: Shape, painting: Painting, outline: bool, texture: np.ndarray | None = None) -> Model:
    border: Floats = np.empty((0, 2, 3))
    ring: Floats = border
    places: Floats = np.empty((0, 3, 2))
    if outline:
        painting, pairs = _outlined(shape, painting), _border(shape)[0]
        if painting.laid:
            pairs = pairs[~painting.laid.covered[pairs].any(axis=1)]
        border = vertex_places(shape, painting, pairs)
    surface = painted_surface(shape, painting)
    if surface.outline:
        ring = surface.outline[0][surface.outline[1]]
    if texture is not None:
        inside = surface.colours[:, 2] < 0.01
        places = _untorn(surface, np.where(inside[:, None], (surface.colours[:, :2] - 0.5) * _TEXTURE_RANGE, np.nan))
        surface = replace(surface, colours=np.where(inside[:, None], 1.0, surface.colours))
    return Model(surface, border, ring, places, texture)


def _untorn(surface: Surface, places: Floats) -> Floats:
    """(f, 3, 2). A triangle across a seam or a tear takes one point of the picture, and not all that lies between."""
    own, corners = places[surface.faces], surface.points[surface.faces]
    spans, sizes = (lengths(x - np.roll(x, 1, axis=1)).max(axis=1) for x in (own, corners))
    stretch = spans / sizes.clip(min=1e-12)
    if (stretch > 0).any():
        torn = stretch > _TORN * np.median(stretch[stretch > 0])
        own[torn] = own[torn, :1]
    return own


def ghost_model(shape: Shape, ghost: Shape) -> Model:
    """The complete body, in the units of the piece's form."""
    own, base, whole = model_of(ghost, Painting(((1, 1, 1),)), False), form(shape), form(ghost)
    points = (own.surface.points * whole.radius + whole.middle - base.middle) / base.radius
    return replace(own, surface=replace(own.surface, points=points))


def turned_away(turned: Floats, faces: Indices) -> Mask:
    """(f,) those whose back is to the camera."""
    x, y = turned[:, 0][faces], turned[:, 1][faces]
    return np.asarray((x[:, 1] - x[:, 0]) * (y[:, 2] - y[:, 0]) < (y[:, 1] - y[:, 0]) * (x[:, 2] - x[:, 0]))


def seen_faces(
    turned: Floats, faces: Indices, corner: Floats, step: float, size: tuple[int, int]
) -> tuple[Indices, Floats, Floats]:
    """As `rasterised`, of a picture of (rows, columns) whose first point is at that x and y, with nearness in steps."""
    places = np.column_stack([corner[1] - turned[:, 1], turned[:, 0] - corner[0], turned[:, 2]]) / step
    return rasterised(places, np.ascontiguousarray(faces, dtype=np.int64), *size)


def glance(surface: Surface, rotation: Floats, window: Floats) -> tuple[Floats, bool]:
    """The (c, 3) colours that show within the (2, 2) lowest and highest x and y, and whether any back face does."""
    step = float(np.ptp(window, axis=0).max()) / _GLANCE
    turned, (columns, rows) = surface.points @ rotation.T, (np.ptp(window, axis=0) / step).astype(int) + 1
    seen = seen_faces(turned, surface.faces, window[[0, 1], [0, 1]], step, (rows, columns))[0]
    faces = surface.faces[seen[seen >= 0]]
    away = turned_away(turned, faces)
    return surface.colours[np.unique(faces[~away])], bool(away.sum() > _SPECKS * len(faces))
