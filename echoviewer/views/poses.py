"""The opening view: upright, from the side that shows the most, and both shapes facing the same way."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import AXES, Axis, axis_vector, best_rotation, principal_axes, upright
from echomatch_core.geometry.mesh import lengths
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Solved
from echoviewer.views.surfaces import form, outward_area_vectors

_SNAP = np.cos(np.radians(32))  # a compass this near to one of the file's axes means that axis
TILT = np.radians(12)  # the camera is a little above the shapes
_SQUARE = np.cos(np.radians(20))  # with an axis of spread this near to y, the file is taken to stand on y
_YAWS = np.radians(np.arange(0, 360, 10))
_TILTS = (TILT, -TILT, 3.3 * TILT, -3.3 * TILT)
_TILT_FAVOUR = np.array([1, 0.85, 0.75, 0.7])


def turn(axis: int, angle: float) -> Floats:
    """(3, 3) about the screen's x (0), y (1) or z (2)."""
    rotation, (i, j) = np.eye(3), ((axis + 1) % 3, (axis + 2) % 3)
    rotation[[i, i, j, j], [i, j, i, j]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return rotation


def opening_poses(solved: Solved, up: Axis | None) -> tuple[Floats, Floats]:
    known = [axis_vector(up) if up else _found_up(solved, side) for side in (0, 1)]
    stands = [
        upright(_likely_up(shape) if own is None else own) for shape, own in zip(solved.shapes, known, strict=True)
    ]
    faces = [form(shape).faces for shape in solved.shapes]
    weights = [np.ones(len(own)) for own in faces]
    linked = False
    if solved.results:
        result = solved.results[0]
        weights = [w + 0.7 * result.side(s).inside(0.5)[faces[s][:, 0]] for s, w in enumerate(weights)]
        inside = result.match.a.inside(0.5) & (result.match.a.nearest >= 0)
        if linked := inside.sum() >= 20:
            on_a, on_b = (
                solved.shapes[0].vertices[inside] @ stands[0].T,
                result.match.a.positions(solved.shapes[1])[inside] @ stands[1].T,
            )
            if known[1] is None:
                stands[1] = best_rotation(on_b, on_a) @ stands[1]
            elif known[0] is None:
                stands[0] = best_rotation(on_a, on_b) @ stands[0]
            else:
                flat_a, flat_b = ((x - x.mean(axis=0)) @ (1j, 0, 1) for x in (on_a, on_b))
                stands[1] = turn(1, float(np.angle(np.vdot(flat_b, flat_a)))) @ stands[1]

    tilts = _TILTS[:1] if any(map(find_floor, solved.files)) else _TILTS  # the others show mostly floor
    views = _views(tilts)
    merits = [_merits(*parts, views) for parts in zip(solved.shapes, stands, weights, strict=True)]
    shared = int(np.argmax(merits[0] + merits[1]))
    a, b = (
        views[shared if linked and m[shared] > 0.55 else m.argmax()] @ s for m, s in zip(merits, stands, strict=True)
    )
    return a, b


def standing_alike(shapes: Sequence[Shape], turns: Sequence[Floats], up: Floats | None, fronts: bool) -> list[Floats]:
    """The poses of shapes that these rotations lay alike. `up` is in that frame, which is the first shape's own.

    With `fronts`, one that would show mostly its back faces is turned round, upright as it is, until it does not.
    """
    floor = find_floor(shapes[0])
    stand = upright(up if up is not None else floor.up if floor else _likely_up(shapes[0]))
    views, stands = _views(_TILTS[:1] if floor else _TILTS), [stand @ own for own in turns]
    merits = np.array(
        [_merits(s, own, np.ones(len(form(s).faces)), views) for s, own in zip(shapes, stands, strict=True)]
    )
    shared = int(merits[:, : len(_YAWS)].clip(min=0).sum(axis=0).argmax())
    return [
        views[m.argmax() if fronts and m[shared] < 0.55 else shared] @ s for m, s in zip(merits, stands, strict=True)
    ]


def _views(tilts: Sequence[float]) -> Floats:
    return np.array([turn(0, tilt) @ turn(1, yaw) for tilt in tilts for yaw in _YAWS])


def spins(frames: int) -> list[Floats]:
    """Of a turntable."""
    return [turn(0, TILT) @ turn(1, 2 * np.pi * frame / frames) @ turn(0, -TILT) for frame in range(frames)]


def _found_up(solved: Solved, side: int) -> Floats | None:
    if floor := find_floor(solved.files[side]):
        return floor.up
    match = solved.results[0].match if solved.results else None
    if solved.ups is not None and not (match and match.warning and match.quality and match.quality.overlap > 0.03):
        up = solved.ups[side]
        nearest = max(map(axis_vector, AXES), key=lambda axis: float(axis @ up))
        return nearest if nearest @ up > _SNAP else up
    return None


def _likely_up(shape: Shape) -> Floats:
    """The file's y, if the shape lies square to it. Otherwise it is laid lengthwise, with its broad side to us."""
    middles, areas = form(shape).points[form(shape).faces].mean(axis=1), lengths(outward_area_vectors(shape))
    axes = principal_axes(middles, areas)
    is_square = np.abs(axes[1]).max() > _SQUARE
    up = axis_vector("+y") if is_square else axes[:, 1]
    heights = middles @ up - np.average(middles @ up, weights=areas)
    second, third = (np.average(heights**power, weights=areas) for power in (2, 3))
    return -up if third > 0.25 * is_square * second**1.5 else up  # the area trails off downward, as it does on legs


def _merits(shape: Shape, stand: Floats, weights: Floats, views: Floats) -> Floats:
    """For each view, the area of front faces, less the back faces that they cannot hide; 1 for the best."""
    step = max(1, len(weights) // 6000)
    facing = outward_area_vectors(shape)[::step] @ stand.T @ views[:, 2].T
    uncovered = (-facing.sum(axis=0)).clip(min=0)
    merit = weights[::step] @ facing.clip(min=0) - 1.2 * uncovered * weights.mean()
    return merit * np.repeat(_TILT_FAVOUR, len(_YAWS))[: len(views)] / max(merit.max(), 1e-300)


def between(start: Floats, end: Floats, share: float) -> Floats:
    """That share of the shortest turn from one pose to another."""
    return Rotation.from_rotvec(share * Rotation.from_matrix(end @ start.T).as_rotvec()).as_matrix() @ start


def facing(shape: Shape, vertex: int, pose: ArrayLike) -> Floats:
    """The pose turned, upright as it is, until the surface at a vertex faces the viewer."""
    base = form(shape)
    near = np.linalg.norm(base.points - base.points[vertex], axis=1) < 0.05
    normal = base.normals[vertex] + base.normals[near].mean(axis=0)
    stand = turn(0, -TILT) @ np.array(pose)
    x, y, z = stand @ normal
    return turn(0, np.arctan2(y, np.hypot(x, z)).clip(-1.1, 1.1)) @ turn(1, -np.arctan2(x, z)) @ stand
