"""Surface that is no part of a shape's outside: what lies within it, and the back layer of a fused scan."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import (
    area_vectors,
    edges,
    groups,
    lengths,
    smoothed,
    surface_area,
    touching,
    unit,
    vertex_areas,
    vertex_normals,
)
from echomatch_core.geometry.rays import Rays, tilted
from echomatch_core.geometry.sorting import stable_order
from echomatch_core.geometry.votes import voted_negative
from echomatch_core.shapes.remeshing import SKETCHED, patches, sketch
from echomatch_core.shapes.shape import Shape, pieces_of, submesh

_PROBES, _PATCHES, _RAYS = 600, 10_000, 16
_OWN_SAY = 1e-4  # of a patch on which layer it is of, where a neighbour has 1
_UNSEEN = 0.04  # of the sky: a piece that sees less lies within another
_LARGE_CAVITY = 0.22  # of the area: a smaller one that opens to the outside, as a mouth or a braincase does, stays
_LAYERED, _SLAB = 0.5, 0.25  # of the area: that has another layer at one depth, and that is plainly no thin limb
# Over the root of the area: layers that count as one, the thickest back layer, and the narrowest cavity.
_SAME_LAYER, _THICKEST, _NARROWEST = 0.001, 0.05, 0.03
_SLACK = 2.0  # by which each test is eased on the sketch of a large mesh


@dataclass(frozen=True, eq=False)
class Hidden:
    vertices: Mask  # (m,)
    normals: Floats  # (h, 3) of those, toward the hollow that they enclose


def hidden_surface(mesh: Shape, is_sound: bool = True) -> Hidden | None:
    """Of a mesh that is wound outward. Unless it `is_sound`, as a cloud's is not, only whole pieces are tried."""
    is_layered = is_sound and len(mesh.faces) > _PROBES
    if not (is_layered or pieces_of(mesh).any()) or (is_sound and len(mesh) > 2 * SKETCHED and not _may_hide(mesh)):
        return None
    hidden = _inner_pieces(sight := _Sight(mesh), pieces_of(mesh))
    sides = np.where(hidden, -1.0, 1.0)
    if is_layered:
        kept: Indices = np.arange(len(mesh))
        if hidden.any() or not mesh.used.all():
            del sight  # before the next is built
            outer, kept = submesh(mesh, mesh.faces[~hidden[mesh.faces[:, 0]]])
            sight = _Sight(outer)
        hidden[kept] = back if (back := _back_layer(sight)).any() else _cavities(sight)
    if not hidden.any() or touching(mesh.faces, hidden).all():
        return None
    return Hidden(hidden, (vertex_normals(mesh) * sides[:, None])[hidden])


def _may_hide(mesh: Shape) -> bool:
    """Whether its sketch comes near to having hidden surface. Rays against a million faces take seconds to set up."""
    sight, piece = _Sight(sketch(mesh)), pieces_of(sketch(mesh))
    return bool(
        piece.max() < pieces_of(mesh).max()
        or _inner_pieces(sight, piece, _SLACK).any()
        or _thickness(sight, _SLACK) is not None
        or sight.are_walls(sight.probes).mean() > _LARGE_CAVITY / _SLACK
    )


