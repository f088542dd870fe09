"""A pair's results in the cache on disk, for the window and `match` alike. Finding them there needs no torch.

A key holds all that decides a result, and no file's name: the shapes' content, the weights, the settings and our code.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

import echomatch_core
from echomatch_core.arrays import Floats
from echomatch_core.io.folders import stamp
from echomatch_core.io.limits import MOST_BYTES
from echomatch_core.matching.checkpoints import has_weights, is_own_method, refines_by_default, weights_of
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match
from echomatch_core.methods.catalogue import UNTRAINED, ProgramName
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.model.features.own import supplied_features
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.disk_cache import Arrays, cached, key_of, stored
from echomatch_core.shapes.files import load_shape, shape_files
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echomatch_core.storage import file_digest
from echoviewer.compute.allocator import collector_paused
from echoviewer.compute.packing import packed, unpacked

if TYPE_CHECKING:
    from echomatch_core.matching.matcher import Matcher

T = TypeVar("T")
_LARGE_FILE = 8_000_000  # bytes


@dataclass(frozen=True, eq=False)
class Question:
    """What a method is asked."""

    shapes: tuple[Shape, Shape]
    settings: EchoSettings
    hints: Hints
    rank: int = 0


@dataclass(frozen=True, eq=False)
class Found:
    """All that a method says of a pair."""

    match: Match
    notes: tuple[tuple[str, ...], tuple[str, ...]]  # what was done to make each working copy
    head_follows: bool | None  # None for a method that has no echo to tune
    functional_maps: tuple[Floats, Floats] | None
    views: tuple[np.ndarray, np.ndarray] | None


class _Outdated(Exception):
    """Raised through the cache, which then stores nothing."""


@lru_cache(maxsize=1)
def state_of_the_code() -> str:
    """Changes with an upgrade, and with an edit in a clone."""
    files = (*Path(echomatch_core.__file__).parent.rglob("*"), *Path(__file__).parent.iterdir())
    return key_of(echomatch_core.__version__, stamp(*sorted(f for f in files if f.suffix in (".py", ".safetensors"))))


def kept(parts: Callable[[], object], make: Callable[[], T]) -> T:
    """What `make` gives, or gave for equal `parts`. It is not kept if they have changed while it ran."""
    key, made = key_of(state_of_the_code(), before := parts()), []

    def entry() -> Arrays:
        made.append(make())
        if parts() != before:
            raise _Outdated
        return packed((key, made[0]))

    with suppress(_Outdated):
        arrays = cached("matches", key, entry)
        if not made:
            with suppress(KeyError, ValueError):  # it is whole, but no entry of ours
                own_key, value = unpacked(arrays)
                if own_key == key:
                    return value
            stored("matches", key, entry())
    return made[0]


def content(shape: Shape) -> tuple[str | None, ...]:
    """All of a shape that its working copy depends on."""
    return shape.key, _digest(shape.cropped), _digest(shape.missing)


def _digest(values: np.ndarray | Path | None) -> str | None:
    if isinstance(values, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
    return None if values is None else file_digest(values)


def kept_shape(path: str | Path) -> Shape:
    """As `load_shape`. A large file takes ten times as long to parse as to recognise."""
    file = Path(path)
    if not (file.is_file() and _LARGE_FILE < file.stat().st_size <= MOST_BYTES):
        return load_shape(path)
    shape = kept(
        lambda: ("file", file.suffix.lower(), [*map(file_digest, shape_files(file))]), lambda: load_shape(path)
    )
    return shape if shape.name == str(path) else replace(shape, name=str(path))


def kept_copy(shape: Shape) -> WorkingCopy:
    """Its working copy, in the centred frame."""
    return _named(kept(lambda: ("copy", content(shape)), lambda: working_copy(shape, "centred")), shape.name)


def _named(copy: WorkingCopy, name: str) -> WorkingCopy:
    return copy if copy.shape.name == name else replace(copy, shape=replace(copy.shape, name=name))


@dataclass(frozen=True)
class Named:
    """A method by its name, which is loaded only if the answer is not kept. The fields are `Matcher`'s."""

    name: str | Path
    device: str | None = None
    refine: bool | None = None
    simplify: bool = True

    @property
    def is_checkpoint(self) -> bool:
        return has_weights(self.name) and not ProgramName.of(self.name)

    def loaded(self, cache: Cache | None = None) -> "Matcher":
        with collector_paused():
            from echomatch_core.matching.matcher import Matcher

            return Matcher(self.name, self.device, self.refine, self.simplify, cache)

    def found(self, question: Question, find: Callable[[], Found]) -> Found:
        """What the user's own code gives is never kept: it may read anything."""
        if is_own_method(self.name):
            return find()
        return self._renamed(kept(lambda: self._parts(question), find), question.shapes)

    def _parts(self, question: Question) -> object:
        method: tuple[object, ...] = () if self.is_checkpoint else (str(self.name), bool(self.refine))
        if self.name not in UNTRAINED:
            method += tuple(_digest(supplied_features(shape)) for shape in question.shapes)
        if has_weights(self.name):
            dino = os.environ.get("ECHOVIEWER_DINO")
            method += (
                file_digest(weights_of(self.name)),
                refines_by_default(self.name) if self.refine is None else self.refine,
                self.device or os.environ.get("ECHOVIEWER_DEVICE"),
                dino and (dino, stamp(*sorted(Path(dino).expanduser().glob("*/*")))),
            )
        hints = replace(question.hints, pairs=tuple((int(a), int(b)) for a, b in question.hints.pairs))
        return "match", method, self.simplify, [*map(content, question.shapes)], question.settings, hints, question.rank

    def _renamed(self, found: Found, shapes: tuple[Shape, Shape]) -> Found:
        """It may have been found for the same shapes and weights in other files."""
        match, provenance = found.match, dict(found.match.provenance)
        provenance["shapes"] = [own | {"name": s.name} for own, s in zip(provenance["shapes"], shapes, strict=True)]
        if "checkpoint" in provenance:
            provenance["checkpoint"] = str(self.name)
        if provenance == match.provenance:
            return found
        if match.embeddings:
            a, b = (
                replace(e, working=_named(e.working, s.name)) for e, s in zip(match.embeddings, shapes, strict=True)
            )
            match = replace(match, embeddings=(a, b))
        if match.quality and match.quality.floors:  # it names those that stand on one
            match = match.judged(*shapes)
        return replace(found, match=replace(match, provenance=provenance))


