"""Load a model once, and match any number of pairs."""

import hashlib
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.features.own import own_inputs
from echomatch_core.matching.barycentric import carried, either_is_simplified, fine_matches
from echomatch_core.matching.checkpoints import checkpoint_file, short_name
from echomatch_core.matching.embedding import Embedding
from echomatch_core.matching.encoding import Encoding, encode
from echomatch_core.matching.match import Match, Side
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.model.checkpoint import load_checkpoint
from echomatch_core.model.devices import choose_device
from echomatch_core.model.echomatch import EchoMatch, SideOutput
from echomatch_core.model.functional_map import functional_map
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.axes import best_rotation
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy

_SHAPES_KEPT = 6


class Matcher:
    """Args:
    name: a bundled name, a checkpoint's path, a run folder, or a model. None is "default".
    device: None picks CUDA if present, else MPS, else the CPU.
    refine: no refinement is offered, so this can only be None or False.
    """

    def __init__(
        self, name: str | Path | EchoMatch | None = None, device: str | None = None, refine: bool | None = None
    ) -> None:
        if refine:
            raise InputError("refine=True: this release has no refinement. Leave it out.")
        self.provenance: dict[str, Any]
        if isinstance(name, EchoMatch):
            self.model, self.name, self.provenance = name, "model", {}
        else:
            name = "default" if name is None else name
            path = checkpoint_file(name)
            checkpoint = load_checkpoint(path)
            self.model, self.name = checkpoint.model.to(choose_device(device)), short_name(name)
            self.provenance = {"checkpoint": str(name), "sha256": checkpoint.sha256, "training": checkpoint.provenance}
        self._encodings: OrderedDict[str, Encoding] = OrderedDict()

    @property
    def any_neighbours(self) -> bool:
        """Whether the head takes any l. If not, `EchoSettings.neighbours` moves only the raw echo."""
        return self.model.head.any_size

    def resolved(self, settings: EchoSettings | None) -> tuple[int, float]:
        """l and the temperature, with the checkpoint's own for those that are not set."""
        settings = settings or EchoSettings()
        return (
            settings.neighbours or self.model.config.neighbours,
            settings.temperature or self.model.temperature.item(),
        )

    def encode(self, shape: Shape, progress: Progress = silent) -> Encoding:
        """The shape's features. Those of the last few shapes are kept."""
        key, width = shape.digest, self.model.config.inputs
        if isinstance(width, int):
            key += hashlib.sha256(own_inputs(shape, width).tobytes()).hexdigest()
        encoding = self._encodings.get(key) or encode(self.model, shape, progress)
        self._encodings[key] = encoding
        self._encodings.move_to_end(key)
        if len(self._encodings) > _SHAPES_KEPT:
            self._encodings.popitem(last=False)
        return encoding

    @torch.no_grad()
    def match(self, a: Shape, b: Shape, settings: EchoSettings | None = None) -> Match:
        """Matching a recent pair again, with other settings, reruns only the echo and the head."""
        settings = settings or EchoSettings()
        neighbours, temperature = self.resolved(settings)
        first, second = self.encode(a), self.encode(b)
        reach = max(neighbours, self.model.head_reach(neighbours))
        tilings = (encoding.tiling(settings.neighbourhood, reach) for encoding in (first, second))
        output_a, output_b = self.model(first.surface, second.surface, *tilings, temperature)

        def side(shape: Shape, target: Shape, output: SideOutput, own: Encoding, other: Encoding) -> Side:
            if not output.logits.isfinite().all():
                raise InputError(
                    f"{shape.name}: {self.name} gives NaN on it. This checkpoint takes coordinates as they "
                    "are: scale the body to about unit area, or use the default checkpoint."
                )
            rows = output.echo[:, :neighbours]
            echo = rows.sum(dim=1) if self.any_neighbours else rows.sum(dim=1) / rows.max().clamp(min=1e-30)
            pair = (shape, target), (own.embedding, other.embedding)
            if either_is_simplified(*pair):
                nearest = fine_matches(*pair).copy()
            else:
                nearest = own.working.on_file(other.working.to_file[output.nearest.cpu().numpy()], cropped=-1)
            overlap, echoed = (carried(x.cpu().numpy(), shape, own.working) for x in (output.logits.sigmoid(), echo))
            return Side(nearest, overlap.clip(0, 1), echoed)

        used = {"neighbours": neighbours, "temperature": temperature, "neighbourhood": settings.neighbourhood}
        shapes = [
            {"name": shape.name, "digest": shape.digest, "up": None if (up := self.up(shape)) is None else up.tolist()}
            for shape in (a, b)
        ]
        return Match(
            side(a, b, output_a, first, second),
            side(b, a, output_b, second, first),
            provenance=self.provenance | {"settings": used, "shapes": shapes},
        )

    def centred_copy(self, shape: Shape) -> WorkingCopy:
        """The shape's working copy in the centred frame, which is the model's own if that uses the frame."""
        return self.encode(shape).working if self.model.config.frame == "centred" else working_copy(shape, "centred")

    def embedding(self, shape: Shape) -> Embedding:
        """The shape's features, as NumPy arrays."""
        return self.encode(shape).embedding

    def up(self, shape: Shape) -> Floats | None:
        """(3,) the direction in the file in which the body stands up; None if the model has no compass."""
        if self.model.compass is None or not self.model.compass.any():
            return None
        embedding = self.embedding(shape)
        places = embedding.features @ self.model.compass.cpu().numpy()
        return best_rotation(embedding.working.shape.vertices, places)[1]

    @torch.no_grad()
    def functional_map(self, a: Shape, b: Shape, match: Match) -> Floats:
        """(50, 50) from B's spectrum to A's, so with rows for A, which is pruned to its predicted overlap."""
        y, x = self.encode(a), self.encode(b)
        inside = torch.from_numpy(match.a.inside(match.threshold)[y.working.to_file]).to(self.model.device)
        pruned = y.surface.features * inside[:, None]
        return functional_map(x.surface.features, pruned, x.surface.basis, y.surface.basis).cpu().numpy()
