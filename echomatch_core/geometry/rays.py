"""Rays against a mesh, by Embree."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import Mesh, unit


class Rays:
    """Embree computes in float32, so the mesh should lie near the origin."""

    def __init__(self, mesh: Mesh) -> None:
        from embreex.mesh_construction import TriangleMesh
        from embreex.rtcore_scene import EmbreeScene

        self._scene = EmbreeScene()
        TriangleMesh(self._scene, mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32))

    def first_hits(self, origins: Floats, directions: Floats) -> tuple[Indices, Floats]:
        """For (..., 3) origins and unit directions: the face that each meets first, and how far; or -1 and infinity."""
        origins, directions = np.broadcast_arrays(origins, directions)
        rows = (np.ascontiguousarray(own.reshape(-1, 3), dtype=np.float32) for own in (origins, directions))
        found = self._scene.run(*rows, output=1)
        faces = found["primID"].reshape(origins.shape[:-1])
        return faces, np.where(faces >= 0, found["tfar"].reshape(faces.shape), np.inf)


def tilted(normals: Floats, sines: Floats, turns: Floats) -> Floats:
    """(p, k, 3) each unit normal, tilted by the angles of the (k,) sines, toward the (k,) bearings in radians."""
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    local = np.column_stack([sines * np.cos(turns), sines * np.sin(turns), np.sqrt(1 - sines**2)])
    return local @ np.stack([across, np.cross(normals, across), normals], axis=1)
