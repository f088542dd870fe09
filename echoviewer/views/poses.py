"""The opening view: upright, with the overlap toward the viewer, and both shapes facing the same way."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.axes import AXES, Axis, axis_vector, best_rotation, principal_axes, upright
from echomatch_core.geometry.mesh import lengths, unit
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape, per_shape
from echoviewer.compute.solved import Solved
from echoviewer.views.surfaces import form, outward_area_vectors

_SNAP = np.cos(np.radians([12, 32]))  # a compass this near to a file's axis means it; the second, if both files agree
TILT = np.radians(12)  # the camera is a little above the shapes
_SQUARE = np.cos(np.radians(20))  # with an axis of spread this near to y, the file is taken to stand on y
_YAWS = np.radians(np.arange(0, 360, 10))
_TILTS = (TILT, -TILT, 3.3 * TILT, -3.3 * TILT, 5.5 * TILT, -5.5 * TILT)
_TILT_FAVOUR = (1, 0.85, 0.75, 0.7, 0.6, 0.55)
_UPS_AGREE = np.cos(np.radians(60))  # two ups that the map leaves further apart are not both right
_BODY_SHARE = 0.35  # of a view's merit; the rest is for the overlap
_SAMPLES, _CELLS = 1500, 32  # points of a shape, and the side of the picture that tells which of them are hidden


def turn(axis: int, angle: float) -> Floats:
    """(3, 3) about the screen's x (0), y (1) or z (2)."""
    rotation, (i, j) = np.eye(3), ((axis + 1) % 3, (axis + 2) % 3)
    rotation[[i, i, j, j], [i, j, i, j]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return rotation


def opening_poses(solved: Solved, up: Axis | None) -> tuple[Floats, Floats]:
    """By the truth, if there is one: a match that has failed would turn the shapes as wrongly."""
    known = [axis_vector(up) if up else _found_up(solved, side) for side in (0, 1)]
    stands = [
        upright(_likely_up(shape) if own is None else own) for shape, own in zip(solved.shapes, known, strict=True)
    ]
    floors = [bool(find_floor(shape)) for shape in solved.files]
    if linked := _linked(solved):
        on_a, on_b = (_frames(*side) for side in zip(solved.shapes, linked, stands, strict=True))
        onto_a = best_rotation(on_b, on_a)
        if not up and onto_a[1, 1] < _UPS_AGREE and not all(floors) and all(own is not None for own in known):
            known[floors[1] ^ 1] = None  # a compass has misread one of them
        if known[1] is None:
            stands[1] = onto_a @ stands[1]
        elif known[0] is None:
            stands[0] = onto_a.T @ stands[0]
        else:
            stands[1] = turn(1, float(np.angle(np.vdot(on_b @ (1j, 0, 1), on_a @ (1j, 0, 1))))) @ stands[1]

    views = _views(_TILTS[:3:2] if any(floors) else _TILTS)  # from below, a floor is all that shows
    merits = [_merits(shape, stand, views) for shape, stand in zip(solved.shapes, stands, strict=True)]
    for side, shape in enumerate(solved.shapes):
        if (overlap := _overlap(solved, side)).any():
            merits[side] = _BODY_SHARE * merits[side] + (1 - _BODY_SHARE) * _sight(shape, overlap, views @ stands[side])
        rising = np.abs(
            views[:, 1] @ stands[side] @ principal_axes(*_middles(shape))[:, 0]
        )  # seen from above, a body lies across the screen
        merits[side] *= _favour(views) * (1 - 0.5 * np.abs(views[:, 2, 1]) * rising)
    shared = int(np.argmax(merits[0] + merits[1] + np.minimum(*merits)))
    a, b = (views[shared if linked else own.argmax()] @ stand for own, stand in zip(merits, stands, strict=True))
    return a, b


def _linked(solved: Solved) -> tuple[Indices, Indices] | None:
    """Some vertices of A, and their partners on B."""
    found = [(solved.truth.a.sources, solved.truth.a.targets)] if solved.truth else []
    found += [(solved.truth.b.targets, solved.truth.b.sources)] if solved.truth else []
    for match in (result.match for result in solved.results[:1]):
        on_a, on_b = (np.flatnonzero(own.masked(0.5) >= 0) for own in (match.a, match.b))
        found += [(on_a, match.a.nearest[on_a]), (match.b.nearest[on_b], on_b)]
    return next(((a[:: len(a) // _SAMPLES + 1], b[:: len(a) // _SAMPLES + 1]) for a, b in found if len(a) >= 20), None)


def _frames(shape: Shape, vertices: Indices, stand: Floats) -> Floats:
    """(4p, 3) their offsets from their middle, and their normals, which settle the turn about a narrow overlap."""
    points, normals = form(shape).points[vertices], form(shape).normals[vertices]
    points = points - points.mean(axis=0)
    vectors = np.concatenate([points / max(lengths(points).mean(), 1e-9), 0.5 * normals]) @ stand.T
    return np.concatenate([vectors, -vectors])


def _overlap(solved: Solved, side: int) -> Floats:
    """(m,) how much each vertex should show: the true overlap, and the one that was found."""
    weights, truth = np.zeros(len(solved.shapes[side])), solved.side_truth(side)
    if truth and truth.overlap is not None:
        weights += truth.overlap
    return weights + (solved.results[0].side(side).inside(0.5) if solved.results else 0)


def _sight(shape: Shape, weights: Floats, poses: Floats) -> Floats:
    """For each pose, how much of the weighted surface faces the viewer with nothing before it; 1 for the best."""
    base, areas, reach = form(shape), outward_area_vectors(shape), _middles(shape)[1].cumsum()
    faces = np.searchsorted(reach, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * reach[-1])
    turned = (poses.reshape(-1, 3) @ _middles(shape)[0][faces].T).reshape(len(poses), 3, -1)
    x, y = ((turned[:, :2] + 1) * (_CELLS / 2)).astype(np.int64).clip(0, _CELLS - 1).swapaxes(0, 1)
    cells, nearest = (np.arange(len(poses))[:, None] * _CELLS + x) * _CELLS + y, np.full(len(poses) * _CELLS**2, -1.0)
    np.maximum.at(nearest, cells.ravel(), turned[:, 2].ravel())
    seen = (poses[:, 2] @ unit(areas[faces]).T).clip(min=0) * (turned[:, 2] > nearest[cells] - 4 / _CELLS)
    sight = seen @ weights[base.faces[faces]].mean(axis=1)
    return sight / max(sight.max(), 1e-300)


def standing_alike(shapes: Sequence[Shape], turns: Sequence[Floats], up: Floats | None, fronts: bool) -> list[Floats]:
    """The poses of shapes that these rotations lay alike. `up` is in that frame, which is the first shape's own.

    With `fronts`, one that would show mostly its back faces is turned round, upright as it is, until it does not.
    """
    floor = find_floor(shapes[0])
    stand = upright(up if up is not None else floor.up if floor else _likely_up(shapes[0]))
    views, stands = _views(_TILTS[:1] if floor else _TILTS[:4]), [stand @ own for own in turns]
    merits = _favour(views) * [_merits(shape, own, views) for shape, own in zip(shapes, stands, strict=True)]
    shared = int(merits[:, : len(_YAWS)].clip(min=0).sum(axis=0).argmax())
    return [
        views[m.argmax() if fronts and m[shared] < 0.55 else shared] @ s for m, s in zip(merits, stands, strict=True)
    ]


def _views(tilts: Sequence[float]) -> Floats:
    return np.array([turn(0, tilt) @ turn(1, yaw) for tilt in tilts for yaw in _YAWS])


def _found_up(solved: Solved, side: int) -> Floats | None:
    if floor := find_floor(solved.files[side]):
        return floor.up
    match = solved.results[0].match if solved.results else None
    if solved.ups is not None and not (match and match.warning and match.quality and match.quality.overlap > 0.03):
        axes = np.array([axis_vector(axis) for axis in AXES])
        nearest, up = (axes @ np.transpose(solved.ups)).argmax(axis=0), solved.ups[side]
        return axes[nearest[side]] if axes[nearest[side]] @ up > _SNAP[int(nearest[0] == nearest[1])] else up
    return None


@per_shape
def _middles(shape: Shape) -> tuple[Floats, Floats]:
    """(f, 3) and (f,): each face's middle, and its area."""
    return form(shape).points[form(shape).faces].mean(axis=1), lengths(outward_area_vectors(shape))


def _likely_up(shape: Shape) -> Floats:
    """The file's y, if the shape lies square to it. Otherwise it is laid lengthwise, with its broad side to us."""
    middles, areas = _middles(shape)
    axes = principal_axes(middles, areas)
    is_square = np.abs(axes[1]).max() > _SQUARE
    up = axis_vector("+y") if is_square else axes[:, 1]
    heights = middles @ up - np.average(middles @ up, weights=areas)
    second, third = (np.average(heights**power, weights=areas) for power in (2, 3))
    return -up if third > 0.25 * is_square * second**1.5 else up  # the area trails off downward, as it does on legs


def _merits(shape: Shape, stand: Floats, views: Floats) -> Floats:
    """For each view, the area of front faces, less the back faces that they cannot hide; 1 for the best."""
    areas = outward_area_vectors(shape)
    facing = areas[:: max(1, len(areas) // 6000)] @ stand.T @ views[:, 2].T
    merit = facing.clip(min=0).sum(axis=0) - 1.2 * (-facing.sum(axis=0)).clip(min=0)
    return merit / max(merit.max(), 1e-300)


def _favour(views: Floats) -> Floats:
    """A view from a little above is the most natural."""
    return np.interp(np.arcsin(views[:, 2, 1]), *zip(*sorted(zip(_TILTS, _TILT_FAVOUR, strict=True)), strict=True))


def between(start: Floats, end: Floats, share: float) -> Floats:
    """That share of the shortest turn from one pose to another."""
    return Rotation.from_rotvec(share * Rotation.from_matrix(end @ start.T).as_rotvec()).as_matrix() @ start


def facing(shape: Shape, vertex: int, pose: ArrayLike) -> Floats:
    """The pose turned, upright as it is, until the surface at a vertex faces the viewer with nothing before it."""
    return facing_both([(shape, vertex, pose)])[0]


def facing_both(spots: Sequence[tuple[Shape, int, ArrayLike]]) -> list[Floats]:
    """As `facing`, for each shape, vertex and pose. They turn together, unless that would hide one of the vertices."""
    views = _views(np.radians([-75, -50, -25, 0, 12, 25, 50, 75]).tolist())
    stands = [turn(0, -TILT) @ np.array(pose) for *_, pose in spots]
    merits = [_exposure(shape, vertex, views @ stand) for (shape, vertex, _), stand in zip(spots, stands, strict=True)]
    merits = [own * (1 - 0.15 * np.abs(views[:, 2, 1])) for own in merits]
    shared = int(np.argmax(merits[0] + np.min(merits, axis=0)))
    return [
        views[shared if own[shared] > 0.6 * own.max() else own.argmax()] @ stand
        for own, stand in zip(merits, stands, strict=True)
    ]


def _exposure(shape: Shape, vertex: int, poses: Floats) -> Floats:
    """For each pose, from 0 to 1: how squarely the vertex faces the viewer, and how clear the way to it is."""
    base, (middles, areas) = form(shape), _middles(shape)
    points = middles[:: len(middles) // (4 * _SAMPLES) + 1] - base.points[vertex]
    distances = lengths(points)
    near = base.used[lengths(base.points[base.used] - base.points[vertex]) < 0.04]
    normal = unit(base.normals[vertex] + base.normals[near].sum(axis=0) / max(len(near), 1))
    depths = poses[:, 2] @ points.T
    width = max(0.03, 1.2 * np.sqrt(areas.sum() / len(points)))
    gaps = np.sqrt(np.where(depths > 2 * width, distances**2 - depths**2, np.inf).min(axis=1).clip(min=0))
    squarely = poses[:, 2] @ normal
    return (gaps / width - 0.9).clip(0.02, 1) * np.maximum(squarely, -0.2 * squarely)  # an inside, if nothing else
