"""What the user does to a figure in its preview. Each gives the session, or its figure, as it then is."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from echomatch_core.arrays import Floats
from echoviewer.document.figure import MOST_INSETS, Body, Heading, Spot, in_order
from echoviewer.document.inputs import SideName
from echoviewer.document.session import Figure, Session, as_pose, pair_names
from echoviewer.views.preview import Handle, Preview

Axis = Literal["rows", "columns"]
Spins = Mapping[tuple[int, int], Floats]  # for each (pair, side)


def headings(figure: Figure, preview: Preview, axis: Axis) -> list[Heading]:
    return in_order(getattr(preview, axis), getattr(figure, axis))


def _with_headings(figure: Figure, axis: Axis, listed: list[Heading]) -> Figure:
    """Those of the other layouts are kept."""
    names = {heading.name for heading in listed}
    return figure.changed(**{axis: (*listed, *(own for own in getattr(figure, axis) if own.name not in names))})


def moved(figure: Figure, preview: Preview, axis: Axis, index: int, to: int) -> Figure:
    listed = headings(figure, preview, axis)
    listed.insert(to, listed.pop(index))
    return _with_headings(figure, axis, listed)


def with_heading(figure: Figure, preview: Preview, axis: Axis, index: int, **values: object) -> Figure:
    """Another `title`, or `hidden`. A listed pair whose rows are all hidden leaves the grid."""
    listed = headings(figure, preview, axis)
    listed[index] = listed[index].changed(**values)
    figure = _with_headings(figure, axis, listed)
    for pair, name in zip(figure.pairs, pair_names([own.inputs for own in figure.pairs]), strict=True):
        rows = [own for own in listed if own.name in (name, f"{name}: A", f"{name}: B")]
        if axis == "rows" and figure.layout != "current" and rows and all(own.hidden for own in rows):
            pairs = tuple(own for own in figure.pairs if own is not pair)
            return figure.changed(pairs=pairs, rows=tuple(own for own in figure.rows if own not in rows))
    return figure


def with_inset(figure: Figure, preview: Preview, cell: Handle, vertex: int) -> Figure:
    """One too many takes the place of the pair's oldest."""
    name, is_collection = preview.names[cell.pair], not preview.has_ghosts
    own = [spot for spot in insets(figure, preview) if is_collection or (spot.pair or preview.names[0]) == name]
    kept = (spot for spot in figure.insets if len(own) < MOST_INSETS or spot is not own[0])
    return figure.changed(insets=(*kept, Spot(pair=name, side="b" if cell.side else "a", vertex=vertex)))


def insets(figure: Figure, preview: Preview) -> list[Spot]:
    return [spot for spot in figure.insets if spot.pair in (None, *preview.names)]


def with_body(figure: Figure, pair: str, side: SideName, file: str | None) -> Figure:
    others = tuple(own for own in figure.bodies if own.side != side or own.pair not in (None, pair))
    return figure.changed(bodies=others + ((Body(pair=pair, side=side, file=file),) if file else ()))


def dragged(session: Session, preview: Preview, cell: Handle, spin: Floats, alone: bool) -> Spins:
    """A collection turns as one; a pair's shapes together, unless one is to turn `alone`."""
    if session.shown_collection:
        return {(own.pair, own.side): spin for own in preview.cells.values()}
    return {(cell.pair, side): spin for side in ((cell.side,) if alone else (0, 1))}


def turned(session: Session, preview: Preview, cell: Handle, spins: Spins) -> Session:
    if many := session.shown_collection:
        turn = as_pose(spins[cell.pair, cell.side] @ many.display.turn)
        return session.changed(collection=many.changed(display=many.display.changed(turn=turn)))
    poses = tuple(as_pose(spins.get((cell.pair, side), np.eye(3)) @ pose) for side, pose in enumerate(cell.poses))
    figure = session.figure
    if figure.layout == "current" or not figure.pairs:
        return session.changed(display=session.display.changed(poses=poses))
    named = zip(figure.pairs, pair_names([own.inputs for own in figure.pairs]), strict=True)
    pairs = tuple(own.changed(poses=poses) if name == preview.names[cell.pair] else own for own, name in named)
    return session.changed(figure=figure.changed(pairs=pairs))
