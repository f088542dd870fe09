"""A board, drawn: as pixels, or as a PDF whose shapes are pictures and whose words are text."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image

from echomatch_core.errors import InputError
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.storage import replacing
from echoviewer.document.session import Figure
from echoviewer.figures.layout import Page, Posed, lay_out
from echoviewer.figures.lettering import Foot, Frame, Lettering, Marks, Stroke
from echoviewer.figures.notes import notes_of
from echoviewer.figures.render.camera import DRAFT, FILM, FINE, window_of
from echoviewer.figures.render.model import glance, vertex_places
from echoviewer.figures.showing import legend_entries
from echoviewer.figures.staging import Staging
from echoviewer.figures.styles import STYLES
from echoviewer.figures.type import Type
from echoviewer.views.boards import Board, Cell, Place
from echoviewer.views.colours import CLOSE_UPS, rgb
from echoviewer.views.links import placed_links
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.poses import facing

TEXT_WIDTH = 6.875  # inches: a two-column page's, assumed for a figure that is sized in pixels
_OUTLINE = 0.022  # half of its width, in heights of the type
_MOST_PIXELS = 150e6
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class Moment:
    """One frame."""

    board: Board
    angle: float = 0  # by which every shape has turned on its floor
    subtitle: str = ""


@dataclass(frozen=True, eq=False)
class Shot:
    """The pictures of a moment."""

    moment: Moment
    marks: Marks
    cells: dict[Place, np.ndarray]  # RGBA
    close_ups: dict[Rect, np.ndarray]


class Drawing:
    def __init__(
        self,
        board: Board,
        pairs: Sequence[Posed],
        figure: Figure,
        width: int,
        draft: bool = False,
        moments: Sequence[Moment] = (),
        height: int | None = None,
    ) -> None:
        """For a video, `moments` are enough of its own to tell its room and legend, and `height` is its frame's."""
        self.board, self.pairs, self.figure, self._sheet = board, pairs, figure, STYLES[figure.style]
        self.dpi = width / (figure.inches or TEXT_WIDTH)
        self._type = Type(self._sheet.font, figure.points / 72 * self.dpi * self._sheet.text)
        quality = DRAFT if draft else FILM if moments else FINE if width <= 4000 else replace(FINE, samples=2)
        moments = moments or [Moment(board)]
        self.staging = Staging(pairs, figure, quality, turning=any(own.angle for own in moments))
        boards, angles = (list(dict.fromkeys(getattr(own, key) for own in moments)) for key in ("board", "angle"))
        laid_out = partial(
            lay_out, boards, pairs, partial(self.staging.bounds, angles=angles), figure, self._type, width
        )
        with self.staging.cache.holding():
            self.page: Page = laid_out()
            self._foot = self._footed(moments[:: len(moments) // 12 + 1], any(own.subtitle for own in moments))
            if height:
                self.page = laid_out(0.95 * height - self._foot.height)
        used = self.page.bottom + self._foot.height
        self.size, self._top = (width, height or used), ((height or used) - used) // 2
        if height and used > height:
            raise InputError("The figure has too many rows for a video's frame. Use fewer, or leave out their scores.")
        if width * used > _MOST_PIXELS:
            raise InputError(f"The figure would be {width:,} by {used:,} pixels. Use fewer pairs, or less width.")
        self._lettered: tuple[object, Image.Image | None] = None, None

    @property
    def rects(self) -> dict[Place, Rect]:
        return {place: slot.whole for place, slot in self.page.slots.items()}

    def placements(self, moment: Moment) -> dict[Place, Placement]:
        shapes = {place: cell for place, cell in moment.board.cells.items() if cell.matrix is None}
        return {at: self.staging.placement(cell, self.page.slots[at], moment.angle) for at, cell in shapes.items()}

    def _footed(self, moments: Sequence[Moment], subtitled: bool) -> Foot:
        figure, glances, marks, has_ghost = self.figure, [], [], False
        for moment in moments if figure.legend else ():
            placements = self.placements(moment)
            marks += [stroke.colour for stroke in _strokes(moment.board, placements)]
            for place, placement in placements.items():
                cell = moment.board.cells[place]
                has_ghost |= self.staging.ghost(cell) is not None
                for own in (placement, *(own for own, _ in self._close_ups(cell, place, placement))):
                    glances.append(glance(self.staging.model(cell).surface, own.rotation, window_of(own)))
        ghost_on = rgb(self._sheet.page[1:]) if has_ghost else None
        entries = legend_entries(self.board, glances, marks, self.staging.back, ghost_on) * figure.legend
        footnotes = notes_of(self.board, faults_only=not (figure.notes and figure.scores)).footnotes
        return Foot(entries, footnotes, subtitled, self._type, self.page.width)

    def _close_ups(self, cell: Cell, place: Place, placement: Placement) -> list[tuple[Placement, Frame]]:
        found = []
        for own, rect in zip(cell.close_ups, self.page.slots[place].close_ups, strict=False):
            point = vertex_places(cell.shape, cell.painting, np.array([own.vertex]))
            half = own.reach * self.page.scales[cell.pair][own.side] * self.pairs[cell.pair].zoom
            (x, y, _), rotation = placement.project(point)[0], placement.rotation
            is_seen = bool(placement.visible(np.array([own.vertex]))[0]) or cell.painting.moved is not None
            if not is_seen:
                rotation = facing(cell.shape, own.vertex, rotation)
            scale = placement.scale * rect.width / (2 * half)
            across, up = rotation[:2] @ point[0] * scale
            close = Placement(cell.shape, rect, rotation, scale, (rect.centre[0] - across, rect.centre[1] + up))
            spot = Rect(x - half, y - half, 2 * half, 2 * half) if placement.rect.contains(x, y) else None
            found.append((close, Frame(rect, spot, is_seen, CLOSE_UPS[own.number % len(CLOSE_UPS)])))
        return found

    def shot(self, progress: Progress = silent, moment: Moment | None = None, cells: bool = True) -> Shot:
        """Without `cells`, it has only the close-ups."""
        moment, line = moment or Moment(self.board), _OUTLINE * self._type.size
        started, close_ups, frames = {}, {}, []
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool, self.staging.cache.holding():
            placements = self.placements(moment)
            for place, placement in placements.items():
                cell = moment.board.cells[place]
                if cells:
                    started[place] = self.staging.picture(cell, placement, line, pool)
                for close, frame in self._close_ups(cell, place, placement):
                    close_ups[close.rect] = self.staging.picture(cell, close, 1.5 * line, pool, is_close=True)
                    frames.append(frame)
            pictures = {place: started[place].result() for place in tracked(list(started), "Drawing", progress)}
        marks = Marks(tuple(_strokes(moment.board, placements)), tuple(frames), moment.subtitle)
        return Shot(moment, marks, pictures, {rect: own.result() for rect, own in close_ups.items()})

    def picture(self, progress: Progress = silent) -> Image.Image:
        """RGBA."""
        return self.composed(self.shot(progress))

    def composed(self, shot: Shot, clear: bool = False) -> Image.Image:
        """RGBA, on the page unless that is transparent or is asked to be `clear`."""
        page = Image.new("RGBA", self.size, (0, 0, 0, 0) if clear or self.figure.transparent else self._sheet.page)
        for rect, picture in self._pictures(shot):
            page.alpha_composite(Image.fromarray(picture), (round(rect.x), round(rect.y) + self._top))
        words = [(cell.caption, cell.bold, cell.result) for cell in shot.moment.board.cells.values()]
        if self._lettered[0] != (words, shot.marks) or self._lettered[1] is None:
            with matplotlib.rc_context(plain_settings()):
                canvas = FigureCanvasAgg(self._canvas(shot)[0])
                canvas.draw()
            self._lettered = (words, shot.marks), Image.fromarray(np.asarray(canvas.buffer_rgba()))
        return Image.alpha_composite(page, self._lettered[1])  # type: ignore[arg-type]

    def on_page(self, picture: Image.Image) -> Image.Image:
        """RGB."""
        return Image.alpha_composite(Image.new("RGBA", picture.size, self._sheet.page), picture).convert("RGB")

    def as_saved(self, picture: Image.Image) -> Image.Image:
        """With no alpha unless the page is transparent: some publishers refuse it."""
        return picture if self.figure.transparent else self.on_page(picture)

    def write(self, path: Path, progress: Progress = silent) -> None:
        """A PNG or a PDF."""
        with replacing(path) as scratch:
            self.save(self.shot(progress), scratch)

    def save(self, shot: Shot, path: Path) -> None:
        if path.suffix.lower() != ".pdf":
            return self.as_saved(self.composed(shot)).save(path, dpi=(self.dpi, self.dpi))
        with matplotlib.rc_context(plain_settings()):
            canvas, axes = self._canvas(shot)
            for rect, picture in self._pictures(shot):
                pixels, extent = self.as_saved(Image.fromarray(picture)), (rect.x, rect.right, rect.bottom, rect.y)
                axes.imshow(np.asarray(pixels), extent=extent, aspect="auto", interpolation="none", zorder=-1)
            page = "none" if self.figure.transparent else self._sheet.page
            canvas.savefig(path, format="pdf", facecolor=page, metadata={"CreationDate": None})

    def _pictures(self, shot: Shot) -> list[tuple[Rect, np.ndarray]]:
        return [*((self.page.slots[place].rect, own) for place, own in shot.cells.items()), *shot.close_ups.items()]

    def _canvas(self, shot: Shot) -> tuple[Canvas, Axes]:
        (width, height), top = self.size, self._top
        canvas = Canvas(figsize=((width + 0.01) / self.dpi, (height + 0.01) / self.dpi), dpi=self.dpi, facecolor="none")
        axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height - top, -top), autoscale_on=False)
        axes.set_axis_off()
        Lettering(axes, self.page, self.figure, self._sheet, self._type).draw(shot.moment.board, shot.marks, self._foot)
        return canvas, axes


def _strokes(board: Board, placements: dict[Place, Placement]) -> list[Stroke]:
    """A plain line with an end out of sight is left out."""
    strokes = []
    for link, ends, seen in placed_links(board, placements):
        if link.bold or all(seen):
            along, span = np.linspace(0, link.drawn, 33 if link.arc else 2)[:, None], ends[-1] - ends[0]
            path = ends[0] + along * span + 4 * link.arc * along * (1 - along) * span[::-1] * (1, -1)
            seen[1:] = [own or link.drawn < 1 for own in seen[1:]]
            strokes.append(Stroke(tuple(map(tuple, path.tolist())), tuple(seen), link.colour, link.bold))
    return strokes


def plain_settings() -> dict:
    """Matplotlib's own defaults, whatever the user's matplotlibrc says; and fonts that stay text."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    return defaults | {"pdf.fonttype": 42, "image.composite_image": False, "text.hinting": "none"}
