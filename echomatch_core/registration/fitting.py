"""What draws one surface onto another."""

import numpy as np
from scipy import sparse

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import vertex_normals
from echomatch_core.shapes.shape import Shape

_NORMAL = 0.02  # what a unit of difference in the normals counts as, on a body of about unit area


def with_normals(mesh: Shape) -> Floats:
    """(m, 6) that are near where the vertices are near and face one way."""
    return np.hstack([mesh.vertices, _NORMAL * vertex_normals(mesh)])


def mutual_goals(
    targets: Floats, there: Indices, back: Indices, trusts: tuple[Floats, Floats] | None = None
) -> tuple[Floats, Floats]:
    """(m, 3) among the (n, 3) targets, and (m,) weights: the map there and the map back both have their say."""
    own, others = trusts or (np.ones(len(there)), np.ones(len(back)))
    votes = sparse.csr_array((others, (back, np.arange(len(back)))), (len(there), len(back)))
    weights = own + votes.sum(axis=1)
    return (own[:, None] * targets[there] + votes @ targets) / weights[:, None], weights
