"""What the user knows of a match that has gone wrong."""

from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.matching.match import Match
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy

_MIRROR = (-1, 1, 1)


@dataclass(frozen=True)
class Hints:
    pairs: tuple[tuple[int, int], ...] = ()  # true pairs: a vertex of A and one of B, 0-based
    mirror: bool = False  # match A with B's mirror image, which exchanges left and right

    def __bool__(self) -> bool:
        return len(self.pairs) > 0 or self.mirror

    def shapes(self, a: Shape, b: Shape) -> tuple[Shape, Shape]:
        """The two that are matched."""
        for pair in self.pairs:
            for vertex, shape in zip(pair, (a, b), strict=True):
                if not 0 <= vertex < len(shape):
                    raise InputError(f"{shape.name}: a hint names vertex {vertex}, and it has 0 to {len(shape) - 1}.")
        if not self.mirror:
            return a, b
        normals = None if b.normals is None else b.normals * _MIRROR
        return a, replace(b, vertices=b.vertices * _MIRROR, faces=b.faces[:, ::-1], normals=normals)

    def on_copies(self, a: WorkingCopy, b: WorkingCopy) -> tuple[tuple[int, int], ...]:
        """The pairs on the working copies, but for those that are cropped."""
        pairs = ((int(a.from_file[on_a]), int(b.from_file[on_b])) for on_a, on_b in self.pairs)
        return tuple(pair for pair in pairs if min(pair) >= 0)

    def restored(self, match: Match, given: tuple[Shape, Shape]) -> Match:
        """A match of `shapes` as one of the shapes that were given, with each true pair exactly as it was."""
        if not self:
            return match
        a, b = (replace(own, nearest=own.nearest.copy(), overlap=own.overlap.copy()) for own in (match.a, match.b))
        for pair in self.pairs:
            if not any(shape.cropped is not None and shape.cropped[at] for shape, at in zip(given, pair, strict=True)):
                for own, (source, target) in ((a, pair), (b, pair[::-1])):
                    if own.has_map:
                        own.nearest[source], own.overlap[source] = target, 1
        finding = match.finding
        if self.mirror:
            a = a.moved(lambda places: places * _MIRROR)
            if finding and finding.transform is not None:
                finding = replace(finding, transform=np.diag([*_MIRROR, 1]) @ finding.transform)
        noted = {"hints": {"pairs": [[int(on_a), int(on_b)] for on_a, on_b in self.pairs], "mirror": self.mirror}}
        return replace(match, a=a, b=b, finding=finding, provenance=match.provenance | noted)
