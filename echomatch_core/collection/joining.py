"""Bending a group of shapes into the pose of one of them, until all their links hold at once.

Lengths are in the spacing of the reference's sample, which is about two edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.collection.cycles import JOINING, SURE, own_logit, rigid_members
from echomatch_core.collection.links import Link, Pair, both_ways
from echomatch_core.collection.pieces import Piece
from echomatch_core.geometry.axes import best_rotation
from echomatch_core.geometry.mesh import area_vectors, edges, lengths, spans, unit
from echomatch_core.geometry.searches import columns, farthest_first
from echomatch_core.progress import Progress, tracked
from echomatch_core.registration.arap import Arap
from echomatch_core.registration.bending import Goals, bent_toward
from echomatch_core.registration.contact import Contact
from echomatch_core.registration.rigid import Similarity, aligned
from echomatch_core.registration.subject import Subject
from echomatch_core.shapes.samples import FINE, Level, Pyramid, Samples
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.surface_points import at_vertices
from echomatch_core.shapes.working import WorkingCopy

Member = tuple[Shape, WorkingCopy]
_POINTS = 800  # that each shape is bent by
_AGREED = 2.5  # a link holds at a vertex that lies this near to its match
HOLDING = 0.5  # the share of its vertices at which a link that is kept must hold
_WELL_HELD = 0.7  # and that at which a doubted one counts
_DOUBTED, _FIXED, _TRUE_PAIR = 0.3, 10.0, 30.0  # weights: a doubted link that holds, a fixed one, and a true pair
_PARTNERS = 7  # whose surfaces a shape is drawn to
_STILL_RIGID = 1.2  # a rigid shape lies so near to nine tenths of its sure matches
# For each sweep: how far off a link's goal counts half, the stiffness, and the same reach for surfaces, if they count.
_SWEEPS = ((8, 1, 0), (5, 1, 0), (3, 0.7, 0), (2, 0.5, 1.0), (1.5, 0.4, 0.6), (1.2, 0.3, 0.4), (1, 0.3, 0.3))


@dataclass(frozen=True, eq=False)
class _Tie:
    """One direction of a link: each vertex's match, as a blend of three of the other shape's."""

    corners: Indices  # (w, 3)
    shares: Floats  # (w, 3)
    weights: Floats  # (w,) 0 outside the overlap

    @classmethod
    def of(cls, link: Link, target: Shape) -> "_Tie":
        places = link.there.on_surface(target, 0.5)
        return cls(target.faces[places.faces], places.weights, link.there.overlap * (places.faces >= 0))

    def ends(self, values: Floats, rows: Indices | slice = slice(None)) -> Floats:
        return np.einsum("pk,pkc->pc", self.shares[rows], values[self.corners[rows]])


class _Moving:
    """A shape while it is being bent."""

    def __init__(self, shape: Shape, working: WorkingCopy) -> None:
        self.shape, self.working = shape, working
        self.is_rigid, self.size = False, 1.0  # its own spacing, in the reference's
        self._sample(Subject.of(shape, self.working))

    def _sample(self, subject: Subject) -> None:
        used, self.subject = np.flatnonzero(subject.mesh.used), subject
        chosen, gaps = farthest_first(columns(subject.mesh.vertices[used], subject.normals[used]), len(used), 0.0)
        rows = used[chosen]
        samples = Samples(subject.mesh.vertices[rows], subject.normals[rows], gaps, at_vertices(rows, subject.mesh))
        self.pyramid = pyramid = Pyramid.of(samples, float(gaps[min(_POINTS, len(rows) // 2)]))
        self.rows, self._fine = rows[: len(pyramid.middle)], rows[: len(pyramid.fine)]
        self.rest = (subject.mesh.vertices - pyramid.origin) / pyramid.unit
        self.put(self.rest, subject.normals)

    def put(self, points: Floats, normals: Floats) -> None:
        self.points, self.normals = points, normals
        self.surface = Level(points[self._fine], normals[self._fine], FINE * self.size)

    def start(self, ends: Floats, normals: Floats, weights: Floats) -> None:
        """Bend it toward each vertex's (w, 3) match. One view does not always tell its outside, but the map does."""
        faces = self.subject.mesh.faces
        facing = np.einsum("fi,fi->f", unit(area_vectors(Shape(ends, faces))), normals[faces[:, 0]])
        if weights[faces].min(axis=1) @ facing < 0:
            self._sample(self.subject.inside_out())
        self.size = _stretch(self.rest, ends, edges(faces), weights)
        self.bend = bent_toward(
            self.pyramid, (ends[self.rows] / self.size, normals[self.rows]), weights[self.rows] + 1e-4
        )
        self.follow()

    def middle(self) -> tuple[Floats, Floats]:
        points, normals = self.bend.middle()
        return points * self.size, normals

    def step(self, goals: Goals, stiffness: float) -> None:
        self.bend = self.bend.stepped(replace(goals, points=goals.points / self.size), stiffness, True)

    def follow(self) -> None:
        points, normals = self.bend.moved(self.rest, self.subject.normals)
        self.put(points * self.size, normals)


