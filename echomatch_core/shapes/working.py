"""The working copy: the mesh that is computed on, and its index maps to the user's file and back."""

from dataclasses import dataclass
from typing import Literal

import fast_simplification
import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.shapes.geometry import centroid, edge_keys, half_edges, submesh, surface_area
from echomatch_core.shapes.mending import faces_to_reverse, seam_partners, sound_faces
from echomatch_core.shapes.shape import Shape

CENTRED_AREA = 0.45  # about half of a body of unit area
_FEWEST, _MOST, _SIMPLIFIED = 800, 6000, 3000  # vertices, in the centred frame
_MOST_AS_IT_IS = 30_000  # the largest benchmark mesh has 26,862 vertices


@dataclass(frozen=True, eq=False)
class WorkingCopy:
    shape: Shape  # w vertices
    from_file: Indices  # (m,) the working vertex that stands for each of the file's
    to_file: Indices  # (w,) the file's vertex at each working one, or nearest to it
    notes: tuple[str, ...] = ()  # what was done to it


def working_copy(shape: Shape, frame: Literal["file", "centred"]) -> WorkingCopy:
    """In the "file" frame a valid mesh of benchmark size is kept as it is, rounded to float32."""
    if not len(shape.faces):
        raise InputError(f"{shape.name}: has no faces. Point clouds cannot be matched: mesh it first.")
    if not surface_area(shape) > 0:
        raise InputError(f"{shape.name}: has no area: all of its faces are flat.")
    if frame == "file" and _usable_as_it_is(shape):
        rounded = Shape(shape.vertices.astype(np.float32), shape.faces, name=shape.name)
        return WorkingCopy(rounded, np.arange(len(shape)), np.arange(len(shape)))

    welded = seam_partners(shape)
    mesh = Shape(shape.vertices, welded[shape.faces], name=shape.name)
    mesh, kept = submesh(mesh, mesh.faces[sound_faces(mesh)])
    reverse = faces_to_reverse(mesh)
    mesh = Shape(mesh.vertices, np.where(reverse[:, None], mesh.faces[:, ::-1], mesh.faces), name=shape.name)
    seams = int((welded != np.arange(len(shape))).sum())
    counts = {
        "welded {:,} vertices along seams": seams,
        "left out {:,} unused or stray vertices": len(shape) - seams - len(mesh),
        "left out {:,} repeated, flat or stray faces": len(shape.faces) - len(mesh.faces),
        "reversed {:,} faces": int(reverse.sum()),
    }
    notes = [note.format(count) for note, count in counts.items() if count]

    resampled, to_file = _resampled(mesh), kept
    exact = np.full(len(shape), -1)
    if len(resampled) != len(mesh):
        notes.append(f"resampled from {len(mesh):,} to {len(resampled):,} vertices")
        to_file = kept[KDTree(mesh.vertices).query(resampled.vertices)[1]]
    if len(resampled) >= len(mesh):  # subdividing keeps the old vertices in their places
        exact[kept] = np.arange(len(kept))
    from_file = exact[welded]
    from_file[from_file < 0] = KDTree(resampled.vertices).query(shape.vertices[from_file < 0])[1]
    return WorkingCopy(centred(resampled) if frame == "centred" else resampled, from_file, to_file, tuple(notes))


def centred(shape: Shape) -> Shape:
    """About its centroid, at a standard area: the same whatever the file's origin and units."""
    scale = np.sqrt(CENTRED_AREA / surface_area(shape))
    return Shape((shape.vertices - centroid(shape)) * scale, shape.faces, name=shape.name)


def _usable_as_it_is(shape: Shape) -> bool:
    used = len(np.unique(shape.faces))
    soup = used == shape.faces.size
    return used == len(shape) <= _MOST_AS_IT_IS and not soup


def _resampled(mesh: Shape) -> Shape:
    if len(mesh) > _MOST:
        return simplified(mesh, _SIMPLIFIED)
    while len(mesh) < _FEWEST:
        mesh = subdivided(mesh)
    return mesh


def simplified(mesh: Shape, vertices: int) -> Shape:
    """With about that many vertices. The simplifier's tolerances are absolute, so it gets unit size."""
    middle, size = centroid(mesh), np.sqrt(surface_area(mesh))
    points, faces = fast_simplification.simplify(
        (mesh.vertices - middle) / size, mesh.faces.copy(), target_reduction=1 - vertices / len(mesh)
    )
    coarse = Shape(points * size + middle, faces, name=mesh.name)
    return submesh(coarse, coarse.faces[sound_faces(coarse)])[0]


def subdivided(mesh: Shape) -> Shape:
    """Each triangle split into four. The old vertices come first."""
    directed = half_edges(mesh.faces)
    _, first, edge = np.unique(edge_keys(directed), return_index=True, return_inverse=True)
    (a, b, c), (ab, bc, ca) = mesh.faces.T, len(mesh) + edge.reshape(-1, 3).T
    faces = np.concatenate([np.stack(f, axis=1) for f in ((a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca))])
    middles = mesh.vertices[directed[first]].mean(axis=1)
    return Shape(np.concatenate([mesh.vertices, middles]), faces, name=mesh.name)
