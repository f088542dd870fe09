"""The matrix of a collection's pairs: overlap above its diagonal, and confidence below."""

from typing import TYPE_CHECKING

import numpy as np

from echoviewer.views.colours import OUTSIDE, ramp
from echoviewer.views.legends import Bar

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection

BARS = (Bar("overlap, above the diagonal", "shared", "0", "100%"), Bar("confidence, below it", "trust", "0", "1"))
ROUTES = {
    "direct": "Its own match agrees with the others.",
    "fixed": "It has been fixed, and overrules the others.",
    "dropped": "The others contradict its own match, which is dropped.",
    "through others": "It is reached through other shapes.",
    "apart": "No match connects the two.",
}


def pair_colours(collection: "Collection") -> np.ndarray:
    """(n, n, 3) uint8."""
    above = np.triu(np.ones((len(collection),) * 2, dtype=bool))[..., None]
    tints = np.where(
        above, ramp("shared", (collection.overlaps + collection.overlaps.T) / 2), ramp("trust", collection.confidences)
    )
    tints[np.diag_indices(len(collection))] = OUTSIDE
    return np.round(255 * tints).astype(np.uint8)