class _Sight:
    """What is seen from a mesh's faces. It has unit area here."""

    def __init__(self, mesh: Shape) -> None:
        vectors = area_vectors(mesh)
        self._areas = lengths(vectors)
        self.mesh = Shape((mesh.vertices - mesh.vertices.mean(axis=0)) / np.sqrt(self._areas.sum()), mesh.faces)
        self.normals, self._rays = unit(vectors), Rays(self.mesh)
        self.probes = self.spread(np.arange(len(mesh.faces)))

    def spread(self, order: Indices) -> Indices:
        """Faces at even steps of area, through all of them in that order."""
        areas = self._areas[order]
        return order[np.searchsorted(areas.cumsum(), (np.arange(_PROBES) + 0.5) * areas.sum() / _PROBES)]

    def _hits(
        self, faces: Indices, side: int | Indices, start: float, sines: Floats, turns: Floats
    ) -> tuple[Indices, Floats]:
        normals = np.reshape(side, (-1, 1)) * self.normals[faces]
        origins = self.mesh.vertices[self.mesh.faces[faces]].mean(axis=1) + start * normals
        return self._rays.first_hits(origins[:, None], tilted(normals, sines, turns))

    def seen(self, faces: Indices, side: int | Indices = 1) -> Indices:
        """(f, rays) the faces that each sees from its front, or for -1 from its back; -1 is the sky."""
        rank = np.arange(_RAYS)
        return self._hits(faces, side, _SAME_LAYER, np.sqrt((rank + 0.5) / _RAYS), 2.4 * rank)[0]

    def sky(self, faces: Indices, side: int | Indices = 1) -> Floats:
        """The share of the light from outside that reaches each."""
        return (self.seen(faces, side) < 0).mean(axis=1)

    def opposite(self, faces: Indices, side: int) -> tuple[Indices, Floats, Floats]:
        """The face straight ahead of each or behind it, the cosine of their normals, and how far that is."""
        met, gaps = self._hits(faces, side, 1e-5, np.zeros(1), np.zeros(1))
        return met[:, 0], (self.normals[faces] * self.normals[met[:, 0]]).sum(axis=1) * (met[:, 0] >= 0), gaps[:, 0]

    def walls(self, faces: Indices, side: int) -> tuple[Indices, Floats]:
        """The face on the other side of a thin part, or -1; and how far that is."""
        met, cosines, gaps = self.opposite(faces, side)
        return np.where((cosines < -0.7) & (gaps < _THICKEST), met, -1), gaps

    def are_slabs(self, faces: Indices, side: int, gaps: Floats) -> Mask:
        """Of thin parts that are so thick. In a slab a slanting ray is the longer one, and in a limb the shorter."""
        return self._hits(faces, side, 1e-5, np.full(4, 0.8), np.arange(1, 5) * np.pi / 2)[1].min(axis=1) > 1.15 * gaps

    def are_walls(self, faces: Indices) -> Mask:
        """Of a hollow that no light reaches. Parts that touch enclose none."""
        _, cosines, gaps = self.opposite(faces, 1)
        is_wall = (cosines < 0) & (gaps > _NARROWEST)
        is_wall[is_wall.copy()] = self.sky(faces[is_wall]) == 0
        return is_wall

    def in_patches(self, preferred: Indices | None = None) -> tuple[Indices, Indices, Indices]:
        """(m,) each vertex's patch, (p,) a face of each patch, and (e, 2) the patches that adjoin."""
        mesh = self.mesh
        patch = np.arange(len(mesh)) if len(mesh) <= 2 * _PATCHES else patches(mesh, surface_area(mesh) / _PATCHES)
        faces = np.empty(patch.max() + 1, dtype=np.int64)
        faces[patch[mesh.faces]] = np.arange(len(mesh.faces))[:, None]
        if preferred is not None:
            faces[patch[mesh.faces[preferred]]] = preferred[:, None]
        return patch, faces, edges(patch[mesh.faces])


def _inner_pieces(sight: _Sight, piece: Indices, slack: float = 1.0) -> Mask:
    """(m,) separate pieces whose outside faces only other surface."""
    if not piece.max():
        return piece > 0
    of_face = piece[sight.mesh.faces[:, 0]]
    seen, owner = sight.seen(faces := sight.spread(stable_order(of_face))), of_face[faces]
    shares = (seen < 0).mean(axis=1), (of_face[seen] != owner[:, None]).mean(axis=1), None
    sky, others, probes = (np.bincount(owner, own, piece.max() + 1) for own in shares)
    inner = (probes >= 2 / slack) & (sky < slack**2 * _UNSEEN * probes) & (others > 0.2 / slack * probes)
    return inner[piece] & ~inner.all()


