"""What goes in which cell. The window and the figures lay out the same boards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Result
from echoviewer.document.session import View
from echoviewer.views import colours
from echoviewer.views.bent import bend_of
from echoviewer.views.catalogue import TITLES, TRANSFERS, obstacle
from echoviewer.views.colours import Colour
from echoviewer.views.legends import Legend, legend
from echoviewer.views.painting import PLAIN, Painting
from echoviewer.views.paintings import paint, reference
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import drawn_points
from echoviewer.views.wording import error_words

Place = tuple[int, int]  # row and column
Painter = Callable[[View, Subject, Result, int], Painting]


@dataclass(frozen=True)
class CloseUp:
    """An inset of a figure."""

    number: int  # among its pair's
    vertex: int
    reach: float  # half of its frame's side, in the radii of the pair's shape at `side`
    side: int


@dataclass(frozen=True, eq=False)
class Cell:
    side: int
    shape: Shape
    painting: Painting
    caption: str = ""  # its scores
    matrix: Floats | None = None  # drawn in place of the shape
    pair: int = 0  # in a figure of several pairs
    result: Result | None = None  # the column that it shows; None for the truth, or a shape alone
    view: View | None = None
    is_truth: bool = False
    bold: tuple[str, ...] = ()  # the parts of its caption that a figure sets in bold
    texture: np.ndarray | None = None  # in a figure: an RGB picture, whose coordinates the painting then holds
    ghost: Shape | None = None  # in a figure: the complete body, in the shape's frame
    close_ups: tuple[CloseUp, ...] = ()


@dataclass(frozen=True)
class Link:
    """A line from a vertex in one cell to a vertex in another; a dot alone if there is no end."""

    start: tuple[Place, int]
    end: tuple[Place, int] | None
    colour: Colour
    bold: bool = False
    label: str = ""
    drawn: float = 1.0  # in a video: how far along the line its end has come
    arc: float = 0  # and how far it bows to its left, over its length


@dataclass(frozen=True, eq=False)
class Board:
    cells: dict[Place, Cell]
    column_titles: tuple[str, ...]
    row_titles: tuple[str, ...]
    legends: tuple[Legend, ...]
    links: tuple[Link, ...] = ()
    column_names: tuple[str, ...] = ()  # by which a figure's settings know them, if not by their titles
    headings: dict[Place, tuple[str, int]] = field(default_factory=dict)  # in a figure: over so many cells from there

    def points(self, shape: Shape, side: int, pair: int = 0) -> Floats:
        """(p, 3) all that the cells of one shape must have room for."""
        return drawn_points(shape, (c.painting for c in self.cells.values() if (c.side, c.pair) == (side, pair)))


def shown_view(subject: Subject) -> View:
    """The chosen view, or the opening one while that has nothing to show."""
    view = subject.display.view
    return "colour" if obstacle(view, subject.solved) or (view == "trip" and not subject.picked) else view


def shown_columns(subject: Subject, view: View) -> list[Result]:
    results, display = subject.solved.results, subject.display
    if display.only is not None and display.only < len(results):
        return [results[display.only]]
    wanted = len(results) > 1 if display.truth_column is None else display.truth_column
    has_truth = wanted and view not in ("error", "features", "fmap", "tuned")
    return [*([subject.truth] if subject.truth and has_truth else []), *results]


def waiting_board(subject: Subject) -> Board:
    """The two shapes, before there is a match."""
    cells = {(0, side): Cell(side, shape, PLAIN) for side, shape in enumerate(subject.solved.shapes)}
    return Board(cells, ("A", "B"), ("",), ())


def current_board(subject: Subject, painter: Painter = paint) -> Board:
    """One column: A beside B. Several: a column each, with A above B."""
    if not subject.solved.results:
        return waiting_board(subject)
    view = shown_view(subject)
    results = shown_columns(subject, view)
    if view == "fmap":
        matrices = {(0, index): _cell(view, subject, result, subject.source) for index, result in enumerate(results)}
        names = tuple(result.label for result in results)
        return Board(matrices, tuple(map(subject.title, results)), ("",), (legend(view, subject),), (), names)
    if view == "difference":
        first, second = subject.compared
        each: View = "error" if subject.solved.truth else "overlap"
        groups = [
            (each, first, subject.title(first)),
            (each, second, subject.title(second)),
            (view, second, "Difference"),
        ]
    elif view == "both":
        kinds: tuple[View, ...] = ("echo", "overlap")
        groups = [
            (kind, result, TITLES[kind] if len(results) == 1 else f"{subject.title(result)}: {kind}")
            for result in results
            for kind in kinds
            if kind == "overlap" or result.match.a.echo is not None
        ]
    else:
        groups = [(view, result, subject.title(result)) for result in results]
    if view != "difference":
        groups = [own for group in groups for own in _before_and_after(*group, len(groups) == 1)]

    cells: dict[Place, Cell] = {}
    links: list[Link] = []
    for column, (kind, result, _) in enumerate(groups):
        places = ((0, 0), (0, 1)) if len(groups) == 1 else ((0, column), (1, column))
        cells |= {place: _cell(kind, subject, result, side, painter) for side, place in enumerate(places)}
        links += _links(kind, subject, result, places)
    sides = ("A", "B") if view != "bent" else ("B on A", "B") if subject.source else ("A", "A on B")
    across, down = (sides, ("",)) if len(groups) == 1 else (tuple(title for *_, title in groups), ("A", "B"))
    names = tuple(title.replace(subject.title(result), result.label, 1) for _, result, title in groups)
    return Board(cells, across, down, (legend(view, subject),), tuple(links), names if len(groups) > 1 else ("A", "B"))


def _before_and_after(view: View, result: Result, title: str, is_alone: bool) -> list[tuple[View, Result, str]]:
    """Two columns for a match that is shown with what it was before its last fix."""
    if (before := result.before) is None:
        return [(view, result, title)]
    titles = ("Before", "After") if is_alone else (f"{title}, before", f"{title}, after")
    return [(view, before, titles[0]), (view, result, titles[1])]


def methods_board(subjects: list[Subject]) -> Board:
    """A row for each pair, with the map's target and then its source under each method; for overlaps, two rows."""
    view = shown_view(subjects[0])
    view = "colour" if view in ("both", "fmap", "difference") else view
    subjects = [
        replace(s, display=s.display.changed(truth_column=s.display.truth_column is not False)) for s in subjects
    ]
    with_truth = next((s for s in subjects if s.truth), subjects[0])
    listed, one_row = shown_columns(with_truth, view), view in ("colour", "checker", "error", "morph")
    titles, names = [with_truth.title(result) for result in listed], tuple(result.label for result in listed)
    cells: dict[Place, Cell] = {}
    links: list[Link] = []
    for pair, subject in enumerate(subjects):
        source, results = subject.source, shown_columns(subject, view)
        if one_row:
            target = subject.solved.shapes[1 - source]
            painting = PLAIN if view == "error" else reference(view, target, subject.display)
            cells[pair, 0] = Cell(1 - source, target, painting, pair=pair, view=view)
        for column, result in enumerate(results, one_row + len(titles) - len(results)):
            places = ((2 * pair, column), (2 * pair + 1, column))
            for side in (source,) if one_row else (0, 1):
                cells[(pair, column) if one_row else places[side]] = replace(
                    _cell(view, subject, result, side), pair=pair
                )
            links += [] if one_row else _links(view, subject, result, places)
    rows = ("",) * len(subjects) if one_row else ("A", "B") * len(subjects)
    first, legends = ("Target",) * one_row, (_shared_legend(view, subjects),)
    return Board(cells, (*first, *titles), rows, legends, tuple(links), first + names)


