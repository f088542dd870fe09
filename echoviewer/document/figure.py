"""The parts of a figure's settings."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from echomatch_core.errors import InputError
from echoviewer.document.inputs import SideName
from echoviewer.document.part import Part

Style = Literal["paper", "flat", "slides", "dark"]
LookName = Literal["soft", "glossy", "matte", "sunny"]
Palette = Literal["spectrum", "pastel", "vivid", "dusk", "xyz"]
Motion = Literal["turntable", "morph", "trip", "sweep"]
NUMBERS = "numbers"  # as a texture: a numbered grid
MOST_INSETS = 3  # of one pair


class Heading(Part):
    """A row or a column of the grid. Those that are listed come first, in the list's order."""

    name: str
    title: str | None = None  # None: its own
    hidden: bool = False


def in_order(own: Sequence[Heading], chosen: Sequence[Heading]) -> list[Heading]:
    """Those of a grid's own that are chosen, as they are chosen; and then its others."""
    names = [heading.name for heading in own]
    listed = {heading.name: heading for heading in chosen if heading.name in names}
    return [*listed.values(), *(Heading(name=name) for name in names if name not in listed)]


class Spot(Part):
    """A place that has a close-up."""

    pair: str | None = None  # by the name of its row, or a collection's shape by its own; None: the first
    side: SideName = "a"
    vertex: int = Field(ge=0)
    reach: float = Field(default=0.16, ge=0.02, le=0.6)  # half of the frame's side, in the shape's radii

    def vertex_of(self, name: str, count: int) -> int:
        """Of a shape that has so many."""
        if self.vertex >= count:
            raise InputError(f"An inset is at vertex {self.vertex:,} of {name}, which has {count:,} vertices.")
        return self.vertex


class Body(Part):
    """The complete shape that a piece is part of."""

    pair: str | None = None  # by the name of its row; None: every pair
    side: SideName = "a"
    file: str
