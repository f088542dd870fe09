"""Computing all that the views need of one pair. Each stage is kept, so a slider reruns only what follows it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Truth
from echomatch_core.evaluation.metrics import geodesic_errors
from echomatch_core.matching.barycentric import Embeddings, surface_points
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.matching.quality import quality
from echomatch_core.matching.saved import saved_embeddings
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echoviewer.session.document import MOST_COLUMNS, Column, Session
from echoviewer.session.solved import Request, Result, Solved, Tuning
from echoviewer.worker.loading import Loaded, load_inputs
from echoviewer.worker.methods import labels, matcher_of, method_of

if TYPE_CHECKING:
    from echomatch_core.matching.matcher import Matcher

_KEPT = 2 * MOST_COLUMNS


@dataclass(frozen=True, eq=False)
class _Fixed:
    """What follows from the features alone, whatever the echo's settings."""

    landings: tuple[Floats, Floats]
    errors: tuple[Floats, Floats]
    embeddings: Embeddings | None


def solve(request: Request, progress: Progress = silent, early: Callable[[Solved], None] | None = None) -> Solved:
    """`early` is given the shapes as soon as they are read."""
    progress("Reading the shapes", 0, 0)
    loaded = load_inputs(request.inputs)
    notes_a, notes_b = (copy.notes for copy in _centred(loaded))
    solved = Solved(request, loaded.shapes, loaded.files, loaded.truth, notes=(notes_a, notes_b))
    if early:
        early(solved.swapped() if request.inputs.swapped else solved)

    results = []
    for column, label in zip(request.columns, labels(request.columns), strict=True):
        if column.map is not None:
            progress(f"Reading {label}", 0, 0)
            result = _imported(loaded, column, request.dataset)
        else:
            progress(f"Loading {label}", 0, 0)
            matcher = matcher_of(column)
            for shape, side in zip(loaded.shapes, "BA" if request.inputs.swapped else "AB", strict=True):
                matcher.encode(shape, partial(_of_side, progress, side))
            progress("Computing the echo", 0, 0)
            result = _computed(loaded, matcher, request.echo)
        results.append(replace(result, label=label))
    solved = replace(solved, results=tuple(results), ups=_ups(loaded, request, results))
    return solved.swapped() if request.inputs.swapped else solved


def _of_side(progress: Progress, side: str, task: str, done: int, total: int) -> None:
    progress(f"{task} of {side}", 0, 0)


def solved_from(session: Session, shapes: tuple[Shape, Shape], match: Match, truth: Truth | None) -> Solved:
    """The answer to a session's request, from a match that has been computed already."""
    assert session.inputs is not None
    loaded = Loaded(shapes, shapes, truth)
    result = _result(loaded, match, _fixed(loaded, match, None))
    request = Request(session.inputs, session.columns, session.echo)
    return Solved(request, shapes, shapes, truth, (result,), _recorded_ups(match))


def _centred(loaded: Loaded) -> tuple[WorkingCopy, WorkingCopy]:
    return working_copy(loaded.shapes[0], "centred"), working_copy(loaded.shapes[1], "centred")


@lru_cache(maxsize=_KEPT)
def _computed(loaded: Loaded, matcher: "Matcher", settings: EchoSettings) -> Result:
    a, b = loaded.shapes
    match = matcher.match(a, b, settings)
    maps = matcher.functional_map(a, b, match), matcher.functional_map(b, a, match.swapped())
    tuning = Tuning(*matcher.resolved(settings), settings.neighbourhood, matcher.any_neighbours, live=True)
    kept = _kept(loaded, matcher)
    if not kept:
        kept.append(_fixed(loaded, match, (matcher.embedding(a), matcher.embedding(b))))
    return replace(_result(loaded, match, kept[0]), functional_maps=maps, tuning=tuning)


@lru_cache(maxsize=_KEPT)
def _kept(loaded: Loaded, matcher: "Matcher") -> list[_Fixed]:
    """A place for this pair's and model's `_Fixed`, which is made from whichever match comes first."""
    return []


def _imported(loaded: Loaded, column: Column, dataset: str | None) -> Result:
    match = method_of(column, dataset).match(*loaded.shapes)
    embeddings, tuning, path = None, None, Path(column.map or "")
    if is_saved_match(path) and (embeddings := saved_embeddings(path)):
        if Match.load(path).provenance["shapes"] != match.provenance["shapes"]:
            embeddings = embeddings[::-1]
        tuning = Tuning(**match.provenance["settings"], head_follows=False, live=False)
    return replace(_result(loaded, match, _fixed(loaded, match, embeddings)), tuning=tuning)


def _fixed(loaded: Loaded, match: Match, embeddings: Embeddings | None) -> _Fixed:
    a, b = loaded.shapes
    on_b = surface_points(match.a.nearest, (a, b), embeddings).positions(b)
    on_a = surface_points(match.b.nearest, (b, a), embeddings[::-1] if embeddings else None).positions(a)
    errors: tuple[Floats, Floats] = np.empty(0), np.empty(0)
    if truth := loaded.truth:
        errors = (
            geodesic_errors(match.a, truth.a, loaded.files[1]),
            geodesic_errors(match.b, truth.b, loaded.files[0]),
        )
    return _Fixed((on_b, on_a), errors, embeddings)


def _result(loaded: Loaded, match: Match, fixed: _Fixed) -> Result:
    return Result("", match, fixed.landings, fixed.errors, quality(*_centred(loaded), match), fixed.embeddings)


def _ups(loaded: Loaded, request: Request, results: list[Result]) -> tuple[Floats, Floats] | None:
    """By the first compass among the columns, or else by the default model's, if torch is loaded anyway."""
    found = next(filter(None, (_recorded_ups(result.match) for result in results)), None)
    if found is None and any(column.checkpoint for column in request.columns):
        up_a, up_b = map(matcher_of(Column(checkpoint="default")).up, loaded.shapes)
        return None if up_a is None or up_b is None else (up_a, up_b)
    return found


def _recorded_ups(match: Match) -> tuple[Floats, Floats] | None:
    up_a, up_b = (shape.get("up") for shape in match.provenance.get("shapes", [{}, {}]))
    return (np.array(up_a), np.array(up_b)) if up_a and up_b else None