def views_board(subjects: list[Subject], views: tuple[View, ...]) -> Board:
    """Two rows for each pair, and a column for each view, of the first method or the one that is shown alone."""
    views = tuple(view for view in views if view not in ("both", "fmap", "difference"))
    views = tuple(view for view in views if not all(obstacle(view, s.solved) for s in subjects)) or ("colour",)
    cells: dict[Place, Cell] = {}
    links: list[Link] = []
    for pair, subject in enumerate(subjects):
        result = shown_columns(subject, "error")[0]
        for column, view in enumerate(views):
            places = ((2 * pair, column), (2 * pair + 1, column))
            cells |= {
                place: replace(_cell(view, subject, result, side), pair=pair) for side, place in enumerate(places)
            }
            links += _links(view, subject, result, places)
    legends = tuple(_shared_legend(view, subjects) for view in views)
    return Board(cells, tuple(TITLES[view] for view in views), ("A", "B") * len(subjects), legends, tuple(links), views)


def _shared_legend(view: View, subjects: list[Subject]) -> Legend:
    """Distances are in each pair's own units, so their bars may differ."""
    first, *others = (legend(view, subject) for subject in subjects)
    if view != "bent" or all(own.bars == first.bars for own in others):
        return first
    numbered = enumerate((own.bars[0] for own in (first, *others)), 1)
    return replace(first, bars=tuple(replace(bar, title=f"pair {number}: {bar.title}") for number, bar in numbered))


