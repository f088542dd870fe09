"""What of a scan is registered: its surface without the floor, with all of its pieces facing the right way."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from echomatch_core.arrays import Floats, Mask
from echomatch_core.geometry.mesh import lengths, unit, vertex_areas, vertex_normals
from echomatch_core.geometry.raster import facing
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.samples import Samples
from echomatch_core.shapes.shape import Shape, pieces_of
from echomatch_core.shapes.working import WorkingCopy

_SAMPLES = 5000


@dataclass(frozen=True, eq=False)
class Subject:
    mesh: Shape  # the working copy's vertices, with the faces that count
    samples: Samples
    normals: Floats  # (w, 3)
    floor: Mask  # (w,)
    origin: Floats  # (3,) of the mesh, in the file
    unit: float  # the file's units in one of the mesh's
    up: Floats | None  # (3,) from the floor, if there is one

    @classmethod
    def of(cls, shape: Shape, working: WorkingCopy, keep_floor: bool = False) -> "Subject":
        mesh, floor, up = working.shape, np.zeros(len(working.shape), dtype=bool), None
        if (
            not keep_floor
            and (found := find_floor(mesh))
            and found.is_open
            and _surrounds(mesh, found.vertices, found.up)
        ):
            floor, up = found.vertices, found.up
        faces = mesh.faces if shape.is_cloud else _as_one_view(shape, working, floor)
        normals = vertex_normals(Shape(mesh.vertices, faces))
        mesh = Shape(mesh.vertices, faces[~floor[faces].any(axis=1)], name=mesh.name)
        return cls(mesh, Samples.of(mesh, _SAMPLES), normals, floor, working.origin, working.unit, up)

    @cached_property
    def openness(self) -> float:
        """0 for a closed surface, about 0.7 for one view, and 1 for a plane."""
        return float(lengths(self.samples.normals[:1500].mean(axis=0)))

    def inside_out(self) -> "Subject":
        mesh = replace(self.mesh, faces=self.mesh.faces[:, ::-1])
        return replace(self, mesh=mesh, samples=Samples.of(mesh, _SAMPLES), normals=-self.normals)


def _surrounds(mesh: Shape, floor: Mask, up: Floats) -> bool:
    """A floor reaches beyond what stands on it, and a flat side of the thing itself does not."""
    plan, areas = mesh.vertices @ facing(up)[:2].T, vertex_areas(mesh)
    try:
        sides = ConvexHull(plan[~floor]).equations
    except QhullError:
        return True
    beyond = (plan[floor] @ sides[:, :2].T + sides[:, 2]).max(axis=1) > 0.02
    return bool(areas[floor] @ beyond > 0.3 * areas[floor].sum())


def _as_one_view(shape: Shape, working: WorkingCopy, floor: Mask) -> np.ndarray:
    """The working copy's faces. Mending takes a hollow piece of a view for one that is inside out; the file knows."""
    mesh = working.shape
    piece = pieces_of(mesh)
    if not piece.max():
        return mesh.faces
    areas, normals = vertex_areas(mesh) * ~floor, vertex_normals(mesh)
    as_given = np.bincount(piece, areas * (normals * vertex_normals(shape)[working.to_file]).sum(axis=1))
    sums = np.column_stack([np.bincount(piece, areas * along) for along in normals.T]).astype(float)
    sizes, turned = np.bincount(piece, areas), as_given * as_given.sum() < 0
    restored = turned & (lengths(sums) > 0.4 * sizes) & (sums @ unit(sums[~turned].sum(axis=0)) < 0)
    return np.where(restored[piece[mesh.faces[:, :1]]], mesh.faces[:, ::-1], mesh.faces)
