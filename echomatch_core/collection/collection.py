"""Many shapes, with maps between them that agree."""

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats
from echomatch_core.collection.cycles import JOINING
from echomatch_core.collection.fusion import FusedShape, fused
from echomatch_core.collection.joining import joined
from echomatch_core.collection.layout import Layout
from echomatch_core.collection.links import Fix, Link, Pair
from echomatch_core.collection.pieces import Piece
from echomatch_core.collection.store import (
    TABLES,
    Manifest,
    Store,
    check_folder,
    is_within,
    read_manifest,
    shape_file,
    stored_shape,
    write_manifest,
)
from echomatch_core.errors import InputError, a_few
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.geometry.mesh import lengths
from echomatch_core.io.tables import csv_text
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.maps.lifting import lifted
from echomatch_core.maps.quality import TRUSTED
from echomatch_core.matching.checkpoints import distinct_names
from echomatch_core.matching.match import Match
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape

Route = Literal["direct", "fixed", "dropped", "through others", "apart"]
_GUESS = 0.4  # of the overlap between groups, so that only a lowered threshold shows the best guess
_AGREED = 0.05  # in the centred frame, about three edges


@dataclass(frozen=True)
class Origin:
    """What a collection was made from, as its folder records it."""

    method: dict[str, Any]
    arrivals: tuple[int, ...]
    keys: dict[Pair, str]  # of the direct links
    layout: str
    fixes: dict[Pair, Fix]
    faults: tuple[str, ...] = ()  # of the pairs that the method failed on


