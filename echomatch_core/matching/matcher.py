"""Load a method once, and match any number of pairs."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.maps.embedding import Embedding
from echomatch_core.maps.lifting import Copies, Shapes, lifted
from echomatch_core.matching.checkpoints import checkpoint_file, short_name
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match
from echomatch_core.methods.catalogue import UNTRAINED, refines_by_default, untrained_method
from echomatch_core.methods.interface import Method, MethodResult, Prepared, Query
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.progress import Progress, silent
from echomatch_core.registration.refine import Refinement, refined
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape

if TYPE_CHECKING:
    from echomatch_core.model.checkpoint import Model


class Matcher:
    """Args:
    name: a bundled name, a method's name, a checkpoint's path, a run folder, a model or a `Method`. None is "default".
    device: None picks CUDA if present, else MPS, else the CPU.
    refine: whether to smooth the map. None does for "default", and for no other.
    simplify: False computes on every vertex of a large mesh, which is slower and seldom better.
    cache: where it keeps what it has computed. None gives it one of its own.
    """

    def __init__(
        self,
        name: "str | Path | Model | Method | None" = None,
        device: str | None = None,
        refine: bool | None = None,
        simplify: bool = True,
        cache: Cache | None = None,
    ) -> None:
        name = "default" if name is None else name
        self.refine, self.simplify = refines_by_default(name) if refine is None else refine, simplify
        self.name = short_name(name) if isinstance(name, str | Path) else "model"
        self.method, self._cache = _loaded(name, self.name, device), cache or Cache()

    @property
    def model(self) -> "Model | None":
        """None for a method that runs no checkpoint."""
        return self.method.model

    @property
    def provenance(self) -> dict[str, Any]:
        return self.method.provenance | {"refined": self.refine} | ({} if self.simplify else {"simplified": False})

    def refining(self, refine: bool | None) -> "Matcher":
        """The same method, which shares all that this one has computed, with refinement on or off."""
        other = copy(self)
        other.refine = self.refine if refine is None else refine
        return other

    def encode(self, shape: Shape, progress: Progress = silent) -> Prepared:
        """All that needs one shape alone."""
        return self._cache.get(
            self._key("prepared", shape), lambda: self.method.prepare(shape, progress, self.simplify)
        )

    def match(
        self,
        a: Shape,
        b: Shape,
        settings: EchoSettings | None = None,
        hints: Hints | None = None,
        rank: int = 0,
        preview: Callable[[Match], None] | None = None,
    ) -> Match:
        """Matching a recent pair again, with other settings, reruns only the echo and the head.

        The settings move the overlap and never a refined map. With `hints`, the map is always refined.

        Args:
            rank: which of the method's hypotheses; 0 is the best.
            preview: is given any early result that the method has, unrefined.
        """
        if rank < 0:
            raise InputError(f"A hypothesis's rank counts from 0, and cannot be {rank}.")
        settings, hints = settings or EchoSettings(), hints or Hints()
        with self._cache.holding():
            given = self._cache.known(a), self._cache.known(b)
            shapes = given[0], self._cache.known(hints.shapes(*given)[1])
            first, second = map(self.encode, shapes)

            def finished(result: MethodResult) -> Match:
                match = _on_files(result, shapes, (first.working, second.working))
                provenance = self._provenance(given, settings, result)
                return hints.restored(replace(match, provenance=provenance)).judged(*given)

            early = None if preview is None else lambda result: preview(finished(result))
            pairs = hints.on_copies(first.working, second.working)
            result = self.method.match(first, second, Query(settings, self._cache, rank, early, pairs))
            if (pairs and not result.fits_pairs) or ((self.refine or hints) and not result.refined):
                result = self._refined(result, shapes, settings, hints, rank)
            return finished(result)

    def up(self, shape: Shape) -> Floats | None:
        """(3,) the direction in the file in which the body stands up, if the method can tell."""
        return self.method.up(self.encode(shape))

    def views(self, shape: Shape) -> np.ndarray | None:
        """(v, p, p, 3) uint8: the pictures that the method's features came from, if there are any."""
        return self.method.views(shape, self.encode(shape))

    def functional_map(self, a: Shape, b: Shape, match: Match) -> Floats | None:
        """From B's spectrum to A's, with A pruned to its predicted overlap, if the method offers one."""
        first, second = self.encode(a), self.encode(b)
        return self.method.functional_map(first, second, match.a.inside(match.threshold)[first.working.to_file])

    def _key(self, what: str, *shapes: Shape) -> tuple[object, ...]:
        return what, self.method.identity, self.simplify, *map(self.method.key, shapes)

    def _provenance(self, shapes: Shapes, settings: EchoSettings, result: MethodResult) -> dict[str, Any]:
        described = [
            {"name": shape.name, "digest": shape.digest, "up": None if up is None else up.tolist()}
            for shape, up in zip(shapes, result.ups or map(self.up, shapes), strict=True)
        ]
        tuning = result.tuning or self.method.tuning(settings)
        recorded = tuning.recorded if tuning else {}
        return self.provenance | {"refined": result.refined, "settings": recorded, "shapes": described}

    def _refined(
        self, result: MethodResult, shapes: Shapes, settings: EchoSettings, hints: Hints, rank: int
    ) -> MethodResult:
        """The map is refined from the method's own settings, whatever the match's are."""
        a, b = map(self.encode, shapes)
        pairs = hints.on_copies(a.working, b.working)

        def refine() -> list[Refinement]:
            is_usual = self.method.tuning(settings) == self.method.tuning(EchoSettings())
            usual = (
                result if is_usual else self.method.match(a, b, Query(EchoSettings(), self._cache, rank, pairs=pairs))
            )
            true = np.array(pairs, dtype=np.int64).reshape(-1, 2)
            return refined((usual.a_to_b, usual.b_to_a), (a.working, b.working), true, usual.features)

        of_a, of_b = self._cache.get((self._key("refined", *shapes), pairs, rank), refine)
        return replace(result, a_to_b=of_a.applied(result.a_to_b), b_to_a=of_b.applied(result.b_to_a), refined=True)


def _on_files(result: MethodResult, shapes: Shapes, copies: Copies) -> Match:
    features = result.features
    return Match(
        lifted(result.a_to_b, shapes, copies, result.refined),
        lifted(result.b_to_a, shapes[::-1], copies[::-1], result.refined),
        finding=result.finding,
        embeddings=features and (Embedding(copies[0], features[0]), Embedding(copies[1], features[1])),
    )


def _loaded(given: "str | Path | Model | Method", name: str, device: str | None) -> Method:
    if isinstance(given, Method):
        return given
    if isinstance(given, str) and given in UNTRAINED:
        return untrained_method(given)
    # Only now: torch takes seconds to import.
    from echomatch_core.methods.learned import learned_method
    from echomatch_core.model.checkpoint import load_checkpoint
    from echomatch_core.model.devices import choose_device
    from echomatch_core.model.scan_model import ScanModel

    if isinstance(given, str | Path):
        checkpoint = load_checkpoint(checkpoint_file(given))
        model = checkpoint.model.to(choose_device(device))
        origin = {"checkpoint": str(given), "sha256": checkpoint.sha256, "training": checkpoint.provenance}
    else:
        model, origin = given, {}
    if not isinstance(model, ScanModel):
        return learned_method(model, name, origin)
    from echomatch_core.methods.scans import Scans

    plan = model.config.body_plan
    return Scans(model, origin, partial(_loaded, plan, plan, str(model.device)) if plan else None)
