"""Landmarks that are placed on some of a collection's shapes, and found on all."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.collection.collection import Collection
from echomatch_core.collection.pieces import Piece
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import best_rotation
from echomatch_core.maps.quality import TRUSTED
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import projected

Placed = Mapping[int, int]  # from a shape to its vertex; -1 says that it lacks the landmark


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A row for each shape, and a column for each landmark."""

    names: tuple[str, ...]
    vertices: Indices  # (n, k) the nearest of the file's; -1 where it is missing
    positions: Floats  # (n, k, 3) on the surface, in the file's frame; NaN where it is missing
    confidences: Floats  # (n, k) 1 where it was placed, and 0 where it is missing
    placed: np.ndarray  # (n, k) by the user, who may also have said that it is missing


def carry_landmarks(
    collection: Collection, landmarks: Mapping[str, Placed], onto: Container[int] | None = None
) -> Landmarks:
    """A shape keeps what was placed on it. The others take it from the first or, if that is unsure, the surest.

    Args:
        onto: the shapes that they are carried to. None is all.
    """
    pieces, size = collection.layout.pieces, (len(collection), len(landmarks))
    vertices, positions = np.full(size, -1), np.full((*size, 3), np.nan)
    confidences, placed = np.zeros(size), np.zeros(size, dtype=bool)
    starts = [_start(collection, name, *own) for name, given in landmarks.items() for own in given.items()]
    columns = [column for column, given in enumerate(landmarks.values()) for _ in given]
    sources = [(column, *start) for column, start in zip(columns, starts, strict=True) if start[1] >= 0]
    for group in collection.groups:
        if not (own := [source for source in sources if source[1] in group and _counts(collection, *source[1:])]):
            continue
        of, shapes, given = np.array(own).T
        is_first = np.diff(of, prepend=-1) > 0
        points, normals, offsets = np.empty((3, len(own), 3))
        for shape in np.unique(shapes):
            rows = shapes == shape
            points[rows], normals[rows], offsets[rows] = _in_common_pose(pieces[shape], given[rows])
        for index in (index for index in group if onto is None or index in onto):
            found = pieces[index].located(points, normals, all(pieces[shape].is_rigid for shape in shapes))
            ends, places = pieces[index].on_file(found, offsets)
            sure = found.overlap * collection.layout.ways[shapes, index] * found.inside(0.5)
            for at in (at for at in np.argsort(sure + is_first * (sure >= TRUSTED), kind="stable") if sure[at] > 0):
                cell = index, of[at]
                vertices[cell], positions[cell], confidences[cell] = ends[at], places[at], sure[at]
    for column, (shape, vertex) in zip(columns, starts, strict=True):
        vertices[shape, column], confidences[shape, column], placed[shape, column] = vertex, vertex >= 0, True
        positions[shape, column] = pieces[shape].shape.vertices[vertex] if vertex >= 0 else np.nan
    return Landmarks(tuple(landmarks), vertices, positions, confidences, placed)


def _in_common_pose(piece: Piece, vertices: Indices) -> tuple[Floats, Floats, Floats]:
    """The points of the working copy under some of the file's vertices, their normals, and the way back from them."""
    under, places = piece.working.from_file[vertices], piece.shape.vertices[vertices]
    foot = projected(places, under, Shape(piece.rest, piece.mesh.faces))
    is_on = (foot.faces >= 0)[:, None]
    rest, points = (np.where(is_on, foot.blend(own, piece.mesh), own[under]) for own in (piece.rest, piece.points))
    turn = best_rotation(piece.rest[~piece.floor], piece.points[~piece.floor]) * piece.scale
    return points, piece.normals[under], (places - rest) @ turn.T


def _start(collection: Collection, name: str, shape: int, vertex: int) -> tuple[int, int]:
    if shape not in range(len(collection)):
        raise InputError(f"The landmark '{name}' is on shape {shape}, and there are 0 to {len(collection) - 1}.")
    if vertex not in range(-1, len(own := collection.shapes[shape])):
        raise InputError(f"{own.name}: the landmark '{name}' is on vertex {vertex}, and it has 0 to {len(own) - 1}.")
    return int(shape), int(vertex)


def _counts(collection: Collection, shape: int, vertex: int) -> bool:
    """What is cropped, or on a floor, has no partner anywhere."""
    piece = collection.layout.pieces[shape]
    return bool((under := piece.working.from_file[vertex]) >= 0 and not piece.floor[under])


def landmark_rows(found: Landmarks, shapes: Sequence[str], base: int = 0) -> list[dict[str, object]]:
    """One table: a row for each landmark of each shape. A missing one has blanks."""
    rows: list[dict[str, object]] = []
    for index, shape in enumerate(shapes):
        for column, name in enumerate(found.names):
            vertex = int(found.vertices[index, column])
            status = "missing" if vertex < 0 else "placed" if found.placed[index, column] else "carried"
            rows.append(
                {
                    "shape": shape,
                    "landmark": name,
                    **dict(zip("xyz", found.positions[index, column].tolist(), strict=True)),
                }
                | {f"vertex_from_{base}": vertex + base if vertex >= 0 else ""}
                | {"confidence": f"{found.confidences[index, column]:.3f}", "status": status}
            )
    return rows
