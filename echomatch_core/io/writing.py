"""Meshes with colours or texture coordinates, in the files' own vertex order."""

import io

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import Mesh

_PLY_TYPES = {1: "uchar", 2: "ushort", 8: "double"}  # by their sizes


def ply_bytes(
    shape: Mesh, colours: Floats | None = None, overlap: Mask | None = None, seen: Indices | None = None
) -> bytes:
    """Written here since trimesh rounds to float32, which ruins a scan that lies far from the origin."""
    columns = dict(zip("xyz", shape.rows.T.astype("<f8"), strict=True))
    if colours is not None:
        columns |= zip(("red", "green", "blue"), np.round(255 * colours.T).astype("u1"), strict=True)
    if overlap is not None:
        columns["overlap"] = overlap.astype("u1")
    if seen is not None:
        columns["seen"] = seen.astype("<u2")
    faces = np.empty(len(shape.faces), dtype=[("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, shape.faces
    header = [
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(shape)}",
        *(f"property {_PLY_TYPES[column.itemsize]} {name}" for name, column in columns.items()),
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n",
    ]
    return "\n".join(header).encode() + np.rec.fromarrays(list(columns.values())).tobytes() + faces.tobytes()


def obj_bytes(shape: Mesh, texture: Floats) -> bytes:
    """With (f, 3, 2) coordinates. Triangles with NaN for them get none, and come last, in a group `outside`."""
    known = ~np.isnan(texture).any(axis=(1, 2))
    places, named = np.unique(texture[known].reshape(-1, 2), axis=0, return_inverse=True)
    text = io.BytesIO()
    np.savetxt(text, shape.rows, "v %.17g %.17g %.17g")
    np.savetxt(text, places, "vt %.7g %.7g")
    text.write(b"g overlap\n")
    corners = np.stack([shape.faces[known], named.reshape(-1, 3)], axis=2)
    np.savetxt(text, corners.reshape(-1, 6) + 1, "f %d/%d %d/%d %d/%d")
    text.write(b"g outside\n")
    np.savetxt(text, shape.faces[~known] + 1, "f %d %d %d")
    return text.getvalue()
