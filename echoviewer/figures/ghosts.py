"""The complete body that a piece was cut from."""

from contextlib import suppress

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.loading import load_file
from echoviewer.compute.solved import Request, Result, Solved
from echoviewer.compute.solving import solve
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import DEMO, Column
from echoviewer.figures.render.model import has_border
from echoviewer.views.bent import surface_distances
from echoviewer.views.surfaces import form

_ON_IT = 0.02  # of a piece's radius: how far most of it may be from a body that shares its frame


def ghost_of(solved: Solved, side: int, file: str | None, cache: Cache, progress: Progress) -> Shape | None:
    """In the piece's frame. With no file: the shape before its crop, or the other shape if that one is complete."""
    piece, name, other = solved.shapes[side], solved.request.inputs.shown[side], solved.shapes[1 - side]
    if file:
        body = load_file(file, cache)
        return body if _lies_on(piece, body) else _laid_under(name, file, cache, progress)
    if name in DEMO:
        from echomatch_core.datasets.demo import demo_bodies

        return cache.get("demo bodies", demo_bodies)[DEMO.index(name)]
    if piece.used.sum() < solved.files[side].used.sum():
        return solved.files[side]
    if not _is_closed(other) or _is_closed(piece):
        return None
    if _lies_on(piece, other):
        return other
    for result in filter(None, (solved.truth_as_result(), *solved.results)):
        with suppress(InputError):  # its map may run the other way only
            return _bent(solved, result, 1 - side)
    return _laid_under(name, solved.request.inputs.shown[1 - side], cache, progress)


def _is_closed(shape: Shape) -> bool:
    return not shape.is_cloud and not has_border(shape)


def _lies_on(piece: Shape, body: Shape) -> bool:
    base = form(piece)
    gaps = surface_distances(piece.vertices[base.used[:: len(base.used) // 1000 + 1]], body)
    return bool(np.quantile(gaps, 0.9) < _ON_IT * base.radius)


def _bent(solved: Solved, result: Result, side: int) -> Shape:
    shape = solved.shapes[side]
    return Shape(solved.registered(result, side, 0.5), shape.faces, name=shape.name, cropped=shape.cropped)


def _laid_under(piece: str, file: str, cache: Cache, progress: Progress) -> Shape:
    """A body in another frame or pose is matched with the piece, and bent onto it."""
    solved = solve(Request(Inputs(a=piece, b=file), (Column(checkpoint="default"),)), cache, progress, posed=False)
    try:
        return _bent(solved, solved.results[0], 1)
    except InputError as error:
        raise InputError(f"{file}: cannot be the ghost of {piece}, since no part of it matches that.") from error
