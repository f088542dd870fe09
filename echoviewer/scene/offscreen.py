"""Pictures of any size from a hidden Polyscope. A live window cannot do this: it needs a process of its own."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from echoviewer.scene.context import start_polyscope
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.surfaces import Surface

if TYPE_CHECKING:
    from echoviewer.scene.stage import Stage

_TILE = 768  # pixels; the framebuffer never changes size, which can hang under X


@cache
def _started() -> None:
    start_polyscope(_TILE, _TILE, offscreen=True)
    import polyscope as ps

    ps.screenshot_to_buffer(transparent_bg=True)  # the first one refreshes every mesh, which would drop our normals


@cache
def _stage(lit: bool) -> "Stage":
    _started()
    from echoviewer.scene.stage import Stage

    return Stage(lit)


def render(surface: Surface, placement: Placement, lit: bool, oversample: int, line: float) -> Image.Image:
    """RGBA, of the placement's rectangle. Each sample is opaque or clear, so shrinking leaves no halo."""
    stage = _stage(lit)
    import polyscope as ps

    tile, rect = ps.get_buffer_size()[0], placement.rect
    width, height = round(rect.width) * oversample, round(rect.height) * oversample
    picture = np.zeros((height, width, 4), dtype=np.uint8)
    points = (placement.project(surface.points)[:, :2] - (rect.x, rect.y)) * oversample
    low = np.floor(points.min(axis=0) - 4 * line * oversample).clip(0, (width, height)).astype(int)
    high = np.ceil(points.max(axis=0) + 4 * line * oversample).clip(0, (width, height)).astype(int)
    for top in range(low[1], high[1], tile):
        for left in range(low[0], high[0], tile):
            x, y = (np.array(placement.origin) - (rect.x, rect.y)) * oversample - (left, top)
            moved = replace(
                placement, rect=Rect(-1e9, -1e9, 2e9, 2e9), scale=placement.scale * oversample, origin=(x, y)
            )
            stage.show([(surface, moved)], (tile, tile), line * oversample)
            part = picture[top : top + tile, left : left + tile]
            part[:] = ps.screenshot_to_buffer(transparent_bg=True)[: part.shape[0], : part.shape[1]]
    stage.show([], (tile, tile))
    return Image.fromarray(picture).resize((width // oversample, height // oversample), Image.Resampling.LANCZOS)
