"""The echo of a hypothesis. Once the source lies on the target, a vertex's features are its place and its normal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.geometry.mesh import edges, lengths, smoothed
from echomatch_core.geometry.neighbourhoods import euclidean_neighbours
from echomatch_core.geometry.searches import columns, k_nearest
from echomatch_core.model.slabs import slabs
from echomatch_core.registration.contact import Contact
from echomatch_core.registration.hypothesis import Fit, Hypothesis
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.samples import Level, blend_weights
from echomatch_core.shapes.shape import pieces_of
from echomatch_core.shapes.surface_points import projected
from echomatch_core.threads import side_by_side

_USUAL_TEMPERATURE = 0.03  # at which a soft map is half an edge wide
_REACHED = 12  # vertices that it then reaches; the chances of all others are negligible
_MOST_REACHED = 192
_FACING = 0.8  # what a unit of difference in the normals counts as, in spacings


@dataclass(frozen=True, eq=False)
class Laid:
    """One subject's vertices where a hypothesis lays them, in the frame of the target's pyramid."""

    subject: Subject
    fit: Fit
    points: Floats  # (w, 3)
    normals: Floats
    surface: Level  # its fine points there
    width: float  # of the soft maps

    @cached_property
    def features(self) -> Floats:
        """(w, 7). A floor is set far aside."""
        features = np.column_stack([self.points, _FACING * self.normals, 30.0 * self.subject.floor])
        return (features * np.sqrt(_USUAL_TEMPERATURE) / self.width).astype(np.float32)

    def most_alike(self, other: "Laid", count: int, device: torch.device) -> tuple[Indices, Floats]:
        """(w, count) of the other's vertices, and their distances."""
        kept = np.flatnonzero(~other.subject.floor)
        own, others, count = self.features[:, :6], other.features[kept, :6], min(count, len(kept))
        if device.type == "cpu":
            found, gaps = k_nearest(columns(own), columns(others), count)
        else:
            found, gaps = nearest_on(device, own, others, count)
        return kept[found], gaps


def nearest_on(device: torch.device, queries: Floats, among: Floats, count: int) -> tuple[Indices, Floats]:
    """As `k_nearest`, for rows."""
    own, others = (torch.tensor(rows, device=device) for rows in (queries, among))
    parts = [
        torch.cdist(own[rows], others, compute_mode="donot_use_mm_for_euclid_dist").topk(count, largest=False)
        for rows in slabs(len(own), len(others), device)
    ]
    gaps, found = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    return found, gaps


