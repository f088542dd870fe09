"""The working copy: the mesh that is computed on, and its index maps to the user's file and back."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import area_vectors, centroid, half_edges, surface_area, touching, vertex_normals
from echomatch_core.shapes.clouds import cloud_surface
from echomatch_core.shapes.denoising import denoised
from echomatch_core.shapes.false_faces import false_faces
from echomatch_core.shapes.grains import grains, welds
from echomatch_core.shapes.hidden import hidden_surface
from echomatch_core.shapes.mending import adrift, faces_to_reverse, sound_part
from echomatch_core.shapes.mends import Mend, set_aside_notes
from echomatch_core.shapes.remeshing import SKETCHED, simplified, sketch, subdivided
from echomatch_core.shapes.shape import Shape, per_shape, pieces_of
from echomatch_core.shapes.thinning import invalid_points

CENTRED_AREA = 0.45  # about half of a body of unit area
_FEWEST, _MOST, _SIMPLIFIED = 800, 6000, 3000  # vertices, in the centred frame
_MOST_AS_IT_IS = 30_000  # the largest benchmark mesh has 26,862 vertices


@dataclass(frozen=True, eq=False)
class WorkingCopy:
    shape: Shape  # w vertices
    from_file: Indices  # (m,) the working vertex that stands for each of the file's, or is nearest; -1 if it is cropped
    to_file: Indices  # (w,) the file's vertex at each working one, or nearest to it
    notes: tuple[str, ...] = ()  # what was done to it
    of_cloud: bool = False  # its triangles are then only those among neighbouring points
    drawn: Indices | None = None  # of a very large mesh: fewer triangles among the file's vertices, for a window
    origin: Floats = field(default_factory=lambda: np.zeros(3))  # of its frame, in the file's
    unit: float = 1.0  # the file's units in one of its own
    mends: Indices | None = None  # (m,) the `Mend` of each of the file's vertices, if it was mended
    hidden_normals: Floats | None = None  # (h, 3) of the file's hidden vertices, if it has any

    @property
    def kept(self) -> Mask:
        """(m,) the file's vertices that are neither cropped nor set aside."""
        return (self.from_file >= 0) & (True if self.mends is None else self.mends < Mend.HIDDEN)

    @property
    def of_the_file(self) -> Mask:
        """(w,) false for a vertex that lies between the file's, as subdividing makes them."""
        return self.from_file[self.to_file] == np.arange(len(self.to_file))

    @property
    def centring(self) -> tuple[Floats, float]:
        """The point to take away, and the factor, that bring it to about the centred frame."""
        return centroid(self.shape), float(np.sqrt(CENTRED_AREA / surface_area(self.shape)))

    def on_file(self, values: np.ndarray, cropped: int = 0) -> np.ndarray:
        """From (w, ...) values on the working copy to (m, ...) on the file's vertices."""
        return np.concatenate([values, np.full_like(values[:1], cropped)])[self.from_file]


def working_copy(shape: Shape, frame: Literal["file", "centred"], simplify: bool = True) -> WorkingCopy:
    """In the "file" frame a valid mesh of benchmark size is kept as it is, rounded to float32."""
    return _working_copy(shape, frame, simplify)


@per_shape
def _working_copy(shape: Shape, frame: Literal["file", "centred"], simplify: bool) -> WorkingCopy:
    if frame == "file" and _usable_as_it_is(shape) and (len(shape) <= _MOST_AS_IT_IS or not simplify):
        return unchanged(Shape(shape.vertices.astype(np.float32), shape.faces, name=shape.name))
    whole = _of_cloud(shape, simplify) if shape.is_cloud else mended(shape)
    copy = _outside(shape, whole)
    share = surface_area(copy.shape) / surface_area(whole.shape) if shape.is_cloud else 1.0
    if not shape.is_cloud:
        copy = of_usual_size(shape, copy, simplify)
    if shape.cropped is not None:
        copy = replace(copy, from_file=np.where(shape.cropped, -1, copy.from_file))
    if frame == "file":
        return copy
    area = share * cloud_surface(shape, simplify).area if shape.is_cloud else surface_area(copy.shape)
    unit = float(np.sqrt(area / CENTRED_AREA))
    return replace(copy, shape=centred(copy.shape, area), origin=centroid(copy.shape), unit=unit)


