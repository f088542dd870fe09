"""Solving for a shape's `Operators`, and keeping them. Their small constants suit bodies of about unit area."""

import numpy as np
import potpourri3d
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import vertex_areas
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours, geodesic_neighbours
from echomatch_core.geometry.operators import Operators, gradient_matrices
from echomatch_core.shapes.clouds import NEIGHBOURS
from echomatch_core.shapes.disk_cache import cached, key_of
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape, pieces_of
from echomatch_core.shapes.working import WorkingCopy

_VERSION = 1  # of the cache's entries; it must rise whenever the operators change
_SHIFT = 1e-8
_LINK_WEIGHT, _LINK_SLACK = 0.3, 0.02  # about half of an edge's weight, and a little over its length


def compute_operators(
    shape: Shape, count: int, tolerance: float = 1e-8, linked: bool = False, of_cloud: bool = False
) -> Operators:
    """Built in float64 and returned in float32. A mesh of under `count` vertices gets zero columns.

    Args:
        linked: let values diffuse across the gaps between separate pieces, of a shape in the centred frame.
        of_cloud: the Laplacian is that of the points alone (Sharp and Crane, 2020).
    """
    stiffness, mass = _cloud_laplacian(shape) if of_cloud else _mesh_laplacian(shape)
    mass += 1e-8 * mass.mean()
    eigenvalues, basis = _eigenpairs(shape, stiffness, mass, count, tolerance, linked)
    dx, dy = gradient_matrices(shape)
    arrays = (mass, eigenvalues, basis, dx @ basis, dy @ basis)
    return Operators(*(np.ascontiguousarray(array, dtype=np.float32) for array in arrays))


def working_operators(working: WorkingCopy, count: int, linked: bool) -> Operators:
    """From the cache, if they are there."""

    def make() -> dict[str, Floats]:
        return vars(compute_operators(working.shape, count, linked=linked, of_cloud=working.of_cloud))

    return Operators(
        **cached("operators", key_of(_VERSION, working.shape.digest, count, linked, working.of_cloud), make)
    )


def _mesh_laplacian(shape: Shape) -> tuple[sparse.csr_matrix, Floats]:
    return potpourri3d.cotan_laplacian(shape.vertices, shape.faces, denom_eps=1e-10), vertex_areas(shape)


def _cloud_laplacian(shape: Shape) -> tuple[sparse.csr_matrix, Floats]:
    from robust_laplacian import point_cloud_laplacian

    try:
        stiffness, mass = point_cloud_laplacian(np.array(shape.vertices), n_neighbors=min(NEIGHBOURS, len(shape) - 1))
    except RuntimeError as error:
        raise InputError(f"{shape.name}: its points do not lie on a surface ({error}).") from error
    return stiffness, np.array(mass.diagonal())


def _eigenpairs(
    shape: Shape, stiffness: sparse.csr_matrix, mass: Floats, count: int, tolerance: float, linked: bool
) -> tuple[Floats, Floats]:
    """Solved in the symmetric form M^-1/2 L M^-1/2, which spares ARPACK its products with the mass."""
    size, root = len(shape), np.sqrt(mass)
    stiffness = stiffness + _SHIFT * sparse.identity(size)
    if linked and len(links := _links_between_pieces(shape)):
        springs = sparse.csr_matrix((np.full(len(links), _LINK_WEIGHT), tuple(links.T)), shape=(size, size))
        stiffness = stiffness + laplacian(springs + springs.T)
    if size <= 3 * count:
        values, vectors = linalg.eigh(stiffness.toarray() / np.outer(root, root))
    else:
        offset = 1 / mass.sum()  # far below the second eigenvalue, and enough to make the factor regular
        try:
            factor = splu(
                (stiffness + sparse.diags(offset * mass)).tocsc(),
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
            inverse = LinearOperator((size, size), lambda x: root * factor.solve(root * x), dtype=np.float64)
            start = np.random.default_rng(0).normal(size=size)
            inverted, vectors = eigsh(inverse, count, v0=start, tol=tolerance)
        except (ArpackError, RuntimeError) as error:
            raise InputError(f"{shape.name}: its Laplacian cannot be solved ({error}). Remesh it.") from error
        values = 1 / inverted - offset
    order = np.argsort(values)[:count]
    missing = count - len(order)
    return (
        np.pad(values[order].clip(min=0), (0, missing), mode="edge"),
        np.pad(vectors[:, order] / root[:, None], ((0, 0), (0, missing))),
    )


def _links_between_pieces(shape: Shape) -> Indices:
    """(e, 2) vertices that tie each piece to the nearest one, where their gap is about its narrowest.

    A floor that is a piece of its own is no part of the body, and stays apart.
    """
    piece = pieces_of(shape)
    floor = find_floor(shape) if piece.max() else None
    apart = (np.bincount(piece, floor.vertices) > 0.95 * np.bincount(piece))[piece] if floor else piece < 0
    joined, links = piece == np.bincount(piece, ~apart).argmax(), [np.empty((0, 2), dtype=np.int64)]
    while not (joined | apart).all():
        loose, held = np.flatnonzero(~joined & ~apart), np.flatnonzero(joined)
        gaps, nearest = KDTree(shape.vertices[held]).query(shape.vertices[loose])
        next_piece = piece == piece[loose[gaps.argmin()]]
        close = next_piece[loose] & (gaps < gaps.min() + _LINK_SLACK)
        links.append(np.stack([loose[close], held[nearest[close]]], axis=1))
        joined |= next_piece
    return np.concatenate(links)


def cached_neighbours(shape: Shape, kind: str, count: int) -> Indices:
    """Euclidean or geodesic; kept on disk beside the operators, if they are few."""

    def find() -> dict[str, np.ndarray]:
        found = geodesic_neighbours(shape, count) if kind == "geodesic" else euclidean_neighbours(shape.vertices, count)
        return {"neighbours": found.astype(np.int32)}

    return (cached("operators", key_of(shape.digest, kind, count), find) if count <= 128 else find())["neighbours"]
