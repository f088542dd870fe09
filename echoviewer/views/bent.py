"""One shape bent onto the other, and how far apart their surfaces then are."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import edges, lengths
from echomatch_core.shapes.clouds import as_mesh
from echomatch_core.shapes.crop import floor_of
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected
from echoviewer.compute.solved import Result
from echoviewer.views import colours
from echoviewer.views.coarse import drawn_area
from echoviewer.views.painting import PLAIN, Laid, Painting, masked
from echoviewer.views.regions import averaging
from echoviewer.views.subject import Subject, round_above
from echoviewer.views.surfaces import form

_FAR = 0.015  # of the root of the target's area: about where the colours end
_TORN = 4  # times the usual stretch of an edge


@dataclass(frozen=True, eq=False)
class Bend:
    places: Floats  # (m, 3) of the source's vertices, in the target's frame
    distances: Floats  # (m,) from there to the target's surface, in its units; NaN for those that are not drawn
    inside: Mask  # (m,) in the overlap
    covered: Mask  # (n,) the target's vertices that lie under the bent overlap

    @property
    def mean_distance(self) -> float:
        measured = self.distances[self.inside & ~np.isnan(self.distances)]
        return float(measured.mean()) if measured.size else np.nan


def farthest(subject: Subject) -> float:
    """The end of the colour scale. It is the same for all columns, and no match moves it."""
    return round_above(_FAR * np.sqrt(drawn_area(subject.solved.shapes[1 - subject.source])))


def bend_of(subject: Subject, result: Result) -> Bend | None:
    """None where too little overlaps for the source to be laid anywhere."""
    side, shapes = subject.source, subject.solved.shapes

    def measure() -> Bend | None:
        try:
            places = subject.registered(result)
        except InputError:
            return None
        rows, inside, far = form(shapes[side]).used, subject.inside(result, side), farthest(subject)
        if not inside[rows].any():
            return None
        distances, target = np.full(len(places), np.nan), shapes[1 - side]
        distances[rows] = surface_distances(places[rows], target)
        reach = far + np.sqrt(drawn_area(target) / len(rows))
        gaps, drawn = np.full(len(target), np.inf), form(target).used
        gaps[drawn] = KDTree(places[rows[inside[rows]]]).query(target.vertices[drawn], distance_upper_bound=reach)[0]
        under = np.isfinite(gaps) & (subject.inside(result, 1 - side) | (not result.side(1 - side).has_overlap))
        return Bend(places, distances, inside, averaging(target) @ (averaging(target) @ under.astype(float)) > 0.99)

    return subject.cache.get(("bend", result.match, side, subject.display.threshold), measure)


def surface_distances(points: Floats, shape: Shape) -> Floats:
    mesh = as_mesh(shape)
    used = np.flatnonzero(mesh.used)
    near = used[KDTree(mesh.vertices[used], balanced_tree=False).query(points)[1]]
    return lengths(projected(points, near, mesh).positions(mesh) - points)


def bent_painting(subject: Subject, result: Result, side: int) -> Painting:
    """The source where it stands, in the distance's colours; and the target, with the source laid on it."""
    if (bend := bend_of(subject, result)) is None:
        return PLAIN if side == subject.source else Painting((colours.TARGET,))
    source = subject.solved.shapes[subject.source]
    heat = masked(source, bend.inside, colours.ramp("error", np.nan_to_num(bend.distances) / farthest(subject)))
    if side == subject.source:
        return heat
    hidden = _astray(source, bend.places) & ~bend.inside
    laid = Laid(source, bend.places, heat, bend.covered, hidden, result.match.is_mirrored)
    return Painting((colours.TARGET,), laid=laid)


def _astray(source: Shape, places: Floats) -> Mask:
    """(m,) its floor, and what the bend tears apart. Nothing holds these in place, so they would fill the picture."""
    base, astray = form(source), floor_of(source).copy()
    pairs = edges(base.faces)
    stretch = lengths(np.subtract(*places[pairs.T])) / lengths(np.subtract(*base.points[pairs.T])).clip(min=1e-12)
    astray[pairs[stretch > _TORN * np.median(stretch)]] = True
    return astray
