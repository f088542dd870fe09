"""Bending the source onto the target outward from a seed, taking in the proposals that agree with the bend so far."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.compiled import compiled
from echomatch_core.geometry.mesh import lengths
from echomatch_core.geometry.searches import columns, least
from echomatch_core.registration.bending import Bend, Goals
from echomatch_core.registration.contact import Contact
from echomatch_core.registration.proposals import Proposals

_KNOWN = 5.0  # the weight of a pair that the user has given
_ROUNDS, _SETTLING = 12, 6
_DOUBT, _DOUBT_PER_STEP = 1.2, 0.45  # how far a point may look: at a trusted node, and for each spacing beyond
_REACH = 9.0  # beyond the trusted nodes, at which a proposal counts half
_OUTLIER, _TAKEN = 7.0, 3.0  # the cost at which a proposal counts half, and what another part's claim adds to it
_BELIEVED = -7.0  # the least log chance of a match that makes a node sound


def grown(proposals: Proposals, bend: Bend, trusted: Indices) -> Bend:
    """From a bend that is right at some of its nodes. The further a point is from those, the further it may look."""
    source = proposals.source
    for number in range(_ROUNDS):
        beyond = source.paths[trusted].min(axis=0)[source.owners[0][:, 0]]
        points, normals = bend.middle()
        doubt = _DOUBT + _DOUBT_PER_STEP * beyond
        goals = _proposed(proposals, points, normals, doubt, 1 / (1 + (beyond / _REACH) ** 2))
        bend = bend.stepped(goals + _touching(proposals, points, normals, 1.0, 1.0 * (beyond < 3)), 1.0)
        gaps = lengths(bend.middle()[0][goals.rows] - goals.points)
        robust = 1 / (1 + (gaps / (1.0 + 0.5 * doubt[goals.rows])) ** 2) ** 2
        bend = bend.stepped(
            Goals(goals.rows, goals.points, goals.normals, goals.to_plane * robust, goals.to_point * robust),
            1.0,
            number > 1,
        )
        sound = _sound_nodes(proposals, bend) & (source.paths[trusted].min(axis=0) < 2 * _REACH)
        if not sound.any():
            break
        settled, trusted = sound.sum() <= len(trusted) * 1.01 and number > 2, np.flatnonzero(sound)
        if settled:
            break
    return bend


def settled(proposals: Proposals, bend: Bend) -> Bend:
    """Closer and closer onto the target, as it gives way more and more."""
    for reach, stiffness in zip(np.geomspace(1.2, 0.4, _SETTLING), np.geomspace(1, 0.3, _SETTLING), strict=True):
        points, normals = bend.middle()
        near = _proposed(proposals, points, normals, np.full(len(points), 1.5), np.full(len(points), 0.15))
        bend = bend.stepped(near + _touching(proposals, points, normals, reach, np.ones(len(points))), stiffness, True)
    return bend


def _proposed(proposals: Proposals, points: Floats, normals: Floats, doubt: Floats, say: Floats) -> Goals:
    """Each point's likeliest match within about its doubt, and the same from the target."""
    target = proposals.target.middle
    facing = 3 / (1 + (doubt / 3) ** 2)
    there, costs, back, back_costs = _likeliest(
        proposals.logs, columns(points, normals, 0.5 / doubt**2, facing), columns(target.points, target.normals)
    )
    cell = proposals.source.owners[0][:, 0]
    returning = proposals.source.paths[cell, cell[back[there]]] < 6  # or another part has the better claim
    weights = say / (1 + np.exp((costs + _TAKEN * ~returning - _OUTLIER).clip(max=30)))
    around = proposals.target.around[there, :7]
    logs = np.take_along_axis(proposals.logs, around, axis=1)
    shares = np.exp(logs - logs[:, :1].clip(min=logs.max(axis=1, keepdims=True) - 20)) * (
        lengths(target.points[around] - target.points[there, None]) < 2
    )
    aims = (shares[:, None] @ target.points[around])[:, 0] / shares.sum(axis=1, keepdims=True)
    forth = Goals(np.arange(len(points)), aims, target.normals[there], weights, 0.5 * weights)
    arriving = lengths(target.points[there[back]] - target.points) < 3
    weights = say[back] / (1 + np.exp((back_costs + _TAKEN * ~arriving - _OUTLIER).clip(max=30)))
    rows, known = proposals.known.T
    told = Goals(rows, target.points[known], target.normals[known], np.zeros(len(rows)), np.full(len(rows), _KNOWN))
    return forth + Goals(back, target.points, target.normals, 0.5 * weights, 0.25 * weights) + told


def _touching(proposals: Proposals, points: Floats, normals: Floats, reach: float, say: Floats) -> Goals:
    """The target's closest planes, where the network does not deny the match."""
    contact = Contact.of(points, normals, proposals.target.fine)
    rows = np.arange(len(points))
    belief = proposals.logs[rows, proposals.target.cells[contact.nearest]]
    weights = 2 * say * contact.weights(reach) * ((belief + 14) / 6).clip(0.1, 1)
    return Goals(
        rows, points - contact.height[:, None] * contact.normals, contact.normals, weights, np.zeros(len(rows))
    )


def _sound_nodes(proposals: Proposals, bend: Bend) -> np.ndarray:
    """(nodes,) whose points lie on the target, at places that the network finds likely."""
    contact = Contact.of(*bend.middle(), proposals.target.middle)
    good = contact.weights(1.2) * (proposals.logs[np.arange(len(contact.nearest)), contact.nearest] > _BELIEVED)
    owners, weights = proposals.source.owners
    size = len(bend.nodes)
    return np.bincount(owners.ravel(), (weights * good[:, None]).ravel(), size) > 0.35 * np.bincount(
        owners.ravel(), weights.ravel(), size
    )


@compiled
def _likeliest(logs: Floats, source: Floats, target: Floats) -> tuple[Indices, Floats, Indices, Floats]:
    """Each row's cheapest column and its cost, then each column's. `source` also weighs distance and facing."""
    rows, size = logs.shape
    there, costs = np.empty(rows, dtype=np.int64), np.empty(rows)
    back, back_costs = np.zeros(size, dtype=np.int32), np.full(size, np.float32(1e30))
    x, y, z, u, v, w = target[0], target[1], target[2], target[3], target[4], target[5]
    row, one = np.empty(size, dtype=np.float32), np.float32(1)
    for i in range(rows):
        px, py, pz, pu, pv, pw, nearness, facing = source[:, i]
        own = logs[i]
        for j in range(size):
            apart = (x[j] - px) ** 2 + (y[j] - py) ** 2 + (z[j] - pz) ** 2
            row[j] = abs(nearness * apart + facing * (one - u[j] * pu - v[j] * pv - w[j] * pw) - own[j])
        for j in range(size):
            back[j] = np.int32(i) if row[j] < back_costs[j] else back[j]
            back_costs[j] = min(row[j], back_costs[j])
        there[i] = least(row)
        costs[i] = row[there[i]]
    return there, costs, back.astype(np.int64), back_costs.astype(np.float64)