def _thickness(sight: _Sight, slack: float = 1.0) -> float | None:
    """Of a shape that is mostly a thin wall of one thickness. Bone and wings vary more."""
    twins, gaps = map(np.stack, zip(*(sight.walls(sight.probes, side) for side in (-1, 1)), strict=True))
    is_slab = twins >= 0
    if slack * is_slab.any(axis=0).mean() <= _LAYERED:
        return None
    for thin, own, side in zip(is_slab, gaps, (-1, 1), strict=True):
        thin[thin.copy()] = sight.are_slabs(sight.probes[thin], side, own[thin])
    if not is_slab.any():
        return None
    thickness = float(np.median(gaps[is_slab]))
    is_even = (twins >= 0) & (np.abs(gaps - thickness) < 0.2 * slack * thickness)
    layered, slab = is_even.any(axis=0).mean(), (is_even & is_slab).any(axis=0).mean()
    return thickness if slack * layered > _LAYERED and slack * slab > _SLAB else None


def _twins(sight: _Sight, faces: Indices, thickness: float) -> list[Indices]:
    """The faces of the other layer behind these, and those ahead of them; -1 where there is none."""
    walls = (sight.walls(faces, side) for side in (-1, 1))
    return [np.where(np.abs(gaps - thickness) < 0.6 * thickness, met, -1) for met, gaps in walls]


def _back_layer(sight: _Sight) -> Mask:
    """(m,) the hollow side of a thin wall. Neighbours are of one side, and twins of two."""
    none = np.zeros(len(sight.mesh), dtype=bool)
    if (thickness := _thickness(sight)) is None:
        return none
    tried = np.arange(0, len(sight.mesh.faces), len(sight.mesh.faces) // (4 * _PATCHES) + 1)
    patch, faces, pairs = sight.in_patches(tried[np.maximum(*_twins(sight, tried, thickness)) >= 0])  # not of the rim
    piece, areas = groups(len(faces), pairs), np.bincount(patch, vertex_areas(sight.mesh))
    behind, ahead = _twins(sight, faces, thickness)
    outward = np.where(np.bincount(piece, 1.0 * (behind >= 0) - (ahead >= 0)) < 0, -1, 1)[piece]  # a wall hardly bulges
    twins, normals = np.where(outward > 0, behind, ahead), sight.normals[faces] * outward[:, None]
    across = np.stack([np.arange(len(faces)), patch[sight.mesh.faces[twins, 0]]], axis=1)[twins >= 0]
    across, sky = across[across[:, 0] != across[:, 1]], sight.sky(faces, outward)
    alike = np.einsum("ei,ei->e", *normals[pairs.T]).clip(min=0)
    links, votes = np.concatenate([pairs, across]), np.concatenate([alike**4 + 0.01, np.full(len(across), -0.5)])
    leanings = 0.1 * sky
    leanings[across[:, 0]] = np.subtract(*sky[across.T])
    back = voted_negative(leanings, links, votes, _OWN_SAY)
    for _ in range(2):  # the front of a single view faces its camera, also where it is hollow
        front = (areas * np.where(back, -1, 1)) @ normals
        back = voted_negative(
            leanings + max(0, 3 * float(lengths(front)) - 0.6) * normals @ front, links, votes, _OWN_SAY
        )
    if not 0.25 < areas[back].sum() < 0.6:
        return none
    dark, light = (np.average(sky[own], weights=areas[own]) for own in (back, ~back))
    return back[patch] & (dark < 0.95 * light)  # neither side of a flat plate is its back


def _cavities(sight: _Sight) -> Mask:
    """(m,) the walls of large hollows that have only a small opening."""
    if sight.are_walls(sight.probes).mean() < _LARGE_CAVITY:
        return np.zeros(len(sight.mesh), dtype=bool)
    patch, faces, pairs = sight.in_patches()
    dark = smoothed((sight.sky(faces) == 0).astype(float), pairs, 3) > 0.5
    hollow, areas = groups(len(dark), pairs[dark[pairs].all(axis=1)]), np.bincount(patch, vertex_areas(sight.mesh))
    return (dark & (np.bincount(hollow, areas * sight.are_walls(faces)) > _LARGE_CAVITY / 3)[hollow])[patch]
