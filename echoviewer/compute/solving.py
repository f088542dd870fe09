"""Computing all that the views need of one pair. Each stage is kept, so a slider reruns only what follows it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.datasets.truth import Truth
from echomatch_core.evaluation.metrics import geodesic_errors
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import Tuning
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echoviewer.compute.loading import Loaded, load_attribute, load_inputs
from echoviewer.compute.methods import labels, matcher_of
from echoviewer.compute.solved import Request, Result, Solved
from echoviewer.document.session import Column, Session

T = TypeVar("T")


def solve(
    request: Request, cache: Cache, progress: Progress = silent, early: Callable[[Solved], None] | None = None
) -> Solved:
    """`early` is given the shapes as soon as they are read."""
    progress("Reading the shapes", 0, 0)
    inputs, results = request.inputs, []
    with cache.holding():
        loaded = load_inputs(inputs, cache)
        attribute = load_attribute(inputs, loaded, cache)
        solved = Solved(request, loaded.shapes, loaded.files, loaded.truth, _centred(loaded), attribute=attribute)
        if early:
            early(solved.swapped() if inputs.swapped else solved)
        for column, label in zip(request.columns, labels(request.columns), strict=True):
            progress(f"{'Reading' if column.map else 'Loading'} {label}", 0, 0)
            if column.map is None:
                result = _computed(loaded, matcher_of(column, cache), request, label, cache, progress)
            elif is_saved_match(Path(column.map)):
                result = _saved(loaded, Path(column.map), cache)
            else:  # its files may have changed, so it is read each time
                result = _result(loaded, matcher_of(column, cache, request.dataset).match(*loaded.shapes), cache)
            results.append(replace(result, label=label))
        solved = replace(solved, results=tuple(results), ups=_ups(loaded, request, results, cache))
    return solved.swapped() if inputs.swapped else solved


def _of_side(progress: Progress, side: str, task: str, done: int, total: int) -> None:
    progress(f"{side}: {task}", *((done, total) if total > 3 else (0, 0)))


def solved_from(session: Session, shapes: tuple[Shape, Shape], match: Match, truth: Truth | None) -> Solved:
    """The answer to a session's request, from a match that has been computed already."""
    assert session.inputs is not None
    loaded = Loaded(shapes, shapes, truth)
    result = _result(loaded, match, Cache())
    request = Request(session.inputs, session.columns, session.echo)
    return Solved(request, shapes, shapes, truth, _centred(loaded), (result,), _recorded_ups(match))


def _centred(loaded: Loaded) -> tuple[WorkingCopy, WorkingCopy]:
    return working_copy(loaded.shapes[0], "centred"), working_copy(loaded.shapes[1], "centred")


def _computed(
    loaded: Loaded, matcher: Matcher, request: Request, label: str, cache: Cache, progress: Progress
) -> Result:
    hints, method = Hints(request.inputs.fixes, request.inputs.mirror), matcher.method
    a, b = map(cache.known, hints.shapes(*loaded.shapes))
    for shape, side in zip((a, b), "BA" if request.inputs.swapped else "AB", strict=True):
        matcher.encode(shape, partial(_of_side, progress, side))
    progress(f"Matching with {label}", 0, 0)

    def views(shape: Shape) -> np.ndarray | None:
        return cache.get(("views", method.identity, method.key(shape)), lambda: _small(matcher.views(shape)))

    def compute() -> Result:
        match = matcher.match(*loaded.shapes, request.echo, hints)
        return replace(
            _result(loaded, match, cache),
            functional_maps=_both(matcher.functional_map(a, b, match), matcher.functional_map(b, a, match.swapped())),
            tuning=method.tuning(request.echo),
            views=_both(views(a), views(b)),
        )

    return cache.get(("result", loaded.key, json.dumps(matcher.provenance), request.echo, hints), compute)


def _saved(loaded: Loaded, path: Path, cache: Cache) -> Result:
    match = Match.load(path, *loaded.shapes)
    used = match.embeddings and match.provenance["settings"]
    return replace(_result(loaded, match, cache), tuning=Tuning(**used) if used else None, live=False)


def _result(loaded: Loaded, match: Match, cache: Cache) -> Result:
    """The errors are kept by the map, which a slider seldom moves."""
    if (truth := loaded.truth) is None:
        return Result("", match, (np.empty(0), np.empty(0)))

    def errors() -> tuple[Floats, Floats]:
        return geodesic_errors(match.a, truth.a, loaded.files[1]), geodesic_errors(match.b, truth.b, loaded.files[0])

    digest = hashlib.sha256(match.a.nearest.tobytes() + match.b.nearest.tobytes()).hexdigest()
    return Result("", match, cache.get(("errors", loaded.key, digest), errors))


def _both(of_a: T | None, of_b: T | None) -> tuple[T, T] | None:
    return None if of_a is None or of_b is None else (of_a, of_b)


def _small(pictures: np.ndarray | None) -> np.ndarray | None:
    """Many are shown small anyway."""
    return pictures if pictures is None or len(pictures) < 20 else pictures[:, ::4, ::4].copy()


def _ups(loaded: Loaded, request: Request, results: list[Result], cache: Cache) -> tuple[Floats, Floats] | None:
    """By the first compass among the columns, or else by the default model's, if torch is loaded anyway."""
    found = next(filter(None, (_recorded_ups(result.match) for result in results)), None)
    if found is None and any(column.checkpoint for column in request.columns):
        up_a, up_b = map(matcher_of(Column(checkpoint="default"), cache).up, loaded.shapes)
        return _both(up_a, up_b)
    return found


def _recorded_ups(match: Match) -> tuple[Floats, Floats] | None:
    up_a, up_b = (shape.get("up") for shape in match.provenance.get("shapes", [{}, {}]))
    return (np.array(up_a), np.array(up_b)) if up_a and up_b else None