def find(
    matcher: "Matcher",
    question: Question,
    preview: Callable[[Match], None] | None = None,
    views: Callable[[Shape], np.ndarray | None] | None = None,
    progress: Progress = silent,
) -> Found:
    """Computed now. `views` takes the place of `shown_views`."""
    match = matcher.match(*question.shapes, question.settings, question.hints, question.rank, preview, progress)
    (a, b), tuning = question.hints.shapes(*question.shapes), matcher.method.tuning(question.settings)
    of_a, of_b = (matcher.encode(shape).working.notes for shape in (a, b))
    maps = _both(matcher.functional_map(a, b, match), matcher.functional_map(b, a, match.swapped()))
    pictures = _both(*map(views or partial(shown_views, matcher), (a, b)))
    return Found(match, (of_a, of_b), tuning.head_follows if tuning else None, maps, pictures)


def _both(of_a: T | None, of_b: T | None) -> tuple[T, T] | None:
    return None if of_a is None or of_b is None else (of_a, of_b)


def shown_views(matcher: "Matcher", shape: Shape) -> np.ndarray | None:
    """The pictures that its features came from. Many are shown small anyway."""
    pictures = matcher.views(shape)
    return pictures if pictures is None or len(pictures) < 20 else pictures[:, ::4, ::4].copy()