def joined(
    members: Sequence[Member],
    links: dict[Pair, Link],
    trusts: dict[Pair, float],
    reference: int,
    group: Sequence[int],
    progress: Progress,
) -> tuple[dict[int, Piece], dict[Pair, float]]:
    """The group, which trusted links connect, in the reference's pose; and the share of each link that holds."""
    within = ((pair, link.at_its_best()) for pair, link in links.items() if set(pair) <= set(group))
    own = {pair: link for pair, link in within if link.is_usable}
    joint = _Joint({index: _Moving(*members[index]) for index in group}, own, trusts, reference)
    if len(group) == 1:
        return joint.pieces(), {}
    for _ in tracked(group[1:], "Laying the shapes together", progress):
        joint.add_next()
    for sweep in tracked(_SWEEPS, "Making the maps agree", progress):
        joint.sweep(*sweep)
    joint.stiffen()
    for _ in tracked(range(2), "Closing the gaps", progress):
        joint.close_gaps()
    return joint.pieces(), joint.held()


class _Joint:
    def __init__(
        self, parts: dict[int, _Moving], links: dict[Pair, Link], trusts: dict[Pair, float], first: int
    ) -> None:
        self._parts, self._links, self._trusts, self._order = parts, links, trusts, [first]
        self._directed = both_ways(links)
        self._ties: dict[int, dict[int, _Tie]] = {index: {} for index in parts}
        for (i, j), link in self._directed.items():
            self._ties[i][j] = _Tie.of(link, parts[j].working.shape)
        self._rigid_members = rigid_members(links)
        self._contradicted: set[Pair] = set()
        self._weigh(dict.fromkeys(links, 0.0))
        self._pull = dict.fromkeys(parts, 0.0)  # of the shapes that are laid already, on the others
        self._partners: dict[int, list[int]] = {}
        parts[first].is_rigid = True
        self._note_pull(first)

    def _weigh(self, held: dict[Pair, float]) -> None:
        self._weights: dict[Pair, float] = {}
        for (i, j), link in self._links.items():
            trust = self._trusts[i, j]
            is_sound = trust >= JOINING and (i, j) not in self._contradicted
            weight = trust**2 if is_sound else _DOUBTED * (held[i, j] >= _WELL_HELD)
            self._weights[i, j] = self._weights[j, i] = _FIXED if link.is_fixed else weight

    def _note_pull(self, laid: int) -> None:
        del self._pull[laid]
        for other in self._pull.keys() & self._ties[laid].keys():
            self._pull[other] = max(self._pull[other], self._strength(other, laid))

    def _strength(self, i: int, j: int) -> float:
        """Its own confidence counts beside its trust: a right link is blamed for each of many that are wrong alike."""
        link, weight = self._directed[i, j], self._weights[i, j]
        trust = min(np.sqrt(weight), 1)
        return 1e3 if link.is_fixed else float(np.sqrt(np.exp(own_logit(link)) * trust / (1.02 - trust)))

    def add_next(self) -> None:
        """Lay the shape that is tied most firmly to those that are laid."""
        index = max(self._pull, key=lambda index: self._pull[index])
        part, among = self._parts[index], [other for other in self._order if self._weights.get((index, other))]
        best = max(among, key=lambda other: self._strength(index, other))
        tie, laid = self._ties[index][best], self._parts[best]
        part.start(tie.ends(laid.points), tie.ends(laid.normals), tie.weights)
        self._bend(index, [best], ((8, 1), (4, 1)))
        for other in (other for other in among if other != best and not self._directed[index, other].is_fixed):
            if self._contradicts(index, other, best):
                self._contradicted.add((min(index, other), max(index, other)))
                self._weights[index, other] = self._weights[other, index] = 0
        self._bend(index, [other for other in among if self._weights[index, other]], ((12, 1), (8, 1), (4, 1), (3, 1)))
        self._order.append(index)
        self._note_pull(index)

    def _bend(self, index: int, among: list[int], steps: Sequence[tuple[float, float]]) -> None:
        part, goals = self._parts[index], self._likeliest(index, among)
        for reach, stiffness in steps:
            part.step(_robust(goals, part.middle()[0], reach) + self._true_pairs(index, among), stiffness)
            part.follow()

    def _contradicts(self, index: int, other: int, best: int) -> bool:
        """Whether a link would move a shape from where its best link has laid it. Beyond that link, it may bend."""
        part, tie = self._parts[index], self._ties[index][other]
        rows = np.flatnonzero(tie.weights)
        gaps = lengths(tie.ends(self._parts[other].points, rows) - part.points[rows])
        is_known = self._ties[index][best].weights[rows] > 0
        return bool((gaps < np.where(is_known, 1.5 * _AGREED, 4 * _AGREED)).mean() < HOLDING)

    def _likeliest(self, index: int, among: list[int], rows: Indices | None = None) -> Goals:
        """For each point, the mean of those of its matches that most links agree on."""
        rows = self._parts[index].rows if rows is None else rows
        among = sorted(among, key=lambda other: -self._strength(index, other))[:12]
        ties = [(self._ties[index][other], self._parts[other], self._weights[index, other]) for other in among]
        ends = np.array([tie.ends(other.points, rows) for tie, other, _ in ties])
        normals = np.array([tie.ends(other.normals, rows) for tie, other, _ in ties])
        weights = np.array([weight * tie.weights[rows] for tie, _, weight in ties])
        alike = np.exp(-((lengths(ends[:, None] - ends) / _AGREED) ** 2)) * weights
        shares = alike[(alike.sum(axis=1) * (weights > 0)).argmax(axis=0), :, np.arange(len(rows))].T
        support = shares.sum(axis=0)
        shares = shares[..., None] / (support[:, None] + 1e-12)
        say = support.clip(max=2) * (support / (weights.sum(axis=0) + 1e-12)) ** 2
        return Goals(np.arange(len(rows)), (shares * ends).sum(axis=0), unit((shares * normals).sum(axis=0)), say, say)

    def _true_pairs(self, index: int, among: list[int]) -> Goals:
        part = self._parts[index]
        known = [(self._directed[index, other].pairs, self._parts[other]) for other in among]
        own = np.concatenate([pairs[:, 0] for pairs, _ in known])
        ends = np.concatenate([other.points[pairs[:, 1]] for pairs, other in known])
        rows = lengths(part.rest[own, None] - part.rest[part.rows]).argmin(axis=1)
        ends += part.points[part.rows[rows]] - part.points[own]
        return Goals(rows, ends, part.normals[own], np.zeros(len(own)), np.full(len(own), _TRUE_PAIR))

    def _linked(self, index: int) -> list[int]:
        return [other for other in self._ties[index] if self._weights[index, other]]

    def sweep(self, reach: float, stiffness: float, contact: float) -> None:
        """Each shape in turn is bent toward the others."""
        self._weigh(self.held(max(reach, _AGREED)))  # at first, a link that would close a loop holds only roughly
        if contact and not self._partners:
            self._partners = {index: self._most_overlapping(index) for index in self._order[1:]}
        for index in self._order[1:]:
            part, among = self._parts[index], self._linked(index)
            mapped = self._likeliest(index, among)
            for _ in range(1 if contact else 2):
                points, normals = part.middle()
                goals = _robust(mapped, points, reach, 0.5 if contact else 1) + self._true_pairs(index, among)
                part.step(goals + self._touching(index, points, normals, contact) if contact else goals, stiffness)
            part.follow()

    def _most_overlapping(self, index: int) -> list[int]:
        """Among the reference, and those that two links reach."""
        part, linked = self._parts[index], self._linked(index)
        near = sorted({self._order[0], *linked, *(k for j in linked for k in self._linked(j))} - {index})
        points, normals = part.points[part.rows[:60]], part.normals[part.rows[:60]]
        shares = [Contact.of(points, normals, self._parts[other].surface).weights(1.5).mean() for other in near]
        return [near[at] for at in np.argsort(shares)[::-1][:_PARTNERS]]

    def _touching(self, index: int, points: Floats, normals: Floats, reach: float) -> Goals:
        """The mean of the partners' planes under each point."""
        contacts = [Contact.of(points, normals, self._parts[other].surface) for other in self._partners[index]]
        weights = np.array([contact.weights(reach) for contact in contacts])[..., None]
        total, across = weights.sum(axis=0), np.array([contact.normals for contact in contacts])
        heights = np.array([contact.height for contact in contacts])[..., None]
        ends = points - (weights * heights * across).sum(axis=0) / (total + 1e-12)
        say = 2 * total[:, 0].clip(max=2)
        return Goals(np.arange(len(points)), ends, unit((weights * across).sum(axis=0)), say, np.zeros(len(say)))

    def held(self, reach: float = _AGREED) -> dict[Pair, float]:
        def holding(i: int, j: int) -> Mask:
            tie = self._ties[i][j]
            rows = np.flatnonzero(tie.weights)[::3]
            return lengths(self._parts[i].points[rows] - tie.ends(self._parts[j].points, rows)) < reach

        return {(i, j): float(np.concatenate([holding(i, j), holding(j, i), [0]]).mean()) for i, j in self._links}

    def stiffen(self) -> None:
        """Those that rigid links tie to the reference are laid rigidly, unless their other links need a bend."""
        first, motions = self._parts[self._order[0]], {}
        for index in 2 * self._order[1:]:  # twice, since a shape may be tied to one that was laid after it
            if index not in motions and (motion := self._rigid_motion(index)):
                part, motions[index] = self._parts[index], motion
                part.is_rigid = True
                part.put(*motion.moved(part.rest, part.subject.normals))
        for reach in (0.5, 0.3, 0.2, 0.15):
            for index, motion in motions.items():
                part, others = self._parts[index], [self._parts[other].surface for other in self._partners[index]]
                stated = _stated_scale(part, first, motion.scale)
                pooled = Level(np.vstack([s.points for s in others]), np.vstack([s.normals for s in others]), FINE)
                motion = replace(motion, scale=stated or motion.scale)
                motions[index] = motion = aligned(part.pyramid.middle, pooled, motion, np.full(2, reach), not stated)
                part.put(*motion.moved(part.rest, part.subject.normals))

    def _rigid_motion(self, index: int) -> Similarity | None:
        part, linked = self._parts[index], self._linked(index)
        if not (among := [j for j in linked if self._parts[j].is_rigid and self._directed[index, j].is_rigid]):
            return None
        goals, rest = self._likeliest(index, among), part.rest[part.rows]
        if (rows := goals.to_point > 0.1).sum() < 10:
            return None
        motion = _similarity(rest[rows], goals.points[rows])
        if index in self._rigid_members:  # those that are still bent may have drifted
            linked = [j for j in linked if self._parts[j].is_rigid]
        goals = self._likeliest(
            index, [j for j in linked if j in among or self._trusts[min(index, j), max(index, j)] > SURE]
        )
        misses = lengths(motion.moved(rest, rest)[0] - goals.points)
        return motion if np.average(misses < _STILL_RIGID, weights=goals.to_point) > 0.9 else None

    def close_gaps(self) -> None:
        """What is finer than a bend: each vertex of a bent shape is drawn to its matches and its partners."""
        for index in (index for index in self._order if not self._parts[index].is_rigid):
            part, every = self._parts[index], np.arange(len(self._parts[index].points))
            mapped = _robust(self._likeliest(index, self._linked(index), every), part.points, 1.0, 0.3)
            touching = self._touching(index, part.points, part.normals, 0.4)
            weights = mapped.to_point + touching.to_plane
            goals = mapped.points * mapped.to_point[:, None] + touching.points * touching.to_plane[:, None]
            arap = Arap(part.points, edges(part.working.shape.faces))
            part.put(arap.fitted(part.points, goals / (weights[:, None] + 1e-12), 0.3 * weights, 1), part.normals)

    def pieces(self) -> dict[int, Piece]:
        first = self._parts[self._order[0]]

        def piece(part: _Moving) -> Piece:
            points = (part.points * first.pyramid.unit + first.pyramid.origin) * first.working.unit
            normals = part.normals.astype(np.float32)
            floor = part.subject.floor
            return Piece(part.shape, part.working, points + first.working.origin, normals, floor, part.is_rigid)

        return {index: piece(part) for index, part in self._parts.items()}


