"""From the links to the groups, and to each group's shapes in one pose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.collection.cycles import JOINING, trusts
from echomatch_core.collection.joining import HOLDING, Member, joined
from echomatch_core.collection.links import Link, Pair
from echomatch_core.collection.pieces import Piece, with_sites
from echomatch_core.geometry.mesh import groups
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.disk_cache import Arrays
from echomatch_core.shapes.shape import Shape

_SAMPLE = 200  # vertices of each shape, that its overlaps are estimated from
_WHOLLY_HELD = 0.75  # a link that holds at fewer of its vertices passes on less of its trust
_BARELY_SHARED = 0.15  # what is left of the confidence with no overlap
_MISSED = 0.5  # and if the pair's own match has failed
_TABLES = ("references", "pairs", "trusts", "held", "overlaps")


@dataclass(frozen=True, eq=False)
class Layout:
    pieces: tuple[Piece, ...]
    references: Indices  # (n,) for each shape, the one whose pose and frame its group has
    pairs: Indices  # (l, 2) those that have a link
    trusts: Floats  # (l,)
    held: Floats  # (l,) the share of each link that holds in the common pose
    overlaps: Floats  # (n, n) about the share of the row's shape that the column's has too
    bridges: dict[Pair, Link] = field(default_factory=dict)  # the links that come from matching whole groups

    @classmethod
    def of(cls, members: Sequence[Member], links: dict[Pair, Link], progress: Progress) -> "Layout":
        trust, count = trusts(links, [working.shape for _, working in members]), len(members)
        label, firmness = connected(count, trust), np.zeros(count)
        for pair, link in links.items():
            firmness[list(pair)] += trust[pair] * link.overlap
        pieces: dict[int, Piece] = {}
        held, references = dict.fromkeys(links, 0.0), np.arange(count)
        for group in (np.flatnonzero(label == own) for own in np.unique(label)):
            references[group] = reference = int(group[firmness[group].argmax()])
            laid, holding = joined(members, links, trust, reference, group.tolist(), progress)
            pieces |= with_sites(laid) if len(group) > 1 else laid
            held |= holding
        ordered = tuple(pieces[index] for index in range(count))
        pairs, figures = np.array(list(links), dtype=np.int64).reshape(-1, 2), np.array(list(trust.values()))
        overlaps = _overlaps(ordered, references, progress)
        return cls(ordered, references, pairs, figures, np.array(list(held.values())), overlaps)

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """The largest first, and those of one shape too."""
        found = [tuple(np.flatnonzero(self.references == own).tolist()) for own in np.unique(self.references)]
        return sorted(found, key=lambda group: (-len(group), group))

    @property
    def trust_of(self) -> dict[Pair, float]:
        return {(i, j): trust for (i, j), trust in zip(self.pairs.tolist(), self.trusts.tolist(), strict=True)}

    @cached_property
    def kept(self) -> set[Pair]:
        """The links that the others bear out."""
        return {(i, j) for i, j in self.pairs[self.held >= HOLDING].tolist()}

    @cached_property
    def ways(self) -> Floats:
        """(n, n) the chance that all links are right on the surest way from one shape to another; 0 between groups."""
        table, sure = np.eye(len(self.pieces)), self.trusts * np.minimum(1, self.held / _WHOLLY_HELD)
        table[tuple(self.pairs.T)] = table[tuple(self.pairs.T[::-1])] = sure
        for through in range(len(table)):
            table = np.maximum(table, table[:, [through]] * table[through])
        return table

    def confidences(self) -> Floats:
        """(n, n) as `ways`. But bent shapes with no link of their own are laid well only if they share much."""
        doubt = np.minimum(1, _BARELY_SHARED + np.minimum(self.overlaps, self.overlaps.T))
        for (i, j), trust in self.trust_of.items():
            doubt[i, j] = doubt[j, i] = 1 if (i, j) in self.kept and trust >= JOINING else doubt[i, j] * _MISSED
        is_rigid = np.array([piece.is_rigid for piece in self.pieces])
        return self.ways * np.where(np.outer(is_rigid, is_rigid), 1, doubt)

    def arrays(self) -> Arrays:
        parts = {f"piece {index}": piece.arrays() for index, piece in enumerate(self.pieces)}
        parts |= {f"bridge {i} {j}": link.arrays() for (i, j), link in self.bridges.items()}
        nested = {f"{part}/{name}": array for part, arrays in parts.items() for name, array in arrays.items()}
        return nested | {name: getattr(self, name) for name in _TABLES}

    @classmethod
    def from_arrays(cls, arrays: Arrays, shapes: Sequence[Shape]) -> "Layout":
        parts: dict[str, Arrays] = {}
        for key, array in arrays.items():
            part, _, name = key.rpartition("/")
            parts.setdefault(part, {})[name] = array
        pieces = tuple(Piece.from_arrays(parts[f"piece {index}"], shape) for index, shape in enumerate(shapes))
        ends = sorted((int(words[1]), int(words[2])) for part in parts if (words := part.split(" "))[0] == "bridge")
        bridges = {(i, j): Link.from_arrays(parts[f"bridge {i} {j}"]) for i, j in ends}
        return cls(pieces, **parts[""], bridges=bridges)


def connected(count: int, trust: dict[Pair, float]) -> Indices:
    """(count,) a label for each shape, equal within a group."""
    return groups(count, np.array([pair for pair, own in trust.items() if own >= JOINING], dtype=int).reshape(-1, 2))


def _overlaps(pieces: Sequence[Piece], references: Indices, progress: Progress) -> Floats:
    rng = np.random.default_rng(0)
    rows = [rng.choice(np.flatnonzero(~piece.floor), _SAMPLE) for piece in pieces]
    points, normals = (
        np.array([getattr(piece, name)[own] for piece, own in zip(pieces, rows, strict=True)])
        for name in ("points", "normals")
    )
    table = np.zeros((len(pieces), len(pieces)))
    for column, piece in enumerate(tracked(pieces, "Measuring the overlaps", progress)):
        group = references == references[column]
        covered = piece.covers(points[group].reshape(-1, 3), normals[group].reshape(-1, 3))
        table[group, column] = covered.reshape(-1, _SAMPLE).mean(axis=1)
    return table
