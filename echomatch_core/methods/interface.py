"""What every method gives a `Matcher`. All of it lies on the working copies."""

from dataclasses import dataclass
from typing import Any, Protocol

from echomatch_core.arrays import Floats, Indices
from echomatch_core.matching.embedding import Embedding
from echomatch_core.matching.settings import EchoSettings
from echomatch_core.progress import Progress
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy


@dataclass(frozen=True, eq=False)
class Half:
    """One shape's half of a match."""

    nearest: Indices  # (w,) on the other working copy
    overlap: Floats  # (w,) probability
    echo: Floats | None = None  # (w,)
    landings: Floats | None = None  # (w, 3) on the other working copy, if they are finer than its vertices


class Prepared(Protocol):
    """One shape, taken as far as it can be without the other."""

    def __hash__(self) -> int: ...

    @property
    def working(self) -> WorkingCopy: ...

    @property
    def embedding(self) -> Embedding | None: ...


class Method(Protocol):
    def key(self, shape: Shape) -> str:
        """Equal for two shapes if they would be prepared alike."""

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Prepared: ...

    def halves(self, a: Any, b: Any, settings: EchoSettings) -> tuple[Half, Half]:
        """From two of its own prepared shapes."""
