"""A closed mesh of well-shaped triangles from a signed distance."""

from collections.abc import Callable
from itertools import permutations

import numpy as np
from scipy import ndimage

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import (
    edge_keys,
    edges,
    edges_with_counts,
    face_areas,
    groups,
    half_edges,
    sum_at_vertices,
    unit,
    vertex_normals,
)
from echomatch_core.shapes.shape import Shape, submesh

Field = Callable[[Floats], Floats]  # (p, 3) points to (p,) values

# A positive tetrahedron with k corners inside, evenly permuted to put those first, holds these
# outward triangles. Each triangle corner is named by the edge (inside, outside) that it lies on.
_TRIANGLES = {
    1: [[(0, 1), (0, 2), (0, 3)]],
    2: [[(0, 2), (0, 3), (1, 3)], [(0, 2), (1, 3), (1, 2)]],
    3: [[(0, 3), (1, 3), (2, 3)]],
}


def isosurface(distance: Field, box: Floats, cell: float, vertices: int) -> Shape:
    """The largest piece of the zero set of `distance`: manifold, wound outward, finer where it curves.

    Args:
        distance: negative inside, with a gradient of length near 1.
        box: (2, 3) the lowest and highest corner of a box that holds the surface.
        cell: the step of the sampling grid, which must resolve the thinnest part and the narrowest gap.
        vertices: how many to keep, of the roughly 4 * area / cell**2 that the grid gives.
    """
    origin = box[0] - 2 * cell
    size = np.ceil((box[1] - origin) / cell).astype(int) + 3
    nodes = origin + cell * np.indices(size).reshape(3, -1).T
    values = distance(nodes).reshape(size)
    curvature = np.abs(ndimage.laplace(ndimage.gaussian_filter(values, 1.0))) / cell**2
    typical = np.median(curvature[np.abs(values) < cell])

    def density(points: Floats) -> Floats:
        """Vertices per area, up to a factor."""
        return 0.4 + ndimage.map_coordinates(curvature, (points - origin).T / cell, order=1) / typical

    mesh = zero_set(values, origin, cell)
    piece = groups(len(mesh), half_edges(mesh.faces))[mesh.faces[:, 0]]
    mesh = submesh(mesh, mesh.faces[piece == np.bincount(piece).argmax()])[0]
    while len(mesh) > vertices:
        coarser = _collapse_short_edges(mesh, density, len(mesh) - vertices)
        if len(coarser) == len(mesh):
            raise ValueError(f"the surface cannot be reduced from {len(mesh)} vertices to {vertices}")
        mesh = _relax(coarser, density)
        if len(mesh) < 2 * vertices:
            mesh = _project(_flip_to_delaunay(mesh), distance, cell)
    for _ in range(4):
        mesh = _project(_relax(_relax(_flip_to_delaunay(mesh), density), density), distance, cell)
    return mesh


def zero_set(values: Floats, origin: Floats, cell: float) -> Shape:
    """Contour a grid whose cubes are split in six, which leaves no ambiguous case. It ends where a value is NaN."""

    def nodes(numbers: Indices) -> Floats:
        return origin + cell * np.stack(np.unravel_index(numbers, values.shape), axis=-1)

    strides = np.array([values.shape[1] * values.shape[2], values.shape[2], 1])
    inside = values < 0
    cubes = np.flatnonzero(ndimage.maximum_filter(inside, 2, origin=-1) != ndimage.minimum_filter(inside, 2, origin=-1))
    paths = [np.cumsum([0, *strides[list(axes)]]) for axes in permutations(range(3))]
    positive = [path if np.linalg.det(nodes(path[1:]) - origin) > 0 else path[[1, 0, 2, 3]] for path in paths]
    tetrahedra = (cubes[:, None, None] + np.array(positive)).reshape(-1, 4)
    tetrahedra = tetrahedra[~np.isnan(values.take(tetrahedra, mode="clip")).any(axis=1)]
    cases = inside.ravel()[tetrahedra] @ (1 << np.arange(4))
    even = [np.array(order) for order in permutations(range(4)) if np.linalg.det(np.eye(4)[list(order)]) > 0]
    crossings = []
    for case in range(1, 15):
        count = case.bit_count()
        order = next(order for order in even if (1 << order[:count]).sum() == case)
        crossings.append(tetrahedra[cases == case][:, order[_TRIANGLES[count]]].reshape(-1, 2))

    keys, corners = np.unique(edge_keys(np.concatenate(crossings)), return_inverse=True)
    a, b, flat = keys >> 32, keys & 0xFFFFFFFF, values.ravel()
    share = np.clip(flat[a] / (flat[a] - flat[b]), 0.02, 0.98)  # no two vertices may coincide
    return Shape(nodes(a) + share[:, None] * (nodes(b) - nodes(a)), corners.reshape(-1, 3))


