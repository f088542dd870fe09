"""A figure's cells as models on their floors, and their pictures. What one frame of a video found serves the next."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from echomatch_core.arrays import Floats
from echomatch_core.shapes.cache import Cache
from echoviewer.document.session import Figure
from echoviewer.figures.layout import Posed, Slot
from echoviewer.figures.render.camera import Quality, ghostly, light_on, model_picture, shadow_picture
from echoviewer.figures.render.light import Stand
from echoviewer.figures.render.model import Model, Solid, ghost_model, model_of, solid_of
from echoviewer.figures.render.studio import Studio, floor_normal, resting_normal
from echoviewer.figures.styles import LOOKS, STYLES
from echoviewer.views.boards import Cell
from echoviewer.views.colours import rgb
from echoviewer.views.placement import Placement
from echoviewer.views.surfaces import form

_EDGE = 0.012  # in radii, around a shape
_MOST_BOUNDED = 30_000  # points that are turned to find the room of a turntable
_SHADOW_ROOM = 0.3, 0.2  # in radii: the height whose shadow gets room, and a margin
_GHOST_SHADOW = 0.4


class Staging:
    """Everything is kept for as long as the next frame goes on using it."""

    def __init__(self, pairs: Sequence[Posed], figure: Figure, quality: Quality, turning: bool) -> None:
        self._turning = turning
        self._pairs, self._figure, self._quality, self._sheet = pairs, figure, quality, STYLES[figure.style]
        self.cache, self.back = Cache(limit=0), rgb(figure.back[1:])

    def level(self, cell: Cell) -> Floats:
        """The normal of a level floor."""
        return floor_normal(cell.shape, self._pairs[cell.pair].poses[cell.side])

    def _studio(self, cell: Cell) -> Studio:
        """Its floor meets the feet of the shape at rest, or of its ghost. A turntable's must be level."""
        sheet, figure, up = self._sheet, self._figure, self.level(cell)

        def resting() -> Floats:
            whole = form(cell.ghost or cell.shape)
            return resting_normal(whole.points[whole.used] @ self._pairs[cell.pair].poses[cell.side].T, up)

        up = up if self._turning else self.cache.get(("floor", cell.pair, cell.side), resting)
        return Studio(LOOKS[figure.look] if sheet.lit else None, up, figure.light, sheet.shadow * figure.shadow)

    def model(self, cell: Cell) -> Model:
        make = partial(model_of, cell.shape, cell.painting, self._figure.outline, cell.texture)
        return self.cache.get(("model", cell.shape, cell.painting), make)

    def ghost(self, cell: Cell) -> Model | None:
        """A piece that has moved has left its body."""
        if (ghost := cell.ghost) is None or cell.painting.moved is not None:
            return None
        return self.cache.get(("ghost", cell.shape, ghost), lambda: ghost_model(cell.shape, ghost))

    def _solids(self, cell: Cell) -> list[Solid]:
        """Its own, and any ghost's."""
        is_at_rest = cell.painting.moved is None and cell.painting.laid is None
        make = partial(solid_of, cell.shape, cell.painting, self._figure.outline)
        solids = [self.cache.get(("solid", cell.shape, is_at_rest or cell.painting), make)]
        if ghost := self.ghost(cell):
            solids.append(self.cache.get(("solid", ghost), lambda: Solid(ghost.surface)))
        return solids

    def stands(self, cell: Cell, angle: float = 0) -> list[Stand]:
        """Turned about the floor's normal. The floor lies under the lowest point that is drawn, wherever that went."""
        studio, solids = self._studio(cell), self._solids(cell)
        rotation = Rotation.from_rotvec(angle * studio.up).as_matrix() @ self._pairs[cell.pair].poses[cell.side]
        floor = min(float((solid.points @ (studio.up @ rotation)).min()) for solid in solids)
        faint = replace(studio, shadow=_GHOST_SHADOW * studio.shadow)
        return [Stand(solid, rotation, floor, own) for solid, own in zip(solids, (studio, faint), strict=False)]

    def bounds(self, cell: Cell, angles: Sequence[float]) -> Floats:
        """(2, 2) the lowest and the highest x and y of all that it draws, from the floor under its middle."""

        def find() -> Floats:
            corners = []
            for stand in (stand for angle in angles for stand in self.stands(cell, angle)):
                points = stand.solid.points[:: len(stand.solid.points) // _MOST_BOUNDED + 1 if len(angles) > 1 else 1]
                turned = points @ stand.rotation.T - stand.floor * stand.studio.up
                edge = _EDGE * min(len(angles), 3)
                corners += [turned[:, :2].min(axis=0) - edge, turned[:, :2].max(axis=0) + edge]
                corners += list(stand.studio.shadow_bounds(turned, 0, *_SHADOW_ROOM)) if stand.studio.shadow else []
            return np.stack([np.min(corners, axis=0), np.max(corners, axis=0)])

        return self.cache.get(("bounds", cell.pair, cell.side, *self._solids(cell), len(angles)), find)

    def placement(self, cell: Cell, slot: Slot, angle: float = 0) -> Placement:
        stand = self.stands(cell, angle)[0]
        x, y = slot.origin - stand.floor * stand.studio.up[:2] * (slot.scale, -slot.scale)
        return Placement(cell.shape, slot.rect, stand.rotation, slot.scale, (x, y))

    def picture(self, cell: Cell, placement: Placement, line: float, pool: Executor, is_close: bool = False) -> Future:
        """Of the RGBA bytes of the shape over its ghost and their shadows. A close-up has the shape alone."""
        rect, quality = placement.rect, self._quality
        stands = self.stands(cell)[: 1 if is_close else 2]
        stands = [replace(own, rotation=placement.rotation) for own in stands]
        offset = np.round(np.subtract(placement.origin, (rect.x, rect.y)), 3)
        view = (placement.rotation.tobytes(), placement.scale, *offset, rect.width, rect.height)

        def started(key: Hashable, work: Callable[..., Any], *given: Any) -> Future:
            return self.cache.get((key, view), lambda: pool.submit(work, *given))

        def drawn(model: Model, stand: Stand, light: Future, is_ghost: bool) -> np.ndarray:
            back = (1, 1, 1) if is_ghost else self.back
            picture = model_picture(model, placement, stand.studio, light.result(), back, line, quality)
            return ghostly(picture) if is_ghost else picture

        shadows: list[Future] = []
        layers: list[Future] = []
        for stand, model in zip(stands, (self.model(cell), self.ghost(cell)), strict=False):
            if stand.studio.look:
                stand.solid.prepare()
            if stand.studio.shadow and not is_close:
                shadows.append(started(("shadow", stand.solid), shadow_picture, stand, placement, quality))
            light = started(("light", stand.solid), light_on, stand, placement, quality)
            layers.insert(0, started(model, drawn, model, stand, light, stand is not stands[0]))
        return started((*shadows, *layers), _stacked, shadows, layers)


def _stacked(shadows: list[Future], layers: list[Future]) -> np.ndarray:
    """A pool starts its jobs in order, so those that this waits for have begun."""
    ground = np.zeros_like(layers[0].result())
    for shadow in shadows:
        ground[..., 3] = np.maximum(ground[..., 3], shadow.result())
    picture = Image.fromarray(ground)
    for layer in layers:
        picture = Image.alpha_composite(picture, Image.fromarray(layer.result()))
    return np.asarray(picture)
