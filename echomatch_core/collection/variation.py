"""How the specimens of a group differ: Procrustes superimposition, and then principal components."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.collection.collection import Collection
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import edges, smoothed
from echomatch_core.shapes.shape import Shape, submesh

_MOST_MODES = 12
_COMMON, _ENOUGH = 0.6, 0.5  # of the specimens, that must have a place; and of those places, that a specimen must have
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Variation:
    """Size is taken out: every specimen is scaled to a root mean square distance of 1 from its centroid."""

    specimens: tuple[int, ...]  # the collection's shapes; those that lack half of the mean are left out
    mean: Shape  # of the places that most of them have
    modes: Floats  # (k, m, 3) what one standard deviation of each adds to the mean's vertices
    shares: Floats  # (k,) of the variance
    scores: Floats  # (s, k) each specimen's distance along each mode, as a root mean square over the vertices
    sizes: Floats  # (s,) the size that was taken out, in each file's units

    @property
    def deviations(self) -> Floats:
        return self.scores.std(axis=0, ddof=1)

    def shape(self, *deviations: float) -> Shape:
        """The mean, moved by so many standard deviations along the first modes."""
        moves = np.tensordot(deviations, self.modes[: len(deviations)], 1)
        return Shape(self.mean.vertices + moves, self.mean.faces, name=self.mean.name)

    def rows(self, names: list[str]) -> list[dict[str, object]]:
        """The scores as a table, given all the collection's names."""
        return [
            {"shape": names[index], "size": float(size)} | {f"PC{k}": score for k, score in enumerate(scores, 1)}
            for index, size, scores in zip(self.specimens, self.sizes, self.scores.tolist(), strict=True)
        ]


def variation(collection: Collection, like: int | None = None) -> Variation:
    """Of the group that the shape `like` is in; by default, of the largest."""
    group = collection.layout.groups[0] if like is None else collection.group_of(like)
    pieces = [collection.layout.pieces[index] for index in group]
    template = pieces[int(collection.overlaps[np.ix_(group, group)].sum(axis=0).argmax())]  # which lacks the least
    found = [piece.located(template.points, template.normals, False) for piece in pieces]
    known = np.array([own.inside(0.5) for own in found])
    faces = template.mesh.faces[(known.mean(axis=0) >= _COMMON)[template.mesh.faces].all(axis=1)]
    kept = np.flatnonzero(known[:, np.unique(faces)].mean(axis=1) >= _ENOUGH) if len(faces) > 50 else np.arange(0)
    if len(kept) < 3:
        raise InputError("Variation needs three or more specimens that are matched, and share most of their surface.")
    mesh, rows = submesh(template.mesh, faces)
    known = known[np.ix_(kept, rows)]
    points = np.array([pieces[at].in_file(found[at].positions(pieces[at].mesh)[rows]) for at in kept])
    mean, laid = _superimposed(points, known, mesh)
    sizes = [
        np.sqrt(p[own].var(axis=0).sum() / q[own].var(axis=0).sum())
        for p, q, own in zip(points, laid, known, strict=True)
    ]

    left, spreads, right = np.linalg.svd((laid - mean).reshape(len(kept), -1), full_matrices=False)
    count = min(_MOST_MODES, len(kept) - 1)
    signs = np.sign(left[np.abs(left).argmax(axis=0), np.arange(len(spreads))])[:count]
    modes = (right[:count] * (signs * spreads[:count])[:, None] / np.sqrt(len(kept) - 1)).reshape(count, -1, 3)
    scores, shares = (
        left[:, :count] * signs * spreads[:count] / np.sqrt(len(rows)),
        spreads**2 / (spreads @ spreads + 1e-300),
    )
    specimens = tuple(group[at] for at in kept)
    return Variation(specimens, Shape(mean, mesh.faces, name="mean"), modes, shares[:count], scores, np.array(sizes))


def _superimposed(points: Floats, known: np.ndarray, start: Shape) -> tuple[Floats, Floats]:
    """The (m, 3) mean, and the (s, m, 3) specimens laid on it. A gap in one fades from its border to the mean."""
    mean, pairs = start.vertices, edges(start.faces)
    for _ in range(_ROUNDS):
        mean = (mean - mean.mean(axis=0)) / np.sqrt(mean.var(axis=0).sum())
        laid = np.array([best_similarity(own[has], mean[has])(own) for own, has in zip(points, known, strict=True)])
        offsets = (laid - mean) * known[..., None]
        for _ in range(0 if known.all() else 3):
            spread = smoothed(offsets.transpose(1, 0, 2).reshape(len(mean), -1), pairs, 3)
            offsets = np.where(known[..., None], offsets, spread.reshape(len(mean), -1, 3).transpose(1, 0, 2))
        laid = mean + offsets
        mean = laid.mean(axis=0)
    return mean, laid
