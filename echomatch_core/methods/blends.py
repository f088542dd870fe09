"""Matching between the vertices: the point of a surface whose blended features are most like a vertex's own."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import SurfacePoints, faces_around


def closest_blends(near: Indices, mesh: Shape, wanted: Floats, values: Floats) -> SurfacePoints:
    """On the triangles around each of the (p,) vertices, where the (n, c) values blend most nearly to the (p, c)."""
    return SurfacePoints(*_closest(faces_around(mesh)[near], np.array(mesh.faces), wanted, values))


@compiled
def _closest(around: Indices, faces: Indices, wanted: Floats, values: Floats) -> tuple[Indices, Floats]:
    found, weights = np.full(len(around), -1), np.zeros((len(around), 3))
    for row in range(len(around)):
        least, last = np.float64(np.inf), -1
        for face in around[row]:
            if face == last:
                break
            last, (i, j, k) = face, faces[face]
            aa = ab = ac = bb = bc = cc = np.float32(0)
            for column in range(values.shape[1]):
                own = wanted[row, column]
                a, b, c = values[i, column] - own, values[j, column] - own, values[k, column] - own
                aa, ab, ac, bb, bc, cc = aa + a * a, ab + a * b, ac + a * c, bb + b * b, bc + b * c, cc + c * c
            ridge = 1e-6 * max(np.float64(aa + bb + cc), 1e-100)
            px, py, pz = ab - (aa + ridge), bb + ridge - ab, np.float64(bc) - ac
            qx, qy, qz = ac - (aa + ridge), np.float64(bc) - ab, cc + ridge - ac
            # The rows of the adjugate of their Gram matrix, summed.
            u, v, w = max(py * qz - pz * qy, 1e-300), max(pz * qx - px * qz, 1e-300), max(px * qy - py * qx, 1e-300)
            u, v, w = u / (u + v + w), v / (u + v + w), w / (u + v + w)
            miss = np.float64(u * u * aa + v * v * bb + w * w * cc + 2 * (u * v * ab + u * w * ac + v * w * bc))
            if miss < least:
                least, found[row] = miss, face
                weights[row, 0], weights[row, 1], weights[row, 2] = u, v, w
    return found, weights