def _robust(goals: Goals, points: Floats, reach: float, say: float = 1.0) -> Goals:
    weights = say / (1 + (lengths(points - goals.points) / reach) ** 2)
    return replace(goals, to_plane=goals.to_plane * weights, to_point=0.5 * goals.to_point * weights)


def _stretch(rest: Floats, ends: Floats, pairs: Indices, weights: Floats) -> float:
    """Of a map, along the edges that it holds, so that a change of pose does not count."""
    pairs = pairs[weights[pairs].min(axis=1) > 0]
    before, after = spans(rest, pairs), spans(ends, pairs)
    return float(np.median(after / before)) if len(pairs) else 1.0


def _similarity(source: Floats, target: Floats) -> Similarity:
    turn, scale = best_rotation(source, target), np.sqrt((target.var(0).sum() + 1e-9) / (source.var(0).sum() + 1e-9))
    return Similarity(turn, target.mean(axis=0) - scale * turn @ source.mean(axis=0), float(scale))


def _stated_scale(part: _Moving, first: _Moving, fitted: float) -> float | None:
    """That of the files' own units, or of units a power of ten apart, if the fit has come within 2% of it."""
    own = part.pyramid.unit * part.working.unit / (first.pyramid.unit * first.working.unit)
    stated = float(own * 10.0 ** np.round(np.log10(fitted / own)))
    return stated if abs(fitted / stated - 1) < 0.02 else None
