"""One set of labels for complete bodies, from maps between parts of them.

The maps say which vertices share a label, and nothing of the rest; spread by smoothness alone, labels would shrink
toward the trunk. So each body is registered to the template, and those places are corrected until the maps hold.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.bodies import Body, at_unit_area
from echomatch_core.geometry.geodesics import geodesic_embedding
from echomatch_core.geometry.mesh import edges, groups, smoothed
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.progress import Progress, tracked
from echomatch_core.registration.arap import Arap, Membrane, differences
from echomatch_core.registration.fitting import mutual_goals, with_normals
from echomatch_core.shapes.shape import Shape

_LANDMARKS = 60
_SMOOTHNESS, _RELUCTANCE = 0.05, 0.001  # of a correction, where a mapped pair weighs 1
_ITERATIONS = 60
_PULL = 0.004  # toward the labels so far, where an edge's stiffness is 1; it doubles at each step onto the surface
_ROUNDS, _STEPS = 6, 4


def labelled(shapes: list[Shape], links: Indices, progress: Progress) -> list[Body]:
    """The bodies that the links connect to the best-linked one, which is the template and comes first.

    Args:
        links: (p, 2) vertices that correspond, numbered through all the shapes.
    """
    owner = np.repeat(np.arange(len(shapes)), [len(shape) for shape in shapes])
    first = int(np.bincount(owner[np.unique(links)]).argmax())
    family = groups(len(shapes), owner[links])
    members = [first] + [i for i in range(len(shapes)) if i != first and family[i] == family[first]]
    rows = np.concatenate([np.flatnonzero(owner == i) for i in members])
    place = np.full(len(owner), -1)
    place[rows] = np.arange(len(rows))
    places = _places([at_unit_area(shapes[i]) for i in members], place[links[place[links[:, 0]] >= 0]], progress)
    return [
        Body(
            shapes[i],
            nearest_rows(own, places[0]),
            np.ones(len(own), bool),
            nearest_rows(places[0], own),
            shapes[i].digest,
        )
        for i, own in zip(members, places, strict=True)
    ]


def template_places(template: Shape) -> Floats:
    """(t, 12) of a body of unit area: near where the vertices are near along it. Its normals part a limb's sides."""
    wide = np.hstack([geodesic_embedding(template, _LANDMARKS), with_normals(template) * (0.5, 0.5, 0.5, 1, 1, 1)])
    left, strengths, _ = np.linalg.svd(wide - wide.mean(axis=0), full_matrices=False)
    return (left * strengths)[:, :12]


def _places(shapes: list[Shape], links: Indices, progress: Progress) -> list[Floats]:
    """For each shape, (m, c) where its vertices lie in an embedding of the first."""
    correction, template = _Correction(shapes, links), shapes[0]
    places = correction.applied(_aligned([geodesic_embedding(shape, _LANDMARKS) for shape in shapes], links))
    embedding = template_places(template)
    for _ in tracked(range(_ROUNDS), "Labelling the bodies", progress):
        found = [
            smoothed(embedding[registered(shape, own, template, places[0])], edges(shape.faces), 1)
            for shape, own in zip(shapes[1:], places[1:], strict=True)
        ]
        places = correction.applied([embedding, *found])
    return places


def _aligned(embeddings: list[Floats], links: Indices) -> list[Floats]:
    """Each turned onto those before it, the best linked first; and then twice onto all others."""
    owner = np.repeat(np.arange(len(embeddings)), [len(own) for own in embeddings])
    links = links[owner[links[:, 0]] != owner[links[:, 1]]]
    tails, heads = np.concatenate([links, links[:, ::-1]]).T
    points, placed = np.concatenate(embeddings), owner == 0

    def turn(number: int) -> None:
        own, counted = owner == number, (owner[tails] == number) & placed[heads]
        points[own] = points[own] @ orthogonal_procrustes(points[tails[counted]], points[heads[counted]])[0]
        placed[own] = True

    while not placed.all():
        turn(int(np.bincount(owner[tails[~placed[tails] & placed[heads]]]).argmax()))
    for number in [*range(1, len(embeddings))] * 2:
        turn(number)
    return [points[owner == number] for number in range(len(embeddings))]


class _Correction:
    """The smooth change to all places but the template's that makes linked vertices agree."""

    def __init__(self, shapes: list[Shape], links: Indices) -> None:
        self._starts = np.cumsum([0, *map(len, shapes)])
        count, fixed = self._starts[-1], self._starts[1]
        sides = np.concatenate([edges(shape.faces) + at for shape, at in zip(shapes, self._starts, strict=False)])
        across, along = differences(links, count), differences(sides, count)
        self._disagreement = (across.T @ across).tocsr()
        system = self._disagreement + _SMOOTHNESS * along.T @ along + _RELUCTANCE * sparse.eye_array(count)
        self._system = system.tocsr()[fixed:, fixed:].astype(np.float32)

    def applied(self, places: list[Floats]) -> list[Floats]:
        points, fixed = np.concatenate(places), self._starts[1]
        wanted = -(self._disagreement @ points)[fixed:].astype(np.float32)
        size, diagonal = (wanted.size,) * 2, self._system.diagonal().repeat(wanted.shape[1])
        system = LinearOperator(size, lambda x: (self._system @ x.reshape(wanted.shape)).ravel(), dtype=np.float32)
        jacobi = LinearOperator(size, lambda x: x / diagonal, dtype=np.float32)
        points[fixed:] += cg(system, wanted.ravel(), maxiter=_ITERATIONS, M=jacobi)[0].reshape(wanted.shape)
        return np.split(points, self._starts[1:-1])


def registered(shape: Shape, places: Floats, target: Shape, target_places: Floats) -> Indices:
    """(m,) vertices of the target. The shape is bent, stiffly, toward its places, and then onto the surface."""
    there, back = nearest_rows(places, target_places), nearest_rows(target_places, places)
    goals, weights = mutual_goals(target.vertices, there, back)
    pairs, surface = edges(shape.faces), KDTree(with_normals(target))
    arap = Arap(shape.vertices, pairs)
    points = arap.fitted(Membrane(pairs, 0.15 * weights).through(goals), goals, _PULL * weights / 2, rounds=3)
    for step in range(_STEPS):
        bent = with_normals(Shape(points, shape.faces))
        goals, weights = mutual_goals(target.vertices, surface.query(bent)[1], KDTree(bent).query(surface.data)[1])
        points = arap.fitted(points, goals, _PULL * 2**step * weights, rounds=1)
    return surface.query(with_normals(Shape(points, shape.faces)))[1]