def _cell(view: View, subject: Subject, result: Result, side: int, painter: Painter = paint) -> Cell:
    shape, column = subject.solved.shapes[side], None if result is subject.truth else result
    if view == "fmap":
        matrix = result.functional_maps[side] if result.functional_maps else np.zeros((1, 1))
        return Cell(side, shape, PLAIN, "" if result.functional_maps else "it has none", matrix, result=column)
    painting = painter(view, subject, result, side)
    words = "" if view == "bent" and painting.finished else caption(view, subject, result, side)  # a sketch has none
    return Cell(side, shape, painting, words, result=column, view=view, is_truth=not column)


def caption(view: View, subject: Subject, result: Result, side: int) -> str:
    return "" if result.fault else ", ".join(_scores(view, subject, result, side))


def _scores(view: View, subject: Subject, result: Result, side: int) -> Iterator[str]:
    if view == "bent" and side != subject.source:
        bend = bend_of(subject, result)
        yield f"mean distance {bend.mean_distance:.2g}" if bend else "no overlap to lay it on"
    if result is subject.truth:
        return
    iou, error = 100 * subject.iou(result, side), subject.error(result, side)
    if view in (*TRANSFERS, "overlap", "hits", "tuned") and np.isfinite(iou):
        yield f"IoU {iou:.1f}"
    if (view == "error" or (view in TRANSFERS and side == subject.source)) and np.isfinite(error):
        yield error_words(error, subject.left_out(result, side))
    if view == "quality" and np.isfinite(mean := subject.map_quality(result, side).figures[subject.display.measure]):
        yield f"{mean:.1f} overall"
    if view == "difference" and np.isfinite(gain := 100 * (subject.error(subject.compared[0], side) - error)):
        yield f"saved {gain:+.1f}".replace("-", "−")


def lines(
    subject: Subject, result: Result, places: tuple[Place, Place], allowed: tuple[Mask, Mask] | None = None
) -> list[Link]:
    """From some vertices of the source to their matches; both ends among those of A and of B that are `allowed`."""
    source, shapes = subject.source, subject.solved.shapes
    target, nearest = shapes[1 - source], result.side(source).nearest
    matched = subject.inside(result, source) & (nearest >= 0)
    if allowed:
        matched = matched & allowed[source] & allowed[1 - source][nearest]
    chosen = _spread(shapes[source].vertices, np.flatnonzero(matched), subject.display.lines)
    tints = colours.place_colours(target, target.vertices[nearest[chosen]], subject.display.palette) * 0.8
    return [
        Link((places[source], vertex), (places[1 - source], int(nearest[vertex])), tuple(tint))
        for vertex, tint in zip(chosen.tolist(), tints.tolist(), strict=True)
    ]


def _links(view: View, subject: Subject, result: Result, places: tuple[Place, Place]) -> list[Link]:
    if result.fault:
        return []
    links = lines(subject, result, places) if view == "lines" else []
    if view == "carried" and (attribute := subject.solved.attribute) and attribute.kind == "landmarks":
        ends = subject.transfer(result, attribute.side).landmarks(attribute.values).tolist()
        for name, start, end in zip(attribute.names, attribute.values.tolist(), ends, strict=True):
            there = (places[1 - attribute.side], end) if end >= 0 else None
            links.append(
                Link((places[attribute.side], start), there, colours.TRUE_MARK if there else colours.MARK, True, name)
            )
    if subject.picked:
        side, vertex = subject.picked
        truth = subject.solved.side_truth(side)
        marks = [(int(end), colours.TRUE_MARK) for end in (truth.targets[truth.sources == vertex][:1] if truth else [])]
        marks += (
            []
            if result is subject.truth or subject.is_set_aside(result, side, vertex)
            else [(int(result.side(side).nearest[vertex]), colours.MARK)]
        )
        links += [Link((places[side], vertex), (places[1 - side], end), tint, True) for end, tint in marks if end >= 0]
        links.append(Link((places[side], vertex), None, colours.MARK, True))
    return links


def _spread(points: Floats, candidates: Indices, count: int) -> Indices:
    """Up to so many of the candidates, far from one another."""
    candidates = candidates[:: len(candidates) // 20_000 + 1]
    chosen, distances = [], np.full(len(candidates), np.inf)
    for _ in range(min(count, len(candidates))):
        chosen.append(candidates[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points[candidates] - points[chosen[-1]], axis=1))
    return np.array(chosen, dtype=np.int64)
