"""What the window needs to turn a preview and to click on it, without the shapes."""

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.geometry.mesh import face_areas, unit
from echomatch_core.shapes.shape import Shape
from echoviewer.figures.drawing import Drawing, Moment
from echoviewer.figures.render.model import Model, vertex_places
from echoviewer.views.boards import Cell, Place
from echoviewer.views.preview import Dots, Handle
from echoviewer.views.surfaces import form

_DOTS, _MOST_DOTS = 12_000, 100_000  # of a cell, and of all cells


def handles_of(drawing: Drawing, with_dots: bool) -> dict[Place, Handle]:
    placements, handles = drawing.placements(Moment(drawing.board)), {}
    count = min(_DOTS, _MOST_DOTS // max(len(placements), 1))
    for place, own in placements.items():
        cell = drawing.board.cells[place]
        dots = _dots(cell, drawing.staging.model(cell), count, drawing.pairs[cell.pair].numbers) if with_dots else None
        poses, up = drawing.pairs[cell.pair].poses, drawing.staging.level(cell)
        handles[place] = Handle(own.rect, cell.pair, cell.side, poses, own.scale, own.origin, up, dots)
    return handles


def _dots(cell: Cell, model: Model, count: int, numbers: np.ndarray | None) -> Dots:
    surface, rng = model.surface, np.random.default_rng(0)
    areas = face_areas(Shape(surface.points, surface.faces)).cumsum()
    faces = surface.faces[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
    weights = rng.dirichlet(np.ones(3), count)[..., None]
    points, normals, colours = (
        (weights * own[faces]).sum(axis=1) for own in (surface.points, surface.normals, surface.colours)
    )
    used = form(cell.shape).used
    used = used[:: len(used) // (2 * _DOTS) + 1]
    vertices = used[KDTree(vertex_places(cell.shape, cell.painting, used)).query(points)[1]]
    points, normals, colours = (own.astype(np.float32) for own in (points, unit(normals), colours))
    return Dots(
        points, normals, colours, vertices if numbers is None else numbers[vertices], float(np.sqrt(areas[-1] / count))
    )
