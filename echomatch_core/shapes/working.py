"""The working copy: the mesh that is computed on, and its index maps to the user's file and back."""

from dataclasses import dataclass, replace
from functools import lru_cache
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
    from_file: Indices  # (m,) the working vertex that stands for each of the file's; -1 if it is cropped
    to_file: Indices  # (w,) the file's vertex at each working one, or nearest to it
    notes: tuple[str, ...] = ()  # what was done to it

    def on_file(self, values: np.ndarray, cropped: int = 0) -> np.ndarray:
        """From (w, ...) values on the working copy to (m, ...) on the file's vertices."""
        return np.concatenate([values, np.full_like(values[:1], cropped)])[self.from_file]


@lru_cache(maxsize=4)
def working_copy(shape: Shape, frame: Literal["file", "centred"]) -> WorkingCopy:
    """In the "file" frame a valid mesh of benchmark size is kept as it is, rounded to float32."""
    if frame == "file" and _usable_as_it_is(shape):
        rounded = Shape(shape.vertices.astype(np.float32), shape.faces, name=shape.name)
        return WorkingCopy(rounded, np.arange(len(shape)), np.arange(len(shape)))
    copy = of_usual_size(shape, mended(shape))
    if shape.cropped is not None:
        copy = replace(copy, from_file=np.where(shape.cropped, -1, copy.from_file))
    return replace(copy, shape=centred(copy.shape)) if frame == "centred" else copy


def mended(shape: Shape, orient: bool = True) -> WorkingCopy:
    """With its seams welded, without what is unused or stray, and wound outward."""
    if not len(shape.faces):
        raise InputError(f"{shape.name}: has no faces. Point clouds cannot be matched: mesh it first.")
    if not surface_area(shape) > 0:
        raise InputError(f"{shape.name}: has no area: all of its faces are flat.")
    welded = seam_partners(shape)
    mesh = Shape(shape.vertices, welded[shape.faces], name=shape.name)
    mesh, kept = submesh(mesh, mesh.faces[sound_faces(mesh)])
    reverse = faces_to_reverse(mesh) if orient else np.zeros(len(mesh.faces), dtype=bool)
    mesh = Shape(mesh.vertices, np.where(reverse[:, None], mesh.faces[:, ::-1], mesh.faces), name=shape.name)

    place = np.full(len(shape), -1)
    place[kept] = np.arange(len(kept))
    from_file = place[welded]
    if (dropped := from_file < 0).any():
        from_file[dropped] = KDTree(mesh.vertices).query(shape.vertices[dropped])[1]
    seams = int((welded != np.arange(len(shape))).sum())
    cropped = 0 if shape.cropped is None else int(shape.cropped.sum())
    counts = {
        "cropped {:,} vertices": cropped,
        "welded {:,} vertices along seams": seams,
        "left out {:,} unused or stray vertices": len(shape) - cropped - seams - len(mesh),
        "left out {:,} repeated, flat or stray faces": len(shape.faces) - len(mesh.faces),
        "reversed {:,} faces": int(reverse.sum()),
    }
    return WorkingCopy(mesh, from_file, kept, tuple(note.format(n) for note, n in counts.items() if n))


def of_usual_size(shape: Shape, copy: WorkingCopy) -> WorkingCopy:
    """`copy`, resampled if it has too many vertices or too few."""
    if _FEWEST <= len(copy.shape) <= _MOST:
        return copy
    return resampled(shape, copy, _SIMPLIFIED if len(copy.shape) > _MOST else _FEWEST)


def resampled(shape: Shape, copy: WorkingCopy, vertices: int) -> WorkingCopy:
    """`copy` of `shape`, simplified to about that many vertices, or subdivided to at least that many."""
    mesh, from_file = copy.shape, copy.from_file
    if len(mesh) > vertices:
        mesh = simplified(mesh, vertices)
        from_file = KDTree(mesh.vertices).query(shape.vertices)[1]
    else:
        while len(mesh) < vertices:
            mesh = subdivided(mesh)
    to_file = copy.to_file[KDTree(copy.shape.vertices).query(mesh.vertices)[1]]
    note = f"resampled from {len(copy.shape):,} to {len(mesh):,} vertices"
    return WorkingCopy(mesh, from_file, to_file, (*copy.notes, note))


def centred(shape: Shape) -> Shape:
    """About its centroid, at a standard area: the same whatever the file's origin and units."""
    scale = np.sqrt(CENTRED_AREA / surface_area(shape))
    return Shape((shape.vertices - centroid(shape)) * scale, shape.faces, name=shape.name)


def _usable_as_it_is(shape: Shape) -> bool:
    used = len(np.unique(shape.faces))
    soup = used == shape.faces.size
    return used == len(shape) <= _MOST_AS_IT_IS and not soup and surface_area(shape) > 0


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
