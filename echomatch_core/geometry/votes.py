"""Choosing one of two sides for many things at once."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from echomatch_core.arrays import Floats, Indices, Mask


def voted_negative(leanings: Floats, pairs: Indices, votes: Floats, own_say: float) -> Mask:
    """(n,) the signs that best suit each item's own leaning and the votes of the (e, 2) pairs.

    Args:
        votes: (e,) positive where a pair should have one sign, and negative where it should differ.
        own_say: the weight of a leaning, beside those.
    """
    linked = sparse.csr_matrix((votes, tuple(pairs.T)), shape=(len(leanings),) * 2)
    linked = linked + linked.T
    system = sparse.diags(np.asarray(abs(linked).sum(axis=1)).ravel() + own_say) - linked
    return spsolve(system.tocsc(), leanings) < 0
