"""A deformation graph (Sumner, Schmid and Pauly, 2007): each coarse point carries a rigid motion."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.sparse.csgraph import minimum_spanning_tree, reverse_cuthill_mckee
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.geometry.mesh import lengths, unit
from echomatch_core.registration.rigid import Similarity, best_motions
from echomatch_core.shapes.samples import Level, Pyramid, blend_weights

_LONGEST_EDGE = 4.3
_ACROSS_A_GAP = 0.1  # the stiffness of an edge that only holds separate pieces together
_TWIST = 1.0  # what a radian between two neighbours' turns costs, as a square length
_YIELD = 1.2  # an edge that is this far out of shape holds half as well: parts that only touch can come apart


@dataclass(frozen=True, eq=False)
class Goals:
    """Where the middle points should go: anywhere on a plane, or to a point."""

    rows: Indices  # (g,)
    points: Floats  # (g, 3)
    normals: Floats  # (g, 3)
    to_plane: Floats  # (g,) weights
    to_point: Floats  # (g,)

    def __add__(self, other: "Goals") -> "Goals":
        return Goals(*(np.concatenate(both) for both in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class Graph:
    pyramid: Pyramid
    edges: Indices  # (e, 2)
    stiffness: Floats  # (e,)
    rank: Indices  # (nodes,) an order in which the edges join near ranks

    @classmethod
    def of(cls, pyramid: Pyramid) -> "Graph":
        points, normals, paths = pyramid.coarse.points, pyramid.coarse.normals, pyramid.paths
        direct = cdist(points, points)
        touching = (paths < 1.01 * direct) & (direct < _LONGEST_EDGE)
        first, second = np.nonzero(
            np.triu(touching | ((tree := minimum_spanning_tree(paths + 1e-6).toarray()) + tree.T > 0), 1)
        )
        along = unit(points[second] - points[first])
        crease = np.minimum((normals[first] * along).sum(axis=1), -(normals[second] * along).sum(axis=1))
        stiffness = np.where(
            paths[first, second] < 2 * direct[first, second], (1.3 - 2 * crease).clip(0.1, 1), _ACROSS_A_GAP
        )
        joined = sparse.csr_matrix((np.ones(len(first)), (first, second)), shape=direct.shape)
        return cls(pyramid, np.column_stack([first, second]), stiffness, np.argsort(reverse_cuthill_mckee(joined)))


@dataclass(frozen=True, eq=False)
class Bend:
    graph: Graph
    turns: Floats  # (nodes, 3, 3)
    nodes: Floats  # (nodes, 3) where they have gone
    scale: float = 1.0

    @classmethod
    def of(cls, graph: Graph, motion: Similarity) -> "Bend":
        rest = graph.pyramid.coarse
        return cls(
            graph, np.tile(motion.turn, (len(rest), 1, 1)), motion.moved(rest.points, rest.normals)[0], motion.scale
        )

    def moved(self, points: Floats, normals: Floats) -> tuple[Floats, Floats]:
        """Any points on the source."""
        return self._moved(points, normals, *blend_weights(self.graph.pyramid.coarse, points, normals))

    def undone(self, points: Floats, normals: Floats) -> Floats:
        """Points on the target, bent back onto the source."""
        rest = self.graph.pyramid.coarse
        there = Level(self.nodes, np.einsum("nij,nj->ni", self.turns, rest.normals), rest.spacing * self.scale)
        back = np.ascontiguousarray(self.turns.mT)
        around = blend_weights(there, points, normals)
        near = _blended(points, normals, *around, self.nodes, rest.points, back, 1 / self.scale)[0]
        # Far from the source the nearest nodes may be of any limb, so there all nodes have a say.
        gaps = cdist(points, self.nodes) / self.scale
        weights = (gaps + 1) ** -3.0 / ((gaps + 1) ** -3.0).sum(axis=1, keepdims=True)
        shifts = rest.points - np.einsum("nij,nj->ni", back, self.nodes) / self.scale
        turns = (weights @ back.reshape(-1, 9)).reshape(-1, 3, 3)
        far = np.einsum("pij,pj->pi", turns, points) / self.scale + weights @ shifts
        return near + (far - near) * (gaps.min(axis=1, keepdims=True) / 2 - 1).clip(0, 1)

    def middle(self) -> tuple[Floats, Floats]:
        pyramid = self.graph.pyramid
        return self._moved(pyramid.middle.points, pyramid.middle.normals, *pyramid.owners)

    def _moved(self, points: Floats, normals: Floats, owners: Indices, weights: Floats) -> tuple[Floats, Floats]:
        return _blended(
            points, normals, owners, weights, self.graph.pyramid.coarse.points, self.nodes, self.turns, self.scale
        )

    @property
    def strain(self) -> tuple[Floats, Floats]:
        """(e,) the logarithm of each edge's stretch, and about the angle between its two ends' turns."""
        first, second = self.graph.edges.T
        now, before = (
            lengths(x[first] - x[second]) + 0.5 for x in (self.nodes / self.scale, self.graph.pyramid.coarse.points)
        )
        return np.log(now / before), lengths((self.turns[first] - self.turns[second]).reshape(-1, 9)) / np.sqrt(2)

    def stepped(self, goals: Goals, stiffness: float, scaling: bool = False) -> "Bend":
        """One Gauss-Newton step toward the goals. With `scaling`, the whole then takes on its edges' mean stretch."""
        graph, pyramid = self.graph, self.graph.pyramid
        rest = self.scale * pyramid.coarse.points
        band, gradient = _edge_terms(rest, self.nodes, self.turns, graph.edges, stiffness * graph.stiffness, graph.rank)
        owners, shares = pyramid.owners[0][goals.rows], pyramid.owners[1][goals.rows]
        arms = self.scale * pyramid.middle.points[goals.rows]
        aims = goals.points, goals.normals, goals.to_plane, goals.to_point
        _add_goals(band, gradient, rest, self.nodes, self.turns, graph.rank, arms, owners, shares, *aims)
        step = solveh_banded(band.T, -gradient, True, True, lower=True, check_finite=False).reshape(-1, 6)[graph.rank]
        turns = (
            Rotation.from_rotvec(step[:, :3] / np.maximum(1, lengths(step[:, :3]))[:, None]).as_matrix() @ self.turns
        )
        bend = Bend(graph, turns, self.nodes + step[:, 3:], self.scale)
        if not scaling:
            return bend
        held = (
            np.bincount(owners[:, 0], goals.to_plane + goals.to_point, len(rest))[graph.edges].min(axis=1).clip(max=1)
        )
        return Bend(
            graph,
            turns,
            bend.nodes,
            self.scale * float(np.exp(2 * held @ bend.strain[0].clip(-0.2, 0.2) / (held.sum() + 1))),
        )