def _disjoint(pairs: Indices) -> Indices:
    """Rows of the (k, 2) pairs that share no item, in order; earlier rows have priority."""
    free, chosen = np.arange(len(pairs)), []
    while len(free):
        first = np.full(pairs.max() + 1, len(pairs))
        np.minimum.at(first, pairs[free].ravel(), free.repeat(2))
        chosen.append(free[(first[pairs[free]] == free[:, None]).all(axis=1)])
        free = free[~np.isin(pairs[free], pairs[chosen[-1]]).any(axis=1)]
    return np.sort(np.concatenate([free, *chosen]))


def _collapse_short_edges(mesh: Shape, density: Field, most: int) -> Shape:
    """Merge the ends of up to `most` short edges, keeping the mesh manifold."""
    pairs = edges(mesh.faces)
    a, b = mesh.vertices[pairs.T]
    cost = ((a - b) ** 2).sum(axis=1) * density(mesh.vertices)[pairs].sum(axis=1)
    pairs = pairs[np.argsort(cost, kind="stable")[: len(pairs) // 3]]
    pairs = pairs[_disjoint(pairs)]
    while True:
        kept, gone = pairs[:most].T
        merged = np.arange(len(mesh))
        merged[gone] = kept
        faces = merged[mesh.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        links, counts = edges_with_counts(faces)
        if (counts == 2).all():
            break
        pairs = pairs[~np.isin(pairs[:, 0], links[counts != 2])]
    points = mesh.vertices.copy()
    points[kept] = (points[kept] + points[gone]) / 2
    return submesh(Shape(points, faces), faces)[0]


def _flip_to_delaunay(mesh: Shape) -> Shape:
    """One round of flips, of the edges whose two opposite angles add up to more than a half turn."""
    halves = half_edges(mesh.faces)
    keys = edge_keys(halves)
    twins = np.argsort(keys, kind="stable").reshape(-1, 2)
    apex = mesh.faces[:, [2, 0, 1]].ravel()
    to_start, to_end = unit(mesh.vertices[halves.T] - mesh.vertices[apex])
    cosines = np.einsum("ij,ij->i", to_start, to_end)[twins].sum(axis=1)
    twins = twins[np.argsort(cosines, kind="stable")[: (cosines < 0).sum()]]
    diagonals, first = np.unique(edge_keys(apex[twins]), return_index=True)
    twins = twins[np.sort(first[~np.isin(diagonals, keys, kind="sort")])]
    twins = twins[_disjoint(twins // 3)]
    faces = mesh.faces.copy()
    faces[twins // 3] = np.stack([halves[twins, 0], apex[twins[:, ::-1]], apex[twins]], axis=-1)
    return Shape(mesh.vertices, faces)


def _relax(mesh: Shape, density: Field) -> Shape:
    """Slide each vertex, in its tangent plane, to the centre of mass of its faces."""
    centres = mesh.vertices[mesh.faces.T].mean(axis=0)
    mass = (face_areas(mesh) * density(mesh.vertices)[mesh.faces.T].mean(axis=0) ** 2)[:, None]
    sums = sum_at_vertices(mesh, np.hstack([mass * centres, mass]))
    step = sums[:, :3] / sums[:, 3:] - mesh.vertices
    normals = vertex_normals(mesh)
    return Shape(mesh.vertices + step - normals * (step * normals).sum(axis=1, keepdims=True), mesh.faces)


def _project(mesh: Shape, distance: Field, most: float) -> Shape:
    """Step each vertex along its normal towards the zero set."""
    steps = np.clip(distance(mesh.vertices), -most, most)
    return Shape(mesh.vertices - steps[:, None] * vertex_normals(mesh), mesh.faces)
