"""A board, drawn: as pixels, or as a PDF whose shapes are pictures and whose words are text."""

from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.cache import Cache
from echoviewer.document.session import Figure
from echoviewer.figures.layout import Posed, lay_out
from echoviewer.figures.lettering import Lettering
from echoviewer.figures.shadows import shadow
from echoviewer.figures.styles import LOOKS
from echoviewer.scene.offscreen import render
from echoviewer.views.boards import Board, Place
from echoviewer.views.surfaces import painted_surface

TEXT_WIDTH = 6.875  # inches: a two-column page's, assumed for a figure that is sized in pixels
_TYPE_POINTS = 9.0
_MOST_PIXELS = 150e6
Cells = dict[Place, Image.Image]


class Drawing:
    def __init__(self, board: Board, pairs: list[Posed], figure: Figure, width: int, oversample: int = 3) -> None:
        self._board, self._figure, self._look = board, figure, LOOKS[figure.style]
        self.dpi = width / (figure.inches or TEXT_WIDTH)
        text = _TYPE_POINTS / 72 * self.dpi * self._look.text
        self._page = lay_out(board, pairs, figure, width, text, self._look.shadow > 0)
        self._lettering = Lettering(board, self._page, figure, self._look)
        self.size = width, self._lettering.height
        if width * self.size[1] > _MOST_PIXELS:
            raise InputError(
                f"The figure would be {width:,} by {self.size[1]:,} pixels. Use fewer pairs, or less width."
            )
        self._oversample = min(oversample, 2) if width > 4000 else oversample
        self._surfaces = Cache()  # for the frames of a turntable

    def cells(self, progress: Progress, frame: int = 0) -> Cells:
        """Each shape over its shadow, on a clear ground."""
        pictures: Cells = {}
        shadows: dict[tuple[int, ...], Image.Image] = {}
        for place, cell in tracked(list(self._board.cells.items()), "Drawing", progress):
            if cell.matrix is None:
                placement, line = self._page.frames[frame][place], 0.045 * self._page.text
                surface = self._surfaces.get(cell, partial(painted_surface, cell.shape, cell.painting))
                picture = render(surface, placement, self._look.lit, self._oversample, line)
                if self._look.shadow and not cell.painting.laid:  # what is laid on it may reach under its floor
                    key = (place[0], cell.side, cell.pair)
                    shadows[key] = shadows.get(key) or shadow(placement, self._look.shadow)
                    picture = Image.alpha_composite(shadows[key], picture)
                pictures[place] = picture
        return pictures

    def picture(self, cells: Cells, frame: int = 0) -> Image.Image:
        """RGBA."""
        page = Image.new("RGBA", self.size, (0, 0, 0, 0) if self._figure.transparent else self._look.page)
        for place, picture in cells.items():
            rect = self._page.frames[frame][place].rect
            page.alpha_composite(picture, (round(rect.x), round(rect.y)))
        with matplotlib.rc_context(plain_settings()):
            canvas = FigureCanvasAgg(self._lettered(frame)[0])
            canvas.draw()
        page.alpha_composite(Image.fromarray(np.asarray(canvas.buffer_rgba())))
        return page

    def write_pdf(self, cells: Cells, path: Path) -> None:
        with matplotlib.rc_context(plain_settings()):
            canvas, axes = self._lettered(0)
            for place, picture in cells.items():
                rect = self._page.frames[0][place].rect
                if not self._figure.transparent:  # some publishers refuse transparency
                    picture = Image.alpha_composite(Image.new("RGBA", picture.size, self._look.page), picture).convert(
                        "RGB"
                    )
                extent = (rect.x, rect.right, rect.bottom, rect.y)
                axes.imshow(np.asarray(picture), extent=extent, aspect="auto", interpolation="none", zorder=-1)
            page = "none" if self._figure.transparent else self._look.page
            canvas.savefig(path, format="pdf", facecolor=page, metadata={"CreationDate": None})

    def _lettered(self, frame: int) -> tuple[Canvas, Axes]:
        width, height = self.size
        canvas = Canvas(figsize=((width + 0.01) / self.dpi, (height + 0.01) / self.dpi), dpi=self.dpi, facecolor="none")
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
        axes.set_axis_off()
        self._lettering.draw(axes, self._page.frames[frame])
        return canvas, axes


def plain_settings() -> dict:
    """Matplotlib's own defaults, whatever the user's matplotlibrc says; and fonts that stay text."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return defaults | {"pdf.fonttype": 42, "image.composite_image": False, "text.hinting": "none"}
