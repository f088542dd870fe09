"""Which pairs to match. Beyond a dozen shapes, a cheap likeness chooses a few partners for each."""

from collections.abc import Container, Sequence
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from echomatch_core.arrays import Floats, Indices
from echomatch_core.collection.links import Pair
from echomatch_core.geometry.mesh import lengths, unit, vertex_areas, vertex_normals
from echomatch_core.shapes.shape import Shape

ALL_PAIRS_UP_TO = 12  # shapes
_NEAREST, _RETRIES = 3, 3  # partners of a shape; and further pairs for each group that has not joined the largest
_DRAWS = 40_000


def unlikeness(meshes: Sequence[Shape]) -> Floats:
    """(n, n) between centred meshes, whatever their turn, by how pairs of points lie apart and face."""
    histograms = np.sqrt([_histogram(mesh) for mesh in meshes])
    return cdist(histograms, histograms)


def _histogram(mesh: Shape) -> Floats:
    areas, normals = vertex_areas(mesh), vertex_normals(mesh)
    first, second = np.random.default_rng(0).choice(len(mesh), (2, _DRAWS), p=areas / areas.sum())
    across = mesh.vertices[second] - mesh.vertices[first]
    facing, tilt = (np.einsum("pi,pi->p", normals[first], own) for own in (normals[second], unit(across)))
    figures = np.column_stack([np.tanh(1.5 * lengths(across)), (facing + 1) / 2, (tilt + 1) / 2]).clip(0, 1)
    return np.histogramdd(figures, (12, 5, 6), [(0, 1)] * 3)[0].ravel() / _DRAWS


def first_pairs(new: Sequence[int], present: Sequence[int], apart: Floats) -> list[Pair]:
    """Each new shape with its likest; and with one that is less like it, so that the cycles are not all short."""
    if len(present) <= ALL_PAIRS_UP_TO:
        return [pair for pair in combinations(sorted(present), 2) if set(pair) & set(new)]
    pairs = set()
    for index in new:
        others = sorted((other for other in present if other != index), key=lambda other: apart[index, other])
        chosen = (*others[:_NEAREST], others[_NEAREST + len(others) // 8])
        pairs |= {(min(index, other), max(index, other)) for other in chosen}
    return sorted(pairs)


def further_pairs(
    new: Sequence[int], present: Sequence[int], apart: Floats, label: Indices, tried: Container[Pair]
) -> list[Pair]:
    """For each group but the largest, its likest pairs with others that are untried and have a new shape."""
    among, fresh, pairs = np.array(present), set(new), set()
    names, sizes = np.unique(label[among], return_counts=True)
    for name in np.delete(names, sizes.argmax()):
        inside, outside = (among[(label[among] == name) == wanted].tolist() for wanted in (True, False))
        untried = [(min(i, j), max(i, j)) for i in inside for j in outside if i in fresh or j in fresh]
        chosen: list[Pair] = []
        for pair in sorted((pair for pair in untried if pair not in tried), key=lambda pair: apart[pair]):
            if len(chosen) < _RETRIES and not any(set(pair) & set(own) - set(inside) for own in chosen):
                chosen.append(pair)
        pairs |= set(chosen)
    return sorted(pairs)
