"""One surface from pieces that lie on one another: the zero set of their mean signed distance."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.collection.pieces import Piece
from echomatch_core.geometry.mesh import groups, half_edges, lengths, unit, vertex_normals
from echomatch_core.shapes.isosurface import zero_set
from echomatch_core.shapes.remeshing import simplified
from echomatch_core.shapes.shape import Shape, submesh

_MOST_POINTS, _MOST_NODES = 200_000, 12e6
_CELL, _SUPPORT = 0.6, 0.85  # in spacings of the points: the grid's step, and how far from a point the surface goes
_NEIGHBOURS, _ROWS_AT_ONCE = 12, 50_000
_SPECK = 0.002  # of the faces; a smaller piece of the result is noise


@dataclass(frozen=True, eq=False)
class FusedShape(Shape):
    seen: Indices = field(default_factory=lambda: np.empty(0, dtype=int), kw_only=True)  # (m,) scans at each vertex
    common: Floats = field(default_factory=lambda: np.empty((0, 3)), kw_only=True)  # (m, 3) in the group's own pose


def fused(pieces: Sequence[Piece], name: str, detailed: bool = True) -> FusedShape:
    """Open where no piece has surface. Unless it is `detailed`, it has only what the working copies resolve."""
    samples = [_oriented_points(piece, _MOST_POINTS // len(pieces) if detailed else 0) for piece in pieces]
    points, normals, spacings = (np.concatenate(parts) for parts in zip(*samples, strict=True))
    size = np.ptp(points, axis=0)
    cell = max(_CELL * float(np.median(spacings)), float(np.cbrt((size + 0.06 * size.max()).prod() / _MOST_NODES)))
    origin, tree = points.min(axis=0) - 4 * cell, KDTree(points)
    near = np.zeros((size / cell).astype(int) + 10, dtype=bool)
    near[tuple(np.round((points - origin) / cell).astype(int).T)] = True
    nodes = np.argwhere(ndimage.binary_dilation(near, ndimage.generate_binary_structure(3, 2), 2))
    values = np.full(near.shape, np.nan, dtype=np.float32)
    for rows in np.array_split(nodes, len(nodes) // _ROWS_AT_ONCE + 1):
        values[tuple(rows.T)] = _signed_distances(origin + cell * rows, tree, normals, cell)

    mesh = zero_set(values, origin, cell)
    gaps, nearest = tree.query(mesh.vertices)
    faces = mesh.faces[(gaps < _SUPPORT * spacings[nearest].clip(min=cell / _CELL))[mesh.faces].all(axis=1)]
    label = groups(len(mesh), half_edges(faces))[faces[:, 0]]
    mesh = submesh(mesh, faces[np.bincount(label)[label] >= _SPECK * len(faces)])[0]
    mesh = simplified(mesh, len(mesh) // 5)  # the grid gives slivers, and more vertices than the scans resolve
    facing = vertex_normals(mesh)
    seen = np.sum([piece.covers(mesh.vertices, facing) for piece in pieces], axis=0).clip(min=1)
    return FusedShape(mesh.vertices, mesh.faces, name=name, seen=seen, common=mesh.vertices)


def _oriented_points(piece: Piece, most: int) -> tuple[Floats, Floats, Floats]:
    """Points, normals, and about the gap around each. A dense file gives its own vertices, up to so many."""
    working, mesh = piece.working, piece.mesh
    rows = np.flatnonzero(piece.shape.used & working.kept & ~working.on_file(piece.floor, cropped=1))
    if min(most, len(rows)) > 3 * len(mesh):
        rows = np.random.default_rng(0).permutation(rows)[:most]
        points, under = piece.laid()[rows], working.from_file[rows]
        is_near = lengths(points - piece.points[under]) < 3 * piece.edge
        spacing = 1.5 * piece.edge * np.sqrt(len(mesh) / len(rows))
        return points[is_near], piece.normals[under[is_near]], np.full(is_near.sum(), spacing)
    # Long triangles are filled with points, or the surface would have holes in them.
    corners, facing = piece.points[mesh.faces], piece.normals[mesh.faces]
    steps = np.ceil(lengths(corners - np.roll(corners, 1, axis=1)).max(axis=1) / (1.8 * piece.edge)).clip(max=40)
    points, normals = piece.points[mesh.used], piece.normals[mesh.used]
    for step in np.unique(steps[steps > 1]).astype(int):
        blends = np.array([(i, j, step - i - j) for i in range(step) for j in range(step + 1 - i) if i + j > 0]) / step
        points = np.concatenate([points, (blends @ corners[steps == step]).reshape(-1, 3)])
        normals = np.concatenate([normals, unit((blends @ facing[steps == step]).reshape(-1, 3))])
    return points, normals, np.full(len(points), piece.edge)


def _signed_distances(places: Floats, tree: KDTree, normals: Floats, cell: float) -> Floats:
    """To the nearby points' planes; of those that face as the nearest does, so that a thin part keeps both sides."""
    gaps, near = tree.query(places, _NEIGHBOURS)
    facing = normals[near]
    weights = np.exp(-(gaps**2 - gaps[:, :1] ** 2) / (1.5 * cell) ** 2)
    weights *= np.einsum("pki,pi->pk", facing, facing[:, 0]) > -0.3
    heights = np.einsum("pki,pki->pk", places[:, None] - tree.data[near], facing)
    return (weights * heights).sum(axis=1) / weights.sum(axis=1)
