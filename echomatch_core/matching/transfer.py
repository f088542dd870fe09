"""Putting a map to work: what lies on one shape, carried to the other. Outside the overlap nothing arrives."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import edges, lengths
from echomatch_core.maps.lifting import carried, to_file_frame
from echomatch_core.matching.match import Match
from echomatch_core.registration.arap import Arap
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy

_SEAM = 8  # a triangle whose texture is stretched so many times as much as most lies across a seam


@dataclass(frozen=True, eq=False)
class Transfer:
    """From A to B, of a match of the two. For the other way, give `match.swapped()` and the shapes exchanged."""

    match: Match
    a: Shape
    b: Shape

    def __post_init__(self) -> None:
        if (len(self.match.a.nearest), len(self.match.b.nearest)) != (len(self.a), len(self.b)):
            raise InputError(f"The match is not of {self.a.name} and {self.b.name}, in that order.")

    @property
    def inside(self) -> Mask:
        """(n,) the vertices of B that receive anything."""
        if not self.match.b.has_map:
            raise InputError(f"Carrying to {self.b.name} needs the map from it, and this match has only the other.")
        return self.match.b_to_a >= 0

    def labels(self, on_a: np.ndarray, outside: object = -1) -> np.ndarray:
        """(n, ...) each vertex of B takes its match's, unblended."""
        self._check(on_a)
        taken = np.asarray(on_a)[self.match.b_to_a]
        return np.where(self.inside.reshape(-1, *[1] * (taken.ndim - 1)), taken, np.asarray(outside))

    def values(self, on_a: Floats) -> Floats:
        """(n, ...) such as colours, blended where a match lies between vertices; NaN outside the overlap."""
        if self.a.is_cloud:
            return self.labels(np.asarray(on_a, dtype=np.float64), np.nan)
        self._check(on_a)
        blended = self.match.b.on_surface(self.a, self.match.threshold).blend(np.asarray(on_a), self.a)
        blended[~self.inside] = np.nan
        return blended

    def landmarks(self, on_a: Indices) -> Indices:
        """The vertices of B for these of A; -1 for one outside the overlap."""
        return self.match.a_to_b[on_a]

    def confidences(self, on_a: Indices) -> Floats:
        """From 0 to 1 for these vertices of A: each one's probability of overlap, times the match's confidence."""
        return np.nan_to_num(self.match.overlap_a[on_a]) * np.nan_to_num(self.match.confidence, nan=1)

    def texture(self, on_a: Floats) -> Floats:
        """From (f, 3, 2) coordinates at the corners of A's triangles to (g, 3, 2) on B's; NaN outside the overlap."""
        if self.a.is_cloud or self.b.is_cloud or len(on_a) != len(self.a.faces):
            raise InputError(
                "Texture coordinates lie on triangles: both shapes need faces, and the first all of its own."
            )
        points = self.match.b.on_surface(self.a, self.match.threshold)
        places = np.where(self.inside[:, None], np.einsum("pk,pkc->pc", points.weights, on_a[points.faces]), np.nan)
        corners = places[self.b.faces]
        corners[np.isnan(corners).any(axis=(1, 2))] = np.nan
        if (known := ~np.isnan(corners[:, 0, 0])).any():  # a triangle across a seam would show half of the picture
            on_picture, on_surface = (
                lengths(x - np.roll(x, 1, 1)).max(1) for x in (corners, self.b.vertices[self.b.faces])
            )
            stretch = on_picture / on_surface.clip(min=1e-300)
            torn = stretch > _SEAM * np.median(stretch[known])
            corners[torn] = corners[torn, :1]
        return corners

    def registered(self, copies: tuple[WorkingCopy, WorkingCopy] | None = None) -> Floats:
        """(m, 3) A's vertices, bent onto B in B's frame. What has no partner follows as rigidly as it can.

        They are the method's own, if it has bent A; or else A is bent to fit the map.
        """
        if (bent := self.match.a.bent) is not None:
            if self.a.cropped is None:
                return bent
            kept = ~self.a.cropped
            move = best_similarity(self.a.vertices[kept], bent[kept], self.match.is_mirrored)
            return np.where(kept[:, None], bent, move(self.a.vertices))
        own, other = copies or (working_copy(self.a, "centred"), working_copy(self.b, "centred"))
        inside = self.match.a.restricted(own, other).masked(self.match.threshold) >= 0
        inside &= own.of_the_file  # the others have no goals of their own
        if inside.sum() < 4:
            raise InputError(f"Next to nothing of {self.a.name} overlaps {self.b.name}, so it cannot be laid on it.")
        goals = self.match.a.positions(self.b)[own.to_file]
        rest = to_file_frame(own.shape.vertices, self.a, own)
        move = best_similarity(rest[inside], goals[inside], self.match.is_mirrored)
        start, origin = move(rest), goals[inside].mean(axis=0)
        arap, points = Arap(start - origin, edges(own.shape.faces)), start - origin
        for pull in (0.02, 0.2, 2.0):
            gaps = lengths(points + origin - goals)
            trust = 1 / (1 + (gaps / (3 * np.median(gaps[inside]) + 1e-300)) ** 2) ** 2
            points = arap.fitted(points, goals - origin, pull * trust * inside, rounds=5)
        shifts = points + origin - start
        return move(self.a.vertices) + np.stack([carried(shift, self.a, own) for shift in shifts.T], axis=1)

    def _check(self, on_a: np.ndarray) -> None:
        if len(on_a) != len(self.a):
            raise InputError(f"{len(on_a):,} values were given, and {self.a.name} has {len(self.a):,} vertices.")
