"""A collection's boards: its shapes in one set of colours, its fused surface, and its variation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.geometry.axes import axis_vector, best_rotation
from echomatch_core.geometry.mesh import lengths
from echomatch_core.matching.checkpoints import distinct_names
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.gathered import Gathered
from echoviewer.document.figure import Palette
from echoviewer.document.session import GridDisplay, Landmark, Many
from echoviewer.views import colours
from echoviewer.views.boards import Board, Cell, Link
from echoviewer.views.legends import Bar, Legend
from echoviewer.views.painting import PLAIN, Painting, masked
from echoviewer.views.poses import standing_alike
from echoviewer.views.surfaces import form

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection
    from echomatch_core.collection.fusion import FusedShape
    from echomatch_core.collection.landmarks import Landmarks
    from echomatch_core.collection.variation import Variation

PAGE = 20  # shapes that the window shows at once
_MOST_AS_THEY_ARE = 120_000  # vertices in a grid; beyond, it shows the working copies
_MOST_NAMED = 16  # landmarks in a legend
_BACK = (colours.BACK, "back face")
_SWING = 2  # standard deviations, of the modes in a figure


@dataclass(frozen=True, eq=False)
class Grid:
    """A cell's `pair` is its number in the lists."""

    board: Board
    poses: tuple[Floats, ...]  # in the opening view
    sizes: tuple[float, ...]  # the radii, in units that all share
    members: tuple[int | None, ...]  # the collection's shapes
    frames: tuple[Shape, ...] = ()  # if given, the window frames these, so that a slider does not move the view