@dataclass(frozen=True, eq=False)
class Collection:
    """`collection[i, j]` is the match from shape i to shape j."""

    layout: Layout
    links: dict[Pair, Link] = field(repr=False)  # the direct matches, each with i < j
    origin: Origin = field(repr=False)

    def __len__(self) -> int:
        return len(self.layout.pieces)

    def __repr__(self) -> str:
        return f"<Collection of {len(self)} shapes in {len(self.layout.groups)} groups>"

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(piece.shape for piece in self.layout.pieces)

    @cached_property
    def names(self) -> list[str]:
        """Short ones, no two alike."""
        return distinct_names([Path(shape.name) for shape in self.shapes])

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """The shapes that matches connect, the largest group first. Those that belong with none are in none."""
        return [group for group in self.layout.groups if len(group) > 1]

    @property
    def alone(self) -> list[int]:
        """The shapes that belong with none."""
        return [group[0] for group in self.layout.groups if len(group) == 1]

    @property
    def dropped(self) -> list[Pair]:
        """The pairs whose direct match was confident, and is contradicted by the others."""
        return [pair for pair in self.links if self.route(*pair) == "dropped"]

    @property
    def overlaps(self) -> Floats:
        """(n, n) about the share of the row's shape that the column's has too."""
        return self.layout.overlaps

    @cached_property
    def confidences(self) -> Floats:
        """(n, n) of each pair's match."""
        return self.layout.confidences()

    @property
    def warnings(self) -> list[str]:
        """A sentence for each shape that belongs with none, for groups that stay apart, and for each fault."""
        said = [f"{self.names[index]} belongs with none of the others." for index in self.alone]
        if len(self.groups) > 1:
            listed = "; ".join(a_few([self.names[index] for index in group]) for group in self.groups)
            said.append(
                f"No match connects these groups: {listed}. Add a scan between them, or fix one of their pairs."
            )
        return [*said, *self.origin.faults]

    def index(self, given: int) -> int:
        if not -len(self) <= operator.index(given) < len(self):
            raise IndexError(f"The collection has shapes 0 to {len(self) - 1}, and no shape {given}.")
        return int(given) % len(self)

    def group_of(self, index: int) -> tuple[int, ...]:
        return next(group for group in self.layout.groups if self.index(index) in group)

    def route(self, i: int, j: int) -> Route:
        """How the pair's match came about."""
        pair = min(i, j), max(i, j)
        link, is_together = self.links.get(pair), self.layout.references[i] == self.layout.references[j]
        if link and is_together and pair in self.layout.kept and pair not in self.layout.bridges:
            return "fixed" if link.is_fixed else "direct"
        if link and link.confidence >= JOINING and link.is_usable:
            return "dropped"
        return "through others" if is_together else "apart"

    def __getitem__(self, pair: Pair) -> Match:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError("A match is of two shapes: write collection[i, j]. The shapes are in collection.shapes.")
        i, j = map(self.index, pair)
        if i > j:
            return self[j, i].swapped()
        a, b, route = self.layout.pieces[i], self.layout.pieces[j], self.route(i, j)
        if self.layout.references[i] == self.layout.references[j]:
            there, back, finding = a.onto(b), b.onto(a), self._finding(i, j)
        else:
            there, back, finding = *self._guess(i, j), None
        if route in ("direct", "fixed"):
            there, back = _with_direct(there, self.links[i, j].there, b), _with_direct(back, self.links[i, j].back, a)
        described = [{"name": own.shape.name, "digest": own.shape.digest, "up": None} for own in (a, b)]
        provenance = (
            self.origin.method
            | {"refined": False}
            | {"shapes": described, "collection": {"shapes": len(self), "route": route}}
        )
        match = Match(_on_files(there, a, b), _on_files(back, b, a), provenance=provenance, finding=finding)
        match = match.judged(a.shape, b.shape)
        if finding:
            return match
        apart = f"No match connects {self.names[i]} with {self.names[j]}. If they do overlap, fix a few of their pairs."
        return replace(match, confidence=0.0, warning=apart)

    def _guess(self, i: int, j: int) -> tuple[Correspondence, Correspondence]:
        if link := self.layout.bridges.get((i, j)) or self.links.get((i, j)):
            there, back = (replace(own, overlap=own.overlap * _GUESS, echo=None) for own in (link.there, link.back))
        else:
            counts = (len(self.layout.pieces[index].points) for index in (i, j))
            there, back = (Correspondence.of_map(np.full(count, -1), np.zeros(count)) for count in counts)
        return there, back

    def _finding(self, i: int, j: int) -> Finding:
        a, b, confidence = self.layout.pieces[i], self.layout.pieces[j], float(self.confidences[i, j])
        move, undo = best_similarity(a.rest, a.points), best_similarity(b.points, b.rest)
        corners = undo(move(np.eye(4, 3)))
        matrix = np.vstack([np.column_stack([*(corners[:3] - corners[3]), corners[3]]), (0, 0, 0, 1)])
        scale, is_rigid = a.scale / b.scale, a.is_rigid and b.is_rigid
        doubt = "The matches that connect these two are doubtful. Fix a few of their pairs."
        if self.layout.ways[i, j] >= TRUSTED:
            doubt = "These two are reached only through others, which may have bent them amiss. Fix a few pairs."
        warning = None if confidence >= TRUSTED else doubt
        return Finding("rigid" if is_rigid else "bent", scale, matrix if is_rigid else None, confidence, warning)

    def fused(self, pose: int | None = None, progress: Progress = silent) -> FusedShape:
        """A group's pieces, bent into one shape's pose and frame, and merged. Its `seen` counts the scans at a vertex.

        Args:
            pose: that shape. None is the one in the largest group that is matched most firmly.
        """
        chosen = self.pose_of(pose)
        group, own = self.group_of(chosen), self.layout.pieces[chosen]
        pieces = [self.layout.pieces[index] for index in group]
        if not own.is_rigid:
            links, trusts = self.links | self.layout.bridges, self.layout.trust_of
            given = [(piece.shape, piece.working) for piece in self.layout.pieces]
            laid = joined(given, links, trusts, chosen, group, progress)[0]
            pieces = [laid[index] for index in group]
        elif chosen != self.layout.references[chosen]:
            pieces = [piece.moved(best_similarity(own.points, own.rest)) for piece in pieces]
        progress("Fusing the pieces", 0, 0)
        surface = fused(pieces, f"fused, as {self.names[chosen]}")
        if chosen == self.layout.references[chosen]:
            return surface
        under = KDTree(np.concatenate([piece.points for piece in pieces])).query(surface.vertices)[1]
        return replace(surface, common=np.concatenate([self.layout.pieces[index].points for index in group])[under])

    def pose_of(self, pose: int | None) -> int:
        """The shape that `fused` takes its pose from."""
        if pose is None and not self.groups:
            raise InputError("No two of the shapes were found to overlap, so there is nothing to fuse.")
        return int(self.layout.references[self.groups[0][0]]) if pose is None else self.index(pose)

    def tables(self) -> dict[str, str]:
        """By file name, as CSV: each shape's group, and each pair that was matched or that overlaps."""
        number = {index: at for at, group in enumerate(self.groups, 1) for index in group}
        shapes = [
            {"shape": self.names[i], "file": s.name, "group": number.get(i, "")} for i, s in enumerate(self.shapes)
        ]
        pairs = sorted({*self.links, *map(tuple, np.argwhere(np.triu(self.overlaps, 1) > 0).tolist())})
        matches = [
            {"a": self.names[i], "b": self.names[j]}
            | {"overlap_a": float(self.overlaps[i, j]), "overlap_b": float(self.overlaps[j, i])}
            | {"confidence": float(self.confidences[i, j]), "route": self.route(i, j)}
            | {"direct_confidence": self.links[i, j].confidence if (i, j) in self.links else ""}
            for i, j in pairs
        ]
        return dict(zip(TABLES, (csv_text(shapes), csv_text(matches, digits=3)), strict=True))

    def save(self, folder: str | Path) -> None:
        """As a folder that `load` and the window open. It names the shapes' files, and holds those that have none."""
        check_folder(folder := Path(folder))
        store, origin = Store(folder), self.origin
        for pair, key in origin.keys.items():
            store.get(key, self.links[pair].arrays)
        store.get(origin.layout, self.layout.arrays)
        shapes = tuple(stored_shape(*own, folder) for own in zip(self.shapes, origin.arrivals, strict=True))
        links = tuple((i, j, key) for (i, j), key in origin.keys.items())
        fixes = tuple((i, j, fix) for (i, j), fix in origin.fixes.items())
        stored = Manifest(
            method=origin.method, shapes=shapes, links=links, layout=origin.layout, fixes=fixes, faults=origin.faults
        )
        write_manifest(folder, stored, self.tables())

    @classmethod
    def load(cls, folder: str | Path) -> "Collection":
        """Needs the shapes' files, as they were, and no checkpoint."""
        manifest, store, shapes = read_manifest(folder := Path(folder)), Store(folder), []
        for stored in manifest.shapes:
            shape = load_shape(file := shape_file(stored, folder))
            if is_within(stored):
                shape = replace(shape, name=stored.name)
            elif shape.digest != stored.digest:
                raise InputError(f"{file}: has changed since {folder} was matched. Match the collection again.")
            shapes.append(shape)
        links = {(i, j): Link.from_arrays(store.read(key)) for i, j, key in manifest.links}
        keys, arrivals = {(i, j): key for i, j, key in manifest.links}, tuple(own.arrival for own in manifest.shapes)
        fixes = {(i, j): fix for i, j, fix in manifest.fixes}
        origin = Origin(manifest.method, arrivals, keys, manifest.layout, fixes, manifest.faults)
        return cls(Layout.from_arrays(store.read(manifest.layout), shapes), links, origin)


def _with_direct(own: Correspondence, direct: Correspondence, target: Piece) -> Correspondence:
    """With its echo; its say on the overlap where the two agree; and its guesses where nothing lays them together."""
    taken, mesh = ~own.inside(0.5) & (direct.nearest >= 0), target.working.shape
    ours, theirs = own.positions(mesh), direct.positions(mesh)
    overlap = np.where(lengths(ours - theirs) < _AGREED, (own.overlap + direct.overlap) / 2, own.overlap)
    points = np.where(taken[:, None], theirs, ours)
    return Correspondence(np.where(taken, direct.nearest, own.nearest), overlap, direct.echo, points)


def _on_files(own: Correspondence, source: Piece, target: Piece) -> Correspondence:
    if not own.has_map:
        return Correspondence.of_map(np.full(len(source.shape), -1), np.zeros(len(source.shape)))
    return lifted(own, (source.shape, target.shape), (source.working, target.working), True)