def _of_cloud(shape: Shape, simplify: bool) -> WorkingCopy:
    surface, grouped = cloud_surface(shape, simplify), grains(shape)
    tree = KDTree(surface.mesh.vertices)
    spacing = tree.query(tree.data, [min(7, tree.n)])[0][:, 0]

    def nearest_and_near(points: Floats) -> Indices:
        """A speck's points trust one another, so a point must be near the triangles too."""
        gaps, nearest = tree.query(points, workers=-1)
        is_near = gaps < 1.5 * spacing[nearest]
        is_near[is_near] = surface.sample.trusted.holds(points[is_near], slack=grouped.side)
        return 2 * nearest + is_near

    from_file, is_near = np.divmod(grouped.each(nearest_and_near, shape.vertices), 2)
    from_file[surface.kept], is_near[surface.kept] = np.arange(len(surface.kept)), True
    mends = np.where(shape.used & (is_near == 0), np.uint8(Mend.STRAY), np.uint8(Mend.NONE))
    mends[invalid_points(shape)] = Mend.INVALID
    thinned = len(surface.kept) < (shape.used & (mends == Mend.NONE)).sum()
    note = "a point cloud" + " with its own normals" * surface.has_own_normals
    note += f", matched on an even sample of {len(surface.kept):,} of its points" * bool(thinned)
    notes = (note, *_missing_note(shape), *set_aside_notes(mends, "points"))
    copy = WorkingCopy(surface.mesh, from_file, surface.kept, notes, of_cloud=True, mends=mends)
    return _noted_as_smoothed(shape, copy) if surface.sample.was_noisy else copy


def _noted_as_smoothed(shape: Shape, copy: WorkingCopy) -> WorkingCopy:
    mends = np.maximum(shape.used * np.uint8(Mend.SMOOTHED), Mend.NONE if copy.mends is None else copy.mends)
    return replace(copy, notes=(*copy.notes, "smoothed away heavy noise"), mends=mends)


def _missing_note(shape: Shape) -> tuple[str, ...]:
    return () if shape.missing is None else (f"left out {shape.missing.sum():,} rows that have no position",)


def _outside(shape: Shape, copy: WorkingCopy) -> WorkingCopy:
    """`copy` without its hidden surface."""
    if (hidden := hidden_surface(copy.shape, is_sound=not copy.of_cloud)) is None or copy.mends is None:
        return copy
    faces = copy.shape.faces[~touching(copy.shape.faces, hidden.vertices)]
    mesh, kept = sound_part(Shape(copy.shape.vertices, faces, name=copy.shape.name))
    if not copy.of_cloud:  # two layers together bulge neither way
        mesh = _turned(mesh, faces_to_reverse(mesh))
    is_hidden = hidden.vertices[copy.from_file] & copy.kept & shape.used
    nearest = np.full(len(copy.shape), -1)
    nearest[kept] = np.arange(len(kept))
    nearest[nearest < 0] = KDTree(mesh.vertices).query(copy.shape.vertices[nearest < 0], workers=-1)[1]
    return replace(
        copy,
        shape=mesh,
        from_file=nearest[copy.from_file],
        to_file=copy.to_file[kept],
        notes=copy.notes + set_aside_notes(is_hidden * Mend.HIDDEN, "points" if copy.of_cloud else "vertices"),
        mends=np.where(is_hidden, np.uint8(Mend.HIDDEN), copy.mends),
        hidden_normals=hidden.normals[(hidden.vertices.cumsum() - 1)[copy.from_file[is_hidden]]],
    )


def _turned(mesh: Shape, reverse: Mask) -> Shape:
    if not reverse.any():
        return mesh
    return Shape(mesh.vertices, np.where(reverse[:, None], mesh.faces[:, ::-1], mesh.faces), name=mesh.name)


def unchanged(shape: Shape) -> WorkingCopy:
    return WorkingCopy(shape, np.arange(len(shape)), np.arange(len(shape)))