@dataclass(frozen=True, eq=False)
class Overlay:
    """A hypothesis on the vertices of the source, and of the target."""

    hypothesis: Hypothesis
    sides: tuple[Laid, Laid]

    @classmethod
    def of(cls, hypothesis: Hypothesis, source: Subject, target: Subject) -> "Overlay":
        own, other = hypothesis.proposals.source, hypothesis.proposals.target
        moved = hypothesis.motion.moved((source.mesh.vertices - own.origin) / own.unit, source.normals)
        fixed = (target.mesh.vertices - other.origin) / other.unit, target.normals
        corners = [points[subject.mesh.faces[:, :2].T] for (points, _), subject in ((moved, source), (fixed, target))]
        width = 0.5 * max(0.05, min(float(np.median(lengths(np.subtract(*ends)))) for ends in corners))
        sides = (
            Laid(source, hypothesis.fits[0], *moved, hypothesis.moved, width),
            Laid(target, hypothesis.fits[1], *fixed, other.fine, width),
        )
        return cls(hypothesis, sides)

    @property
    def device(self) -> torch.device:
        return self.hypothesis.proposals.device

    @cached_property
    def _alike(self) -> tuple[tuple[Indices, Floats], ...]:
        return side_by_side(
            lambda both: both[0].most_alike(both[1], _REACHED, self.device), (self.sides, self.sides[::-1])
        )

    def echo(self, side: int, neighbours: Indices, temperature: float) -> Floats:
        """(w, l) the chance that each vertex comes back to each of its (w, l) neighbours, which are padded with -1."""
        count = min(_MOST_REACHED, int(np.ceil(_REACHED * temperature / _USUAL_TEMPERATURE)))

        def soft_map(index: int) -> tuple[Indices, Floats]:
            own, other = self.sides[index], self.sides[1 - index]
            found, gaps = self._alike[index] if count <= _REACHED else own.most_alike(other, count, self.device)
            chances = np.exp((gaps[:, :1] ** 2 - gaps**2) / (2 * temperature))
            return found, chances / chances.sum(axis=1, keepdims=True)

        return _returns(*soft_map(side), *soft_map(1 - side), neighbours) * ~self.sides[side].subject.floor[:, None]

    def matches(self, side: int) -> tuple[Indices, Floats, Floats]:
        """Each vertex's vertex of the other mesh; and (w, 3) in that mesh's frame, its point there and itself, bent."""
        own, other = self.sides[side], self.sides[1 - side]
        mesh, near = other.subject.mesh, self._alike[side][0][:, :4]
        facing = np.einsum("wki,wi->wk", other.normals[near], own.normals) > 0
        gaps = lengths(other.points[near] - own.points[:, None]) + 2 * _FACING * ~facing
        nearest = near[np.arange(len(near)), gaps.argmin(axis=1)]
        frame = self.hypothesis.proposals.source if side else self.hypothesis.proposals.target
        bent = (
            self.hypothesis.motion.undone(own.points, own.normals) if side else own.points
        ) * frame.unit + frame.origin
        on_mesh = projected(bent, nearest, mesh)
        return nearest, np.where(on_mesh.faces[:, None] >= 0, on_mesh.positions(mesh), mesh.vertices[nearest]), bent

    def cues(self, side: int, echo: Floats) -> Floats:
        """(w, 24) what the head sees of each vertex, with its (w, l) echo."""
        own, other = self.sides[side], self.sides[1 - side]
        mesh, pyramid, fit = own.subject.mesh, own.fit.pyramid, own.fit
        contact = Contact.of(own.points, own.normals, other.surface)
        at_samples = np.column_stack(
            [fit.shared, fit.belief.clip(min=-14) / 5, fit.best / 5, fit.agreed, other.fit.shared[fit.partners]]
        )
        wider = at_samples[:, [1, 3]][pyramid.around].mean(axis=1)
        near, weights = blend_weights(
            pyramid.middle, (mesh.vertices - pyramid.origin) / pyramid.unit, own.subject.normals
        )
        blended = (weights[:, None] @ np.column_stack([at_samples, wider])[near])[:, 0]
        piece = pieces_of(mesh)
        of_piece = (np.bincount(piece, blended[:, 3]) / np.bincount(piece))[piece]
        near_home, home, touching = (
            echo[:, : (echo.shape[1] + 3) // 4].sum(axis=1),
            echo.sum(axis=1),
            contact.weights(0.8),
        )
        gap = lengths(own.points - other.points[self._alike[side][0][:, 0]])
        unseen = lengths(pyramid.middle.points[near[:, 0]] - (mesh.vertices - pyramid.origin) / pyramid.unit)
        own_cues = [
            (home + touching) / 2, home, near_home, np.log(home + 1e-3) / 3, contact.aside.clip(max=4) / 2,
            np.log(np.abs(contact.height) + 0.05) / 2, contact.cosine, np.log(gap + 0.05) / 2, unseen.clip(max=3),
            of_piece,
        ]  # fmt: skip
        around = smoothed(np.column_stack([home, touching]), edges(mesh.faces), 4)
        figures, names = self.hypothesis.figures, ("source", "target")
        whole = [
            figures["rigid"],
            figures["stretch"],
            figures[f"{names[side]} exact"],
            figures[f"{names[1 - side]} openness"],
            own.width,
        ]
        return np.column_stack([*own_cues, blended, around, np.tile(whole, (len(mesh), 1))]).astype(np.float32)

    def usual_echo(self, side: int, neighbours: int, temperature: float) -> Floats:
        return self.echo(side, euclidean_neighbours(self.sides[side].subject.mesh.vertices, neighbours), temperature)


@compiled
def _returns(there: Indices, going: Floats, back: Indices, arriving: Floats, neighbours: Indices) -> Floats:
    """The product of two soft maps, each as its rows' few vertices and their chances, at each row's neighbours."""
    echo, arrived = np.empty(neighbours.shape, dtype=np.float32), np.zeros(len(there) + 1, dtype=np.float32)
    for row in range(len(there)):
        for first, via in enumerate(there[row]):
            for second in range(back.shape[1]):
                arrived[back[via, second]] += going[row, first] * arriving[via, second]
        for rank in range(neighbours.shape[1]):
            echo[row, rank] = arrived[neighbours[row, rank]]  # the padding reads the last, which stays 0
        for via in there[row]:
            for second in range(back.shape[1]):
                arrived[back[via, second]] = 0
    return echo
