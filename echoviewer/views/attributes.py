"""Labels, landmarks, colours or a texture: on the shape that has them, and as they arrive on the other."""

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Result
from echoviewer.document.session import USUAL_CHECKS
from echoviewer.views import colours
from echoviewer.views.painting import PLAIN, Painting, masked
from echoviewer.views.regions import bled, region_field
from echoviewer.views.subject import Subject

_SQUARES = 16 / USUAL_CHECKS  # along a side of the texture's picture, for each of the display's checks
_OVERLAP = colours.rgb("c4e8d6")


def attribute_painting(subject: Subject, result: Result, side: int) -> Painting:
    attribute, shape = subject.solved.attribute, subject.solved.shapes[side]
    if attribute is None:
        return PLAIN
    if attribute.kind == "landmarks":
        return masked(shape, subject.inside(result, side), _OVERLAP)
    if (carried := attribute_values(subject, result, side)) is None:
        return PLAIN
    if attribute.kind != "texture":
        return masked(shape, *carried)
    return _textured(shape, *carried, subject.display.checks)


def attribute_values(subject: Subject, result: Result, side: int) -> tuple[Mask, Floats] | None:
    """Where it is known, and its (m, 3) colours or (m, 2) texture coordinates; None if no map brings it there."""
    attribute = subject.solved.attribute
    assert attribute is not None
    if attribute.kind == "labels":
        names, numbers = np.unique(attribute.values, return_inverse=True)
        graded = attribute.values.dtype.kind == "f"
        values = colours.ramp("echo", numbers / len(names)) if graded else colours.label_colours(numbers)
    elif attribute.kind == "texture":
        values = np.full((len(subject.solved.shapes[attribute.side]), 2), np.nan)
        values[subject.solved.shapes[attribute.side].faces] = attribute.values
    else:
        values = attribute.values
    if side != attribute.side:
        if not result.side(side).has_map:
            return None
        transfer = subject.transfer(result, attribute.side)
        values = transfer.labels(values, np.nan) if attribute.kind == "labels" else transfer.values(values)
    return ~np.isnan(values[:, 0]), np.nan_to_num(values)


def _textured(shape: Shape, known: Mask, places: Floats, checks: float) -> Painting:
    u, v = bled(shape, places, known).T
    strong = colours.from_oklch(0.62 + 0.15 * v.clip(0, 1), 0.14, 5.5 * u)
    return checkerboard(shape, known, strong, np.stack([u, v], axis=1) * _SQUARES * checks / 2)


def checkerboard(shape: Shape, inside: Mask, strong: Floats, places: Floats) -> Painting:
    """Two squares to each unit of the (m, 2) places."""
    pale, waves = (
        0.68 + 0.37 * strong,
        np.abs((places + 0.25) % 1 - 0.5) - 0.25,
    )  # a triangle wave is linear about its zeros
    return Painting((*[colours.OUTSIDE] * 4, strong, pale, pale, strong), (*waves.T, region_field(shape, inside)))