def mended(shape: Shape, orient: bool = True) -> WorkingCopy:
    """With its seams welded, without what is unused, false or stray, and wound outward."""
    if not len(shape.faces):
        raise InputError(f"{shape.name}: has no faces. Point clouds can be matched, but not trained on.")
    if not surface_area(shape) > 0:
        raise InputError(f"{shape.name}: has no area: all of its faces are flat.")
    welded = welds(shape)
    mends = np.where(welded != np.arange(len(shape)), np.uint8(Mend.WELDED), np.uint8(Mend.NONE))
    seams = int(np.count_nonzero(mends))
    mesh = Shape(shape.vertices, welded[shape.faces] if seams else shape.faces, name=shape.name)
    false, invalid = false_faces(mesh)
    if false.any():
        mends[shape.faces[false]] = Mend.CUT
        mesh = Shape(mesh.vertices, mesh.faces[~false], name=shape.name)
    whole, (mesh, kept) = mesh, sound_part(mesh)
    reverse = faces_to_reverse(mesh) if orient else np.zeros(len(mesh.faces), dtype=bool)
    mesh = _turned(mesh, reverse)

    place = np.full(len(shape), -1)
    place[kept] = np.arange(len(kept))
    from_file = place[welded]
    cropped = np.zeros(len(shape), dtype=bool) if shape.cropped is None else shape.cropped
    if len(dropped := np.flatnonzero(from_file < 0)):
        gaps, from_file[dropped] = KDTree(mesh.vertices, balanced_tree=False).query(shape.vertices[dropped])
        mends[dropped[adrift(whole, welded[dropped], gaps, mesh, from_file[dropped]) & ~cropped[dropped]]] = Mend.STRAY
        mends[invalid[welded]] = Mend.INVALID
    to_camera = int(invalid[welded[shape.faces[false]]].any(axis=1).sum())
    counts = {
        "cropped {:,} vertices": int(cropped.sum()) - (0 if shape.missing is None else int(shape.missing.sum())),
        "welded {:,} vertices along seams": seams,
        "cut {:,} faces that run to invalid vertices": to_camera,
        "cut {:,} faces across jumps in depth": int(false.sum()) - to_camera,
        "left out {:,} unused or stray vertices": int((~cropped & (mends < Mend.STRAY))[dropped].sum()),
        "left out {:,} repeated, flat or stray faces": int((~false).sum()) - len(mesh.faces),
        "reversed {:,} faces": int(reverse.sum()),
    }
    notes = [note.format(count) for note, count in counts.items() if count]
    notes += [*_missing_note(shape), *set_aside_notes(mends, "vertices")]
    return WorkingCopy(mesh, from_file, kept, tuple(notes), mends=mends)


def of_usual_size(shape: Shape, copy: WorkingCopy, simplify: bool = True) -> WorkingCopy:
    """`copy` without heavy noise, and resampled if it has too many vertices or too few."""
    if len(copy.shape) < _FEWEST:
        return resampled(shape, copy, _FEWEST)
    if len(copy.shape) > _MOST and simplify:
        return resampled(shape, copy, _SIMPLIFIED)
    calm = denoised(copy.shape)
    return copy if calm is copy.shape else _noted_as_smoothed(shape, replace(copy, shape=calm))


def resampled(shape: Shape, copy: WorkingCopy, vertices: int) -> WorkingCopy:
    """`copy` of `shape`, simplified to about that many vertices, or subdivided to at least that many."""
    mesh, from_file, drawn = copy.shape, copy.from_file, None
    if len(mesh) > max(10 * vertices, SKETCHED):
        mesh = sketch(mesh)
    tree = KDTree(copy.shape.vertices, balanced_tree=False)
    if len(copy.shape) > 3 * SKETCHED:
        nearest = tree.query(mesh.vertices)[1]
        snapped = Shape(copy.shape.vertices[nearest], mesh.faces)
        folded = (area_vectors(snapped) * vertex_normals(mesh)[mesh.faces].sum(axis=1)).sum(axis=1) <= 0
        drawn = copy.to_file[nearest][mesh.faces[~folded]]  # their neighbours cover those, which would show as specks
    if len(mesh) > vertices:
        if (calm := denoised(mesh)) is not mesh:  # first, or the simplifier would keep its spikes
            copy = _noted_as_smoothed(shape, copy)
        mesh = simplified(calm, vertices)
        coarse = KDTree(mesh.vertices)
        from_file = grains(shape).each(lambda points: coarse.query(points, workers=-1)[1], shape.vertices)
    else:
        while len(mesh) < vertices:
            mesh = subdivided(mesh)
    to_file = copy.to_file[tree.query(mesh.vertices)[1]]
    note = f"resampled from {len(copy.shape):,} to {len(mesh):,} vertices"
    return replace(copy, shape=mesh, from_file=from_file, to_file=to_file, notes=(*copy.notes, note), drawn=drawn)


def centred(shape: Shape, area: float | None = None) -> Shape:
    """About its centroid, at a standard area: the same whatever the file's origin and units."""
    scale = np.sqrt(CENTRED_AREA / (area or surface_area(shape)))
    return Shape((shape.vertices - centroid(shape)) * scale, shape.faces, name=shape.name)


def _usable_as_it_is(shape: Shape) -> bool:
    """Seams, false faces and mixed winding would give the paper's operators another surface than the user means."""
    if shape.is_cloud or not shape.used.all() or not surface_area(shape) > 0:
        return False
    split = pieces_of(shape).any() and (welds(shape) != np.arange(len(shape))).any()
    tail, head = half_edges(shape.faces).T
    keys = np.sort((tail << 32) | head)
    return not split and (keys[1:] == keys[:-1]).mean() < 0.02 and not false_faces(shape)[0].any()
