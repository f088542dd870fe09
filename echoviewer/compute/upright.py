"""Which way people and animals stand, for posing them."""

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import best_similarity
from echomatch_core.matching.matcher import Matcher
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.methods import matcher_of
from echoviewer.compute.solved import Solved
from echoviewer.document.session import Column

_LIKE_A_BODY = 0.3  # parts of people and four-legged animals have about 0.6, and boots, skulls and spiders under 0.2


def recorded_ups(solved: Solved) -> tuple[Floats, Floats] | None:
    """By the first column that can tell."""
    return next(filter(None, (result.match.ups for result in solved.results)), None)


def compass_ups(shapes: tuple[Shape, Shape], cache: Cache) -> tuple[Floats, Floats] | None:
    """By the checkpoint for people and animals, if it takes the shapes for such. A floor tells it better."""
    if any(map(find_floor, shapes)):
        return None
    bodies = matcher_of(Column(checkpoint="bodies"), cache)
    if np.mean([_likeness(bodies, shape) for shape in shapes]) < _LIKE_A_BODY:
        return None
    up_a, up_b = map(bodies.up, shapes)
    return None if up_a is None or up_b is None else (up_a, up_b)


def _likeness(bodies: Matcher, shape: Shape) -> float:
    """How much of the spread of its vertices' places on the upright template is explained by turning it as a whole."""
    from echomatch_core.model.echomatch import EchoMatch
    from echomatch_core.model.encoding import Encoding

    encoding, model = bodies.encode(shape), bodies.model
    assert isinstance(encoding, Encoding) and isinstance(model, EchoMatch) and model.compass is not None
    points, places = encoding.working.shape.vertices, encoding.features @ model.compass.cpu().numpy()
    misses = best_similarity(points, places)(points) - places
    return float(1 - misses.var(axis=0).sum() / places.var(axis=0).sum())