def bent_toward(source: Pyramid, goals: tuple[Floats, Floats], chances: Floats) -> Bend:
    """Each node starts with the rigid motion of the matches around it."""
    middle, nodes = source.middle, source.coarse.points
    weights = chances**2 / (1 + (source.paths[:, source.owners[0][:, 0]] / 3) ** 2) ** 4
    turns, shifts = best_motions((middle.points, middle.normals), goals, weights)
    bend = Bend(Graph.of(source), turns, np.einsum("nij,nj->ni", turns, nodes) + shifts)
    for _ in range(3):
        bend = bend.stepped(Goals(np.arange(len(middle)), *goals, 0.3 * chances, 0.3 * chances), 1.0, True)
    return bend


@compiled
def _blended(
    points: Floats,
    normals: Floats,
    owners: Indices,
    weights: Floats,
    rest: Floats,
    nodes: Floats,
    turns: Floats,
    scale: float,
) -> tuple[Floats, Floats]:
    moved, facing = np.zeros((len(points), 3)), np.zeros((len(points), 3))
    for i in range(len(points)):
        for k in range(owners.shape[1]):
            node, weight = owners[i, k], weights[i, k]
            for r in range(3):
                moved[i, r] += weight * nodes[node, r]
                for c in range(3):
                    moved[i, r] += weight * scale * turns[node, r, c] * (points[i, c] - rest[node, c])
                    facing[i, r] += weight * turns[node, r, c] * normals[i, c]
        size = np.sqrt(facing[i, 0] ** 2 + facing[i, 1] ** 2 + facing[i, 2] ** 2) + 1e-12
        for r in range(3):
            facing[i, r] /= size
    return moved, facing


@compiled
def _lever(turn: Floats, point: Floats, node: Floats, out: Floats, arm: Floats) -> None:
    """The turned arm from a node to a point, and the (3, 6) derivative of its end by the node's turn and shift."""
    for r in range(3):
        arm[r] = (
            turn[r, 0] * (point[0] - node[0]) + turn[r, 1] * (point[1] - node[1]) + turn[r, 2] * (point[2] - node[2])
        )
        out[r, 3 + r] = 1
    out[0, 1], out[0, 2], out[1, 0], out[1, 2], out[2, 0], out[2, 1] = arm[2], -arm[1], -arm[2], arm[0], arm[1], -arm[0]


