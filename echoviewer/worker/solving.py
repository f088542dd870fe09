"""Computing all that the views need of one pair. Each stage is kept, so a slider reruns only what follows it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Truth
from echomatch_core.evaluation.metrics import geodesic_errors
from echomatch_core.matching.lifting import Embeddings, landing_points
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.matching.quality import quality
from echomatch_core.matching.saved import saved_embeddings
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.progress import Progress, silent
from echomatch_core.refinement.hints import Hints
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echoviewer.session.document import MOST_COLUMNS, Column, Session
from echoviewer.session.solved import Request, Result, Solved, Tuning
from echoviewer.worker.loading import Loaded, load_cargo, load_inputs
from echoviewer.worker.methods import labels, matcher_of, method_of

if TYPE_CHECKING:
    from echomatch_core.matching.matcher import Matcher

T = TypeVar("T")
_KEPT = 2 * MOST_COLUMNS


@dataclass(frozen=True, eq=False)
class _Fixed:
    """What follows from the features alone, whatever the echo's settings."""

    landings: tuple[Floats, Floats]
    errors: tuple[Floats, Floats]
    embeddings: Embeddings | None
    views: tuple[np.ndarray, np.ndarray] | None = None


def solve(request: Request, progress: Progress = silent, early: Callable[[Solved], None] | None = None) -> Solved:
    """`early` is given the shapes as soon as they are read."""
    progress("Reading the shapes", 0, 0)
    inputs = request.inputs
    loaded, hints = load_inputs(inputs), Hints(inputs.fixes, inputs.mirror)
    solved = Solved(
        request, loaded.shapes, loaded.files, loaded.truth, _centred(loaded), cargo=load_cargo(inputs, loaded)
    )
    if early:
        early(solved.swapped() if inputs.swapped else solved)

    results = []
    for column, label in zip(request.columns, labels(request.columns), strict=True):
        if column.map is not None:
            progress(f"Reading {label}", 0, 0)
            result = _imported(loaded, column, request.dataset)
        else:
            progress(f"Loading {label}", 0, 0)
            matcher = matcher_of(column)
            for shape, side in zip(hints.shapes(*loaded.shapes), "BA" if inputs.swapped else "AB", strict=True):
                matcher.encode(shape, partial(_of_side, progress, side))
            progress(f"Matching with {label}", 0, 0)
            result = _computed(loaded, matcher, request.echo, hints)
        results.append(replace(result, label=label))
    solved = replace(solved, results=tuple(results), ups=_ups(loaded, request, results))
    return solved.swapped() if inputs.swapped else solved


def _of_side(progress: Progress, side: str, task: str, done: int, total: int) -> None:
    progress(f"{side}: {task}", *((done, total) if total > 3 else (0, 0)))


def solved_from(session: Session, shapes: tuple[Shape, Shape], match: Match, truth: Truth | None) -> Solved:
    """The answer to a session's request, from a match that has been computed already."""
    assert session.inputs is not None
    loaded = Loaded(shapes, shapes, truth)
    result = _result(loaded, match, _fixed(loaded, match, None))
    request = Request(session.inputs, session.columns, session.echo)
    return Solved(request, shapes, shapes, truth, _centred(loaded), (result,), _recorded_ups(match))


def _centred(loaded: Loaded) -> tuple[WorkingCopy, WorkingCopy]:
    return working_copy(loaded.shapes[0], "centred"), working_copy(loaded.shapes[1], "centred")


@lru_cache(maxsize=_KEPT)
def _computed(loaded: Loaded, matcher: "Matcher", settings: EchoSettings, hints: Hints) -> Result:
    match, (a, b) = matcher.match(*loaded.shapes, settings, hints), hints.shapes(*loaded.shapes)
    if not (kept := _kept(loaded, matcher, hints)):
        fixed = _fixed(loaded, match, _both(matcher.embedding(a), matcher.embedding(b)))
        kept.append(replace(fixed, views=_both(_small(matcher.views(a)), _small(matcher.views(b)))))
    maps = _both(matcher.functional_map(a, b, match), matcher.functional_map(b, a, match.swapped()))
    used, follows = matcher.resolved(settings), bool(matcher.model and matcher.model.head.any_size)
    tuning = Tuning(**used, head_follows=follows, live=True) if used else None
    return replace(_result(loaded, match, kept[0]), functional_maps=maps, tuning=tuning)


def _both(of_a: T | None, of_b: T | None) -> tuple[T, T] | None:
    return None if of_a is None or of_b is None else (of_a, of_b)


def _small(pictures: np.ndarray | None) -> np.ndarray | None:
    """Many are shown small anyway."""
    return pictures if pictures is None or len(pictures) < 20 else pictures[:, ::4, ::4].copy()


@lru_cache(maxsize=_KEPT)
def _kept(loaded: Loaded, matcher: "Matcher", hints: Hints) -> list[_Fixed]:
    """A place for this pair's and model's `_Fixed`, which is made from whichever match comes first."""
    return []


def _imported(loaded: Loaded, column: Column, dataset: str | None) -> Result:
    match = method_of(column, dataset).match(*loaded.shapes)
    embeddings, tuning, path = None, None, Path(column.map or "")
    if is_saved_match(path) and (embeddings := saved_embeddings(path)):
        if Match.load(path).provenance["shapes"] != match.provenance["shapes"]:
            embeddings = embeddings[::-1]
        if used := match.provenance["settings"]:
            tuning = Tuning(**used, head_follows=False, live=False)
    return replace(_result(loaded, match, _fixed(loaded, match, embeddings)), tuning=tuning)


def _fixed(loaded: Loaded, match: Match, embeddings: Embeddings | None) -> _Fixed:
    a, b = loaded.shapes
    on_b = landing_points(match.a, (a, b), embeddings)
    on_a = landing_points(match.b, (b, a), embeddings[::-1] if embeddings else None)
    errors: tuple[Floats, Floats] = np.empty(0), np.empty(0)
    if truth := loaded.truth:
        errors = (
            geodesic_errors(match.a, truth.a, loaded.files[1]),
            geodesic_errors(match.b, truth.b, loaded.files[0]),
        )
    return _Fixed((on_b, on_a), errors, embeddings)


def _result(loaded: Loaded, match: Match, fixed: _Fixed) -> Result:
    judged = quality(*_centred(loaded), match)
    return Result("", match, fixed.landings, fixed.errors, judged, fixed.embeddings, views=fixed.views)


def _ups(loaded: Loaded, request: Request, results: list[Result]) -> tuple[Floats, Floats] | None:
    """By the first compass among the columns, or else by the default model's, if torch is loaded anyway."""
    found = next(filter(None, (_recorded_ups(result.match) for result in results)), None)
    if found is None and any(column.checkpoint for column in request.columns):
        up_a, up_b = map(matcher_of(Column(checkpoint="default")).up, loaded.shapes)
        return _both(up_a, up_b)
    return found


def _recorded_ups(match: Match) -> tuple[Floats, Floats] | None:
    up_a, up_b = (shape.get("up") for shape in match.provenance.get("shapes", [{}, {}]))
    return (np.array(up_a), np.array(up_b)) if up_a and up_b else None