class GridSubject:
    """A collection, with what has been worked out for drawing it."""

    def __init__(self, gathered: Gathered, palette: Palette = "spectrum") -> None:
        self.gathered, self._palette, self._cache = gathered, palette, Cache()

    @property
    def collection(self) -> "Collection":
        assert self.gathered.collection is not None
        return self.gathered.collection

    @cached_property
    def names(self) -> list[str]:
        return distinct_names([Path(shape.name) for shape in self.gathered.shapes])

    def carried(self, landmarks: Sequence[Landmark], onto: tuple[int, ...] | None = None) -> "Landmarks":
        from echomatch_core.collection.landmarks import carry_landmarks

        given = {landmark.name: dict(landmark.placed) for landmark in landmarks}
        return self._cache.get((tuple(landmarks), onto), lambda: carry_landmarks(self.collection, given, onto=onto))

    def picked(self, point: tuple[int, int], onto: tuple[int, ...] | None = None) -> "Landmarks":
        """A shape's vertex, as a landmark with no name."""
        return self.carried([Landmark(name=" ", placed=(point,))], onto)

    def on_file(self, index: int, shown: Shape, vertex: int) -> int:
        """From a vertex of the shape that stands for a member."""
        is_own = shown is self.gathered.shapes[index]
        return vertex if is_own else int(self.collection.layout.pieces[index].working.to_file[vertex])

    def as_shown(self, index: int, shown: Shape, vertex: int) -> int:
        """From a member's vertex to that of the shape that stands for it; -1 stays."""
        is_own = shown is self.gathered.shapes[index] or vertex < 0
        return vertex if is_own else int(self.collection.layout.pieces[index].working.from_file[vertex])

    def shapes(self, many: Many, paged: bool) -> Grid:
        display, count = many.display, len(self.gathered.shapes)
        first = min(display.page, (count - 1) // PAGE) * PAGE
        members = range(first, min(first + PAGE, count)) if paged else range(count)
        members = members if display.only is None else range(display.only, display.only + 1)
        if self.gathered.collection is None:
            cells = [Cell(0, self.gathered.shapes[index], PLAIN, self.names[index]) for index in members]
            poses = [standing_alike([cell.shape], [np.eye(3)], None, True)[0] for cell in cells]
            return _grid(cells, poses, [1.0] * len(cells), members, ())
        is_coarse = len(members) > 1 and sum(len(self.gathered.shapes[i]) for i in members) > _MOST_AS_THEY_ARE
        cells = [self._cache.get(("cell", i, is_coarse), lambda: self._cell(i, is_coarse)) for i in members]  # noqa: B023
        every = self._poses(display)
        poses = [every[index] for index in members]
        grid = _grid(cells, poses, [self._sizes[index] for index in members], members, (self._legend(many),))
        return replace(grid, board=replace(grid.board, links=tuple(self._dots(many, grid))))

    def _cell(self, index: int, is_coarse: bool) -> Cell:
        piece, groups = self.collection.layout.pieces[index], self.collection.groups
        shape = Shape(piece.rest, piece.working.shape.faces, name=piece.shape.name) if is_coarse else piece.shape
        if index in self.collection.alone:
            return Cell(0, shape, PLAIN, f"{self.names[index]}: belongs with none")
        tints = self._colours(index, piece.points if is_coarse else piece.laid())
        floor = piece.floor if is_coarse else piece.working.on_file(piece.floor)
        group = f" (group {groups.index(self.collection.group_of(index)) + 1})" * (len(groups) > 1)
        return Cell(
            0, shape, masked(shape, ~floor, tints) if floor.any() else Painting((tints,)), self.names[index] + group
        )

    def _colours(self, member: int, points: Floats) -> Floats:
        """Of places in the common pose of that member's group."""

        def pooled() -> Shape:
            pieces = (self.collection.layout.pieces[index] for index in group)
            every = np.concatenate([piece.points[~piece.floor] for piece in pieces])
            return Shape(every[:: len(every) // 4000 + 1], np.empty((0, 3), dtype=int))

        group = self.collection.group_of(member)
        return colours.place_colours(self._cache.get(("pooled", group), pooled), points, self._palette)

    @cached_property
    def _sizes(self) -> list[float]:
        """Within a group, as in its common pose. The largest of each group is 1."""
        layout = self.collection.layout
        radii = np.array([lengths(np.ptp(own.rest, axis=0)) * own.scale for own in layout.pieces])
        return [
            float(radius / radii[layout.references == own].max())
            for radius, own in zip(radii, layout.references, strict=True)
        ]

    def _poses(self, display: GridDisplay) -> dict[int, Floats]:
        def find() -> dict[int, Floats]:
            layout = self.collection.layout
            poses: dict[int, Floats] = {}
            for group in layout.groups:
                reference = int(layout.references[group[0]])
                order = sorted(group, key=lambda index: index != reference)
                pieces = [layout.pieces[index] for index in order]
                turns = [best_rotation(own.rest[~own.floor], own.points[~own.floor]) for own in pieces]
                up = axis_vector(display.up) if display.up else self.gathered.ups.get(reference)
                meshes = [own.working.shape for own in pieces]
                poses |= dict(zip(order, standing_alike(meshes, turns, up, display.fronts), strict=True))
            return poses

        return self._cache.get(("poses", display.up, display.fronts), find)

    def _legend(self, many: Many) -> Legend:
        tints = landmark_colours(len(many.landmarks))
        named = [(tint, own.name) for tint, own in zip(tints, many.landmarks, strict=True)] * (
            len(tints) <= _MOST_NAMED
        )
        grey = self.collection.alone or any(piece.floor.any() for piece in self.collection.layout.pieces)
        meaning = "A place has one colour on every shape" + " of its group" * (len(self.collection.groups) > 1)
        return Legend(
            "One set of colours", f"{meaning}.", (), (*named, *[(colours.OUTSIDE, "unmatched")] * bool(grey), _BACK)
        )

    def _dots(self, many: Many, grid: Grid) -> list[Link]:
        marks = [(self.carried(many.landmarks), landmark_colours(len(many.landmarks)))] if many.landmarks else []
        if many.display.picked:
            members = tuple(index for index in grid.members if index is not None)
            marks.append((self.picked(many.display.picked, members), [colours.MARK]))
        dots = []
        for place, cell in grid.board.cells.items():
            index = grid.members[cell.pair]
            assert index is not None
            for found, tints in marks:
                for name, vertex, tint in zip(found.names, found.vertices[index].tolist(), tints, strict=True):
                    shown = self.as_shown(index, cell.shape, vertex)
                    dots += [Link((place, shown), None, tint, True, name.strip())] * (shown >= 0)
        return dots

    def fused(self, surface: "FusedShape", display: GridDisplay) -> Grid:
        posed, most = self.collection.pose_of(display.fused_as), int(surface.seen.max())
        if display.counts:
            tints = colours.ramp("seen", (surface.seen - 1) / max(most - 1, 1))
            legend = Legend(
                "Fused surface", "All the scans as one.", (Bar("scans that saw it", "seen", "1", str(most)),), (_BACK,)
            )
        else:
            tints = self._colours(posed, surface.common)
            legend = Legend("Fused surface", "All the scans as one, in the colours that they share.", (), (_BACK,))
        caption = f"{len(self.collection.group_of(posed))} scans, in the pose of {self.names[posed]}"
        cell = Cell(0, surface, Painting((tints,)), caption)
        return _grid([cell], [self._poses(display)[posed]], [1.0], [None], (legend,))

    def variation(self, found: "Variation", display: GridDisplay, spread: bool) -> Grid:
        """The mean beside the shape that the sliders make. With `spread` and none moved, the ends of some modes."""
        chosen = {"the sliders' shape": display.modes[: len(found.modes)]}
        if spread := spread and not any(display.modes):
            chosen = {
                f"PC{mode + 1} {'−+'[sign > 0]}{_SWING} SD ({found.shares[mode]:.0%})": (0.0,) * mode + (sign * _SWING,)
                for sign in (-1, 1)
                for mode in range(min(3, len(found.modes)))
            }
        furthest = 3 * float(np.quantile(lengths(found.modes[0]), 0.95)) + 1e-12
        cells = [Cell(0, found.mean, PLAIN, f"mean of {len(found.specimens)}")]
        for caption, deviations in chosen.items():
            shape = found.shape(*deviations)
            tints = colours.ramp("error", lengths(shape.vertices - found.mean.vertices) / furthest)
            cells.append(Cell(0, shape, Painting((tints,)), caption))
        bar = Bar("from the mean, % of its size", "error", "0", f"≥ {100 * furthest:.2g}")
        legend = Legend(
            "Variation", "The specimens' mean, with size taken out, and a shape along its modes.", (bar,), (_BACK,)
        )
        poses = [self._poses(display)[int(self.collection.layout.references[found.specimens[0]])]] * len(cells)
        sizes = [form(cell.shape).radius for cell in cells]
        if not spread:
            return replace(_grid(cells, poses, sizes, [None] * 2, (legend,)), frames=(found.mean,) * 2)
        across = len(cells) // 2 + 1
        places = [(0, 0), *((row, column) for row in (0, 1) for column in range(1, across))]
        board = Board(
            {at: replace(cell, pair=n) for n, (at, cell) in enumerate(zip(places, cells, strict=True))},
            ("",) * across,
            ("", ""),
            (legend,),
        )
        return Grid(board, tuple(poses), tuple(sizes), (None,) * len(cells))


def landmark_colours(count: int) -> list[colours.Colour]:
    """Darker than any colour of a shape."""
    return [
        (r, g, b)
        for r, g, b in colours.from_oklch(np.full(count, 0.45), 0.17, 0.5 + 2.39996 * np.arange(count)).tolist()
    ]


def _grid(
    cells: Sequence[Cell],
    poses: Sequence[Floats],
    sizes: Sequence[float],
    members: Sequence[int | None],
    legends: tuple[Legend, ...],
) -> Grid:
    rows = max(1, round(math.sqrt(len(cells) / 1.4)))
    across = math.ceil(len(cells) / rows)
    placed = {divmod(number, across): replace(cell, pair=number) for number, cell in enumerate(cells)}
    board = Board(placed, ("",) * across, ("",) * math.ceil(len(cells) / across), legends)
    return Grid(board, tuple(poses), tuple(sizes), tuple(members))
