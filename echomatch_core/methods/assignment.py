"""The combinatorial baseline: a linear assignment on features, in which a vertex may stay unmatched."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import even_sample
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.interface import MethodResult, Query
from echomatch_core.methods.spectra import Plain, Untrained

_MOST = 1500  # vertices of each shape that are assigned; the time grows with the cube of it
_UNMATCHED = 0.2  # what it costs a vertex, in the descriptors' root mean square difference


def assigned(costs: Floats, unmatched: float) -> tuple[Indices, Indices]:
    """The rows and columns of the cheapest matching, if each row and column that is left out costs `unmatched`."""
    rows, columns = linear_sum_assignment(np.minimum(costs - 2 * unmatched, 0))
    worth = costs[rows, columns] < 2 * unmatched
    return rows[worth], columns[worth]


class Assignment(Untrained):
    """On wave-kernel descriptors. Each vertex follows the nearest of the assigned sample."""

    def match(self, a: Plain, b: Plain, query: Query) -> MethodResult:
        points = a.working.shape.vertices, b.working.shape.vertices
        features = [np.log(shape.wave_kernel + 0.1) / np.sqrt(shape.wave_kernel.shape[1]) for shape in (a, b)]
        samples = [even_sample(own, min(_MOST, *map(len, points))) for own in points]
        pairs = assigned(cdist(features[0][samples[0]], features[1][samples[1]]), _UNMATCHED)

        def one_way(own: int) -> Correspondence:
            partners = np.full(len(samples[own]), -1)
            partners[pairs[own]] = samples[1 - own][pairs[1 - own]]
            partners = partners[KDTree(points[own][samples[own]]).query(points[own])[1]]
            most_alike = nearest_rows(features[own], features[1 - own])
            return Correspondence(np.where(partners >= 0, partners, most_alike), (partners >= 0).astype(np.float32))

        return MethodResult(one_way(0), one_way(1))