@compiled
def _edge_terms(
    rest: Floats, nodes: Floats, turns: Floats, edges: Indices, stiffness: Floats, rank: Indices
) -> tuple[Floats, Floats]:
    """The normal equations, with entry (i + k, i) at [i, k]. An edge's ends should agree on where its middle is."""
    width = 0
    for e in range(len(edges)):
        width = max(width, abs(rank[edges[e, 0]] - rank[edges[e, 1]]))
    band, gradient = np.zeros((6 * len(rest), 6 * width + 6)), np.zeros(6 * len(rest))
    band[:, 0] = 1e-4
    levers, arms, middle, gap = np.zeros((2, 3, 6)), np.empty((2, 3)), np.empty(3), np.empty(3)
    for e in range(len(edges)):
        i, j = (edges[e, 0], edges[e, 1]) if rank[edges[e, 0]] < rank[edges[e, 1]] else (edges[e, 1], edges[e, 0])
        for r in range(3):
            middle[r] = (rest[i, r] + rest[j, r]) / 2
        _lever(turns[i], middle, rest[i], levers[0], arms[0])
        _lever(turns[j], middle, rest[j], levers[1], arms[1])
        for r in range(3):
            gap[r] = nodes[i, r] + arms[0, r] - nodes[j, r] - arms[1, r]
        weight = stiffness[e] / (1 + (gap[0] ** 2 + gap[1] ** 2 + gap[2] ** 2) / _YIELD**2)
        first, second = 6 * rank[i], 6 * rank[j]
        for r in range(3):
            for p in range(6):
                own, other = weight * levers[0, r, p], weight * levers[1, r, p]
                gradient[first + p] += own * gap[r]
                gradient[second + p] -= other * gap[r]
                for q in range(6):
                    band[first + p, second + q - first - p] -= own * levers[1, r, q]
                    if q >= p:
                        band[first + p, q - p] += own * levers[0, r, q]
                        band[second + p, q - p] += other * levers[1, r, q]
            twist, s, t = 0.0, (r + 1) % 3, (r + 2) % 3
            for c in range(3):
                twist += (turns[i, t, c] * turns[j, s, c] - turns[i, s, c] * turns[j, t, c]) / 2
            gradient[first + r] += _TWIST * weight * twist
            gradient[second + r] -= _TWIST * weight * twist
            band[first + r, 0] += _TWIST * weight
            band[second + r, 0] += _TWIST * weight
            band[first + r, second - first] -= _TWIST * weight
    return band, gradient


@compiled
def _add_goals(
    band: Floats, gradient: Floats, rest: Floats, nodes: Floats, turns: Floats, rank: Indices, points: Floats,
    owners: Indices, shares: Floats, goals: Floats, normals: Floats, to_plane: Floats, to_point: Floats,
) -> None:  # fmt: skip
    """Each of a point's nodes is asked by itself to bring it to its goal."""
    lever, arm, gap, across = np.zeros((3, 6)), np.empty(3), np.empty(3), np.empty(6)
    for g in range(len(points)):
        for k in range(owners.shape[1]):
            node, plane, point = owners[g, k], shares[g, k] * to_plane[g], shares[g, k] * to_point[g]
            if plane + point < 1e-5:
                continue
            _lever(turns[node], points[g], rest[node], lever, arm)
            for r in range(3):
                gap[r] = nodes[node, r] + arm[r] - goals[g, r]
            for p in range(6):
                across[p] = normals[g, 0] * lever[0, p] + normals[g, 1] * lever[1, p] + normals[g, 2] * lever[2, p]
            height, start = normals[g, 0] * gap[0] + normals[g, 1] * gap[1] + normals[g, 2] * gap[2], 6 * rank[node]
            for p in range(6):
                gradient[start + p] += plane * across[p] * height + point * (
                    lever[0, p] * gap[0] + lever[1, p] * gap[1] + lever[2, p] * gap[2]
                )
                for q in range(p, 6):
                    inner = lever[0, p] * lever[0, q] + lever[1, p] * lever[1, q] + lever[2, p] * lever[2, q]
                    band[start + p, q - p] += plane * across[p] * across[q] + point * inner
