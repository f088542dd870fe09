"""A figure's preview, with enough of its shapes to click on them, and to sketch them while they are dragged."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echoviewer.document.figure import Heading
from echoviewer.views.boards import Place
from echoviewer.views.colours import NO_TRUTH
from echoviewer.views.placement import Rect

_LAMP = np.array([-0.35, 0.55, 0.76])


@dataclass(frozen=True, eq=False)
class Dots:
    """Points spread over a shape's form."""

    points: Floats
    normals: Floats
    colours: Floats
    vertices: Indices  # the file's nearest
    spacing: float


@dataclass(frozen=True, eq=False)
class Handle:
    """One cell, in the preview's pixels."""

    rect: Rect
    pair: int
    side: int
    poses: tuple[Floats, Floats]  # of its pair
    scale: float
    origin: tuple[float, float]
    up: Floats  # its floor's normal
    dots: Dots | None

    def projected(self, rotation: Floats) -> Floats:
        assert self.dots is not None
        return self.dots.points @ rotation.T * (self.scale, -self.scale, self.scale) + (*self.origin, 0)

    def vertex_at(self, x: float, y: float) -> int | None:
        """The one that is seen at a pixel."""
        if self.dots is None:
            return None
        projected, reach = self.projected(self.poses[self.side]), 2 * self.dots.spacing * self.scale
        gaps = np.hypot(projected[:, 0] - x, projected[:, 1] - y)
        if not len(near := np.flatnonzero(gaps < reach)):
            return None
        near = near[projected[near, 2] > projected[near, 2].max() - 3 * reach]
        return int(self.dots.vertices[near[gaps[near].argmin()]])

    def sketch(self, picture: np.ndarray, spin: Floats) -> None:
        """Over its own part of the picture: its dots, turned further, the nearest last, over those that face away."""
        assert self.dots is not None
        rect, rotation = self.rect, spin @ self.poses[self.side]
        part = picture[round(rect.y) : round(rect.bottom), round(rect.x) : round(rect.right)]
        part[:] = picture[-1, 0]
        size = max(2, round(2.1 * self.dots.spacing * self.scale))
        projected, normals = self.projected(rotation), self.dots.normals @ rotation.T
        corners = (projected[:, :2] - (rect.x, rect.y) - size / 2).round().astype(int)
        rows = np.lexsort((projected[:, 2], normals[:, 2] > -0.25))
        rows = rows[((corners[rows] >= 0) & (corners[rows] <= np.subtract(part.shape[1::-1], size))).all(axis=1)]
        colours = np.where(normals[rows, 2:] < -0.25, NO_TRUTH, self.dots.colours[rows])
        shaded = np.full((len(rows), 4), 255, dtype=np.uint8)
        shaded[:, :3] = 255 * colours * (0.62 + 0.38 * np.abs(normals[rows] @ _LAMP).clip(max=1))[:, None]
        down, across = np.indices((size, size)).reshape(2, -1)
        part.view(np.uint32)[corners[rows, 1:] + down, corners[rows, :1] + across, 0] = shaded.view(np.uint32)


@dataclass(frozen=True, eq=False)
class Preview:
    picture: np.ndarray  # RGBA
    size: tuple[int, int]  # about that of the figure
    cells: dict[Place, Handle]
    names: list[str]  # of its pairs, or of a collection's shapes
    rows: list[Heading]  # the grid's own, before the figure's settings arrange them
    columns: list[Heading]
    has_ghosts: list[list[bool]]  # of each pair's shapes

    def cell_at(self, x: float, y: float) -> Handle | None:
        return next((cell for cell in self.cells.values() if cell.rect.contains(x, y)), None)

    def sketched(self, spins: Mapping[tuple[int, int], Floats]) -> np.ndarray:
        """With the shape at each (pair, side) turned by its spin."""
        picture = self.picture.copy()
        for cell in self.cells.values():
            if (cell.pair, cell.side) in spins:
                cell.sketch(picture, spins[cell.pair, cell.side])
        return picture
