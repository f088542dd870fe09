"""Pairs with a known truth that need no download: two cuts of the procedural animal."""

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.truth import Pair, SideTruth, Truth
from echomatch_core.geometry.mesh import unit
from echomatch_core.shapes.shape import Shape

Piece = tuple[Shape, Indices]  # a cut, and its vertices' indices in the complete body


def demo_bodies() -> tuple[Shape, Shape]:
    """The complete shapes that the demo's were cut from."""
    body = animal()
    return body.posed(4), body.posed(2)


def demo_pair() -> Pair:
    """The showpiece: A lacks its hindquarters and B its head."""
    first, second = demo_bodies()
    a = _piece(first, np.array([1.0, -0.3, 0.0]), 0.68)
    b = _piece(second, np.array([-1.0, 0.6, 0.0]), 0.77)
    return _pair(a, b, np.random.default_rng(0))


def cut_pair(seed: int, vertices: int = 5000) -> Pair:
    """One animal of that many vertices in two poses, cut by random planes; 20 to 80% of each overlaps."""
    rng = np.random.default_rng(seed)
    body = animal(seed, vertices)
    poses = body.posed(2 * seed), body.posed(2 * seed + 1)
    while True:
        a, b = (_piece(pose, rng.normal(size=3), rng.uniform(0.45, 0.75)) for pose in poses)
        sizes = np.array([len(a[1]), len(b[1])])
        overlaps = len(np.intersect1d(a[1], b[1])) / sizes
        if sizes.min() >= 0.35 * vertices and overlaps.min() >= 0.2 and overlaps.max() <= 0.8:
            return _pair(a, b, rng)


def sized_pair(first: int, second: int) -> Pair:
    """Two cuts of one animal with about so many vertices, of which half or more are shared."""
    total = max(1500, round(max(first, second) / 0.6))
    body, directions = animal(0, total), np.array([(1.0, -0.3, 0.0), (0.2, -0.1, 1.0)])
    a, b = (_piece(body.posed(side), directions[side], count / total) for side, count in enumerate((first, second)))
    return _pair(a, b, np.random.default_rng(0))


def _piece(body: Shape, direction: Floats, share: float) -> Piece:
    """The largest piece of that share of the vertices which lies furthest along `direction`."""
    normal = unit(direction)
    piece = plane_cut(body, normal, float(np.quantile(body.vertices @ normal, 1 - share)))
    assert piece is not None  # so large a share always holds a whole face
    return piece


def _pair(piece_a: Piece, piece_b: Piece, rng: np.random.Generator) -> Pair:
    """Shuffle B, so that the numbering gives nothing away, and match the vertices of one origin."""
    (a, origin_a), (b, origin_b) = piece_a, piece_b
    order = rng.permutation(len(b))
    a_to_b, b_to_a = np.full(len(a), -1), np.full(len(b), -1)
    _, on_a, on_b = np.intersect1d(origin_a, origin_b[order], return_indices=True)
    a_to_b[on_a], b_to_a[on_b] = on_b, on_a
    return Pair(
        Shape(a.vertices, a.faces, name="animal A"),
        Shape(b.vertices[order], np.argsort(order)[b.faces], name="animal B"),
        Truth(SideTruth.from_map(a_to_b, 1.0), SideTruth.from_map(b_to_a, 1.0), "the root of the complete body's area"),
    )
