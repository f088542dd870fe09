"""Colours on one shape, in regions with crisp borders."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.shapes.shape import Shape
from echoviewer.views.colours import OUTSIDE, Colour
from echoviewer.views.regions import bled, region_field


@dataclass(frozen=True, eq=False)
class Painting:
    """A point takes the layer whose bit i says whether field i is positive there."""

    layers: tuple[Floats | Colour, ...]  # 2 ** len(fields), each (m, 3) or one colour
    fields: tuple[Floats, ...] = ()  # each (m,)
    outline: Floats | None = None  # (m,) a field whose zero line is drawn
    moved: Floats | None = None  # (m, 3) how far each vertex is drawn from its place
    laid: "Laid | None" = None
    stand_in: Shape | None = None  # in the window: a sketch lies on this, in the place of a large shape
    finished: "Callable[[], tuple[Painting, str]] | None" = None  # gives what a sketch stands for, and its caption

    def vertex_colours(self, count: int) -> Floats:
        stacked = np.stack([np.broadcast_to(layer, (count, 3)) for layer in self.layers])
        own = sum(((field > 0) << bit for bit, field in enumerate(self.fields)), np.zeros(count, dtype=np.int64))
        return stacked[own, np.arange(count)]


@dataclass(frozen=True, eq=False)
class Laid:
    """Another shape, drawn on a painted one."""

    shape: Shape
    places: Floats  # (m, 3) in the frame of the shape that it lies on
    painting: Painting
    covered: Mask  # (n,) of that shape: they are not drawn, since two surfaces in one place would flicker
    hidden: Mask  # (m,) of this one
    mirrored: bool = False


PLAIN = Painting((OUTSIDE,))


def masked(shape: Shape, inside: Mask, within: Floats | Colour, without: Colour = OUTSIDE) -> Painting:
    layer = bled(shape, within, inside) if isinstance(within, np.ndarray) else within
    return Painting((without, layer), (region_field(shape, inside),))
