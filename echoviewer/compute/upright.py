"""Which way people and animals stand, for posing them."""

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy
from echoviewer.compute.methods import matcher_of
from echoviewer.compute.solved import Solved
from echoviewer.document.session import Column

_LIKE_A_BODY = 0.3


def recorded_ups(solved: Solved) -> tuple[Floats, Floats] | None:
    """By the first column that can tell."""
    return next(filter(None, (result.match.ups for result in solved.results)), None)


def compass_ups(shapes: tuple[Shape, Shape], cache: Cache) -> tuple[Floats, Floats] | None:
    """By the checkpoint for people and animals, if it takes the shapes for such. A floor tells it better."""
    from echomatch_core.methods.body_plan import likeness  # which imports torch

    if any(find_floor(working_copy(shape, "centred").shape) for shape in shapes):
        return None
    bodies = matcher_of(Column(checkpoint="bodies"), cache)
    if np.mean([likeness(bodies.method, shape, cache) for shape in shapes]) < _LIKE_A_BODY:
        return None
    up_a, up_b = map(bodies.up, shapes)
    return None if up_a is None or up_b is None else (up_a, up_b)
