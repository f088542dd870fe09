"""What was mended in a shape, and what was set aside."""

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.shapes.mends import Mend
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy
from echoviewer.views.colours import OUTSIDE, Colour, rgb
from echoviewer.views.painting import PLAIN, Laid, Painting
from echoviewer.views.surfaces import form

SWATCHES: dict[Mend, tuple[Colour, str]] = {
    Mend.NONE: (OUTSIDE, "as it was"),
    Mend.SMOOTHED: (rgb("f0e442"), "smoothed"),
    Mend.WELDED: (rgb("009e73"), "welded"),
    Mend.CUT: (rgb("e69f00"), "faces cut"),
    Mend.HIDDEN: (rgb("56b4e9"), "hidden"),
    Mend.STRAY: (rgb("d9381e"), "stray"),
    Mend.INVALID: (rgb("a0439f"), "invalid"),
}


def has_mends(copy: WorkingCopy) -> bool:
    return copy.mends is not None and bool(copy.mends.any())


def mend_colours(copy: WorkingCopy) -> Floats:
    """(m, 3) for the file's vertices."""
    mends = np.zeros(len(copy.from_file), dtype=np.uint8) if copy.mends is None else copy.mends
    return np.array([SWATCHES[mend][0] for mend in Mend])[mends]


def mends_painting(shape: Shape, copy: WorkingCopy) -> Painting:
    """Over one half of any hidden surface the outside is left away, and that surface shows from both of its sides."""
    if copy.mends is None:
        return PLAIN
    painting, hidden = Painting((mend_colours(copy),)), copy.mends == Mend.HIDDEN
    if hidden[form(shape).used].sum() < 3:
        return painting
    along = shape.vertices[:, np.ptp(shape.vertices[hidden], axis=0).argmax()]
    opened = ~hidden & (along > np.median(along[hidden]))
    return Painting(painting.layers, laid=Laid(shape, shape.vertices, painting, opened, ~hidden, mirrored=True))
