"""Load a method once, and match any number of pairs."""

from collections import OrderedDict
from copy import copy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from echomatch_core.arrays import Floats
from echomatch_core.features.dino import pictures
from echomatch_core.features.inputs import users_features
from echomatch_core.matching.checkpoints import checkpoint_file, short_name
from echomatch_core.matching.embedding import Embedding
from echomatch_core.matching.encoding import Encoding
from echomatch_core.matching.lifting import lifted
from echomatch_core.matching.match import Match
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.methods.catalogue import UNTRAINED, refines_by_default, untrained_method
from echomatch_core.methods.interface import Method, Prepared
from echomatch_core.methods.learned import Dpfm, Echoes, Learned
from echomatch_core.model.checkpoint import load_checkpoint
from echomatch_core.model.devices import choose_device
from echomatch_core.model.echomatch import EchoMatch
from echomatch_core.model.functional_map import functional_map
from echomatch_core.progress import Progress, silent
from echomatch_core.refinement.hints import Hints
from echomatch_core.refinement.refine import Fix, refined
from echomatch_core.shapes.axes import best_rotation
from echomatch_core.shapes.shape import Shape

_SHAPES_KEPT = 6


class Matcher:
    """Args:
    name: a bundled name, a method's name, a checkpoint's path, a run folder, or a model. None is "default".
    device: None picks CUDA if present, else MPS, else the CPU.
    refine: whether to smooth the map. None does for "default", and for no other.
    simplify: False computes on every vertex of a large mesh, which is slower and seldom better.
    """

    def __init__(
        self,
        name: str | Path | EchoMatch | None = None,
        device: str | None = None,
        refine: bool | None = None,
        simplify: bool = True,
    ) -> None:
        name = "default" if name is None else name
        self.refine, self.simplify = refines_by_default(name) if refine is None else refine, simplify
        self._origin: dict[str, Any]
        self._method: Method
        if isinstance(name, str) and name in UNTRAINED:
            self.name, self._origin, self._method = name, {"method": name}, untrained_method(name)
        else:
            if isinstance(name, EchoMatch):
                model, self.name, self._origin = name, "model", {}
            else:
                checkpoint = load_checkpoint(checkpoint_file(name))
                model, self.name = checkpoint.model.to(choose_device(device)), short_name(name)
                self._origin = {"checkpoint": str(name), "sha256": checkpoint.sha256, "training": checkpoint.provenance}
            self._method = (Dpfm if model.attention else Echoes)(model, self.name)
        self._recent: OrderedDict[str, Prepared] = OrderedDict()
        self._alive: WeakValueDictionary[str, Prepared] = WeakValueDictionary()
        self._refined = lru_cache(maxsize=1)(partial(_fixes, self._method))

    @property
    def model(self) -> EchoMatch | None:
        """None for a method that needs no training."""
        return self._method.model if isinstance(self._method, Learned) else None

    @property
    def provenance(self) -> dict[str, Any]:
        return self._origin | {"refined": self.refine} | ({} if self.simplify else {"simplified": False})

    def refining(self, refine: bool | None) -> "Matcher":
        """The same method, which shares all that this one has computed, with refinement on or off."""
        other = copy(self)
        other.refine = self.refine if refine is None else refine
        return other

    def resolved(self, settings: EchoSettings | None = None) -> dict[str, Any]:
        """The echo's settings, with the checkpoint's own for those that are not set; none if it has no echo."""
        settings = settings or EchoSettings()
        if not isinstance(self._method, Echoes):
            return {}
        neighbours, temperature = self._method.resolved(settings)
        return {"neighbours": neighbours, "temperature": temperature, "neighbourhood": settings.neighbourhood}

    def encode(self, shape: Shape, progress: Progress = silent) -> Prepared:
        """All that needs one shape alone. It is kept for the last few shapes, and for as long as a caller holds it."""
        key = self._method.key(shape)
        prepared = self._alive.get(key) or self._method.prepare(shape, progress, self.simplify)
        self._recent[key] = self._alive[key] = prepared
        self._recent.move_to_end(key)
        if len(self._recent) > _SHAPES_KEPT:
            self._recent.popitem(last=False)
        return prepared

    def key(self, shape: Shape) -> str:
        """Equal for two shapes that this method cannot tell apart."""
        return self._method.key(shape)

    def match(self, a: Shape, b: Shape, settings: EchoSettings | None = None, hints: Hints | None = None) -> Match:
        """Matching a recent pair again, with other settings, reruns only the echo and the head.

        The settings move the overlap and never the map. With `hints`, the map is always refined.
        """
        hints = hints or Hints()
        shapes = hints.shapes(a, b)
        first, second = map(self.encode, shapes)
        halves = self._method.halves(first, second, settings or EchoSettings())
        if refining := self.refine or bool(hints):
            fixes = self._refined(first, second, hints.on_copies(first.working, second.working))
            halves = fixes[0].applied(halves[0]), fixes[1].applied(halves[1])

        both = None if first.embedding is None or second.embedding is None else (first.embedding, second.embedding)
        side_a = lifted(halves[0], shapes, (first.working, second.working), both)
        side_b = lifted(halves[1], shapes[::-1], (second.working, first.working), both and both[::-1])
        described = [
            {"name": shape.name, "digest": shape.digest, "up": None if (up := self.up(shape)) is None else up.tolist()}
            for shape in (a, b)
        ]
        provenance = self.provenance | {"refined": refining, "settings": self.resolved(settings), "shapes": described}
        return hints.restored(Match(side_a, side_b, provenance=provenance))

    def embedding(self, shape: Shape) -> Embedding | None:
        """The shape's features, as NumPy arrays; None for a method that learns none."""
        return self.encode(shape).embedding

    def up(self, shape: Shape) -> Floats | None:
        """(3,) the direction in the file in which the body stands up; None if there is no compass."""
        if self.model is None or self.model.compass is None or not self.model.compass.any():
            return None
        embedding = self.embedding(shape)
        assert embedding is not None
        places = embedding.features @ self.model.compass.cpu().numpy()
        return best_rotation(embedding.working.shape.vertices, places)[1]

    def views(self, shape: Shape) -> np.ndarray | None:
        """(v, p, p, 3) uint8: the pictures that DINOv2 is shown of the shape; None if the method does not use it."""
        if self.model is None or not self.model.config.dino or users_features(self.model.config, shape) is not None:
            return None
        return pictures(self.encode(shape).working.shape, self.model.config.dino, self.model.device)

    @torch.no_grad()
    def functional_map(self, a: Shape, b: Shape, match: Match) -> Floats | None:
        """(50, 50) from B's spectrum to A's, with A pruned to its predicted overlap; None without learned features."""
        y, x = self.encode(a), self.encode(b)
        if not (isinstance(y, Encoding) and isinstance(x, Encoding)):
            return None
        inside = torch.from_numpy(match.a.inside(match.threshold)[y.working.to_file]).to(y.surface.features.device)
        pruned = y.surface.features * inside[:, None]
        return functional_map(x.surface.features, pruned, x.geometry.basis, y.geometry.basis).cpu().numpy()


def _fixes(method: Method, a: Prepared, b: Prepared, pairs: tuple[tuple[int, int], ...]) -> list[Fix]:
    """From the method's own settings, whatever the match's are."""
    return refined(method.halves(a, b, EchoSettings()), a, b, np.array(pairs, dtype=np.int64).reshape(-1, 2))
