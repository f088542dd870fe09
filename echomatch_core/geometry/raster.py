"""What a camera sees of a mesh."""

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.compiled import compiled

_PIXELS = 96  # across a picture that tells what is hidden
_CAMERAS = 16


@compiled
def rasterised(corners: Floats, faces: Indices, width: int, height: int) -> tuple[Indices, Floats, Floats]:
    """The nearest face at each pixel or -1, its corners' (width, height, 3) weights there, and its height.

    Args:
        corners: (m, 3) in pixels, and a height that grows toward the camera.
    """
    seen = np.full((width, height), -1)
    weights, heights = np.zeros((width, height, 3)), np.full((width, height), -np.inf)
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = (
            corners[i, 0],
            corners[i, 1],
            corners[j, 0],
            corners[j, 1],
            corners[k, 0],
            corners[k, 1],
        )
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area == 0:
            continue
        for x in range(max(0, int(np.ceil(min(ax, bx, cx)))), min(width - 1, int(max(ax, bx, cx))) + 1):
            for y in range(max(0, int(np.ceil(min(ay, by, cy)))), min(height - 1, int(max(ay, by, cy))) + 1):
                u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                z = u * corners[i, 2] + v * corners[j, 2] + (1 - u - v) * corners[k, 2]
                if min(u, v, 1 - u - v) >= -1e-9 and z > heights[x, y]:
                    seen[x, y], heights[x, y] = face, z
                    weights[x, y, 0], weights[x, y, 1], weights[x, y, 2] = u, v, 1 - u - v
    return seen, weights, heights


@compiled
def _unhidden(points: Floats, heights: Floats) -> Mask:
    """Whether each point, in pixels, is about as high as what one of the four pixels around it shows."""
    result = np.empty(len(points), dtype=np.bool_)
    for i in range(len(points)):
        x, y = int(points[i, 0]), int(points[i, 1])
        lowest = min(heights[x, y], heights[x + 1, y], heights[x, y + 1], heights[x + 1, y + 1])
        result[i] = points[i, 2] > lowest - 0.3
    return result


def facing(direction: Floats) -> Floats:
    """(3, 3) a rotation whose last row is that unit direction."""
    across = np.cross(np.eye(3)[np.abs(direction).argmin()], direction)
    across /= np.linalg.norm(across)
    return np.stack([across, np.cross(direction, across), direction])


def directions(count: int) -> Floats:
    """(count, 3) spread evenly over the sphere."""
    heights, angles = (2 * np.arange(count) + 1) / count - 1, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack(
        [np.sqrt(1 - heights**2) * np.array([np.cos(angles), np.sin(angles)])[k] for k in (0, 1)] + [heights]
    )


_TURNS = np.array([facing(direction) for direction in directions(_CAMERAS)])


def exposed(points: Floats, vertices: Floats, faces: Indices) -> Mask:
    """(p,) whether each point of a mesh can be seen from somewhere outside it."""
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    scale = (_PIXELS / 2 - 2) / np.sqrt(((vertices - middle) ** 2).sum(axis=1).max())
    vertices, points = (vertices - middle) * scale, (points - middle) * scale
    hidden = np.arange(len(points))
    for turn in _TURNS:
        heights = rasterised(vertices @ turn.T + _PIXELS / 2, faces, _PIXELS, _PIXELS)[2]
        if not len(hidden := hidden[~_unhidden(points[hidden] @ turn.T + _PIXELS / 2, heights)]):
            break
    return np.bincount(hidden, minlength=len(points)) == 0
