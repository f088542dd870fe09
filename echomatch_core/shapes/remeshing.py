"""Fewer vertices for one surface, or more."""

from threading import Lock

import numpy as np

from echomatch_core.arrays import Indices, blocks
from echomatch_core.geometry.mesh import (
    centroid,
    edge_keys,
    edges,
    groups,
    half_edges,
    smoothed,
    surface_area,
    tails_and_heads,
)
from echomatch_core.shapes.mending import sound_part
from echomatch_core.shapes.shape import Shape, per_shape

SKETCHED = 30_000  # vertices
_CRUMPLED = 1.5  # times the area that is left of it once it is clustered
_PER_CRUMPLING, _MOST_ROUNDS = 4, 60  # of smoothing
_SIMPLIFIER = Lock()  # it keeps its mesh in global variables


def patches(mesh: Shape, area: float) -> Indices:
    """(m,) groups of roughly that area: the vertices that edges join in a grid's cell. Parts that touch stay apart."""
    side = np.sqrt(1.5 * area)
    x, y, z = (np.floor((along - along.min()) / side).astype(np.int64) for along in mesh.vertices.T)
    cells, (tails, heads) = x + (y << 21) + (z << 42), tails_and_heads(mesh.faces)
    within = np.concatenate([cells[tails[some]] == cells[heads[some]] for some in blocks(len(tails))])
    return groups(len(mesh), np.stack([tails[within], heads[within]], axis=1))


@per_shape
def sketch(mesh: Shape) -> Shape:
    """Of a large mesh: what it is first brought to, on the way to a working copy."""
    return clustered(mesh, min(SKETCHED, len(mesh) // 2))


def clustered(mesh: Shape, vertices: int) -> Shape:
    """With roughly that many vertices, in time that grows only with the mesh: `simplified` is slow on flat parts."""
    coarse = _merged(mesh, patches(mesh, (area := surface_area(mesh)) / vertices))
    if not area > _CRUMPLED * (left := surface_area(coarse)) > 0:
        return coarse
    # Noise scatters neighbours over many cells, so the groups are taken from a smooth copy.
    rounds = min(round(_PER_CRUMPLING * area / left), _MOST_ROUNDS)
    calm = Shape(smoothed(mesh.vertices, edges(mesh.faces), rounds), mesh.faces)
    return _merged(mesh, patches(calm, surface_area(calm) / vertices))


def _merged(mesh: Shape, label: Indices) -> Shape:
    points = np.stack([np.bincount(label, along) for along in mesh.vertices.T], axis=1) / np.bincount(label)[:, None]
    a, b, c = (faces := label[mesh.faces]).T
    coarse = Shape(points, faces[(a != b) & (b != c) & (c != a)], name=mesh.name)
    return sound_part(coarse)[0]


def simplified(mesh: Shape, vertices: int) -> Shape:
    """With about that many vertices. The simplifier's tolerances are absolute, so it gets unit size."""
    import fast_simplification

    middle, size = centroid(mesh), np.sqrt(surface_area(mesh))
    with _SIMPLIFIER:
        points, faces = fast_simplification.simplify(
            (mesh.vertices - middle) / size, mesh.faces.copy(), target_reduction=1 - vertices / len(mesh)
        )
    coarse = Shape(points * size + middle, faces, name=mesh.name)
    return sound_part(coarse)[0]


def subdivided(mesh: Shape) -> Shape:
    """Each triangle split into four. The old vertices come first."""
    directed = half_edges(mesh.faces)
    _, first, edge = np.unique(edge_keys(directed), return_index=True, return_inverse=True)
    (a, b, c), (ab, bc, ca) = mesh.faces.T, len(mesh) + edge.reshape(-1, 3).T
    faces = np.concatenate([np.stack(f, axis=1) for f in ((a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca))])
    middles = mesh.vertices[directed[first]].mean(axis=1)
    return Shape(np.concatenate([mesh.vertices, middles]), faces, name=mesh.name)
