"""What a working copy has done to each of its file's vertices."""

from enum import IntEnum

import numpy as np

from echomatch_core.arrays import Indices


class Mend(IntEnum):
    """From `HIDDEN` on, a vertex is set aside: no match is found on it. From `STRAY` on, it is never in an overlap."""

    NONE = 0
    SMOOTHED = 1  # and nothing else
    WELDED = 2
    CUT = 3  # it stays, but a false face that held it does not
    HIDDEN = 4
    STRAY = 5
    INVALID = 6  # a pixel with no depth, at the origin or at the camera


_NOTES = {
    Mend.INVALID: "set aside {:,} invalid {}, at the origin or the camera",
    Mend.STRAY: "set aside {:,} stray {}",
    Mend.HIDDEN: "set aside {:,} {} of hidden surface",
}


def set_aside_notes(mends: Indices, what: str) -> tuple[str, ...]:
    counts = np.bincount(mends, minlength=len(Mend))
    return tuple(note.format(counts[mend], what) for mend, note in _NOTES.items() if counts[mend])
