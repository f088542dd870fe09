"""What every method is to a `Matcher`. All that goes in and comes out lies on the working copies."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from echomatch_core.arrays import Floats, Mask
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.finding import Finding
from echomatch_core.methods.settings import EchoSettings, Tuning
from echomatch_core.progress import Progress, silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy

if TYPE_CHECKING:
    from echomatch_core.model.checkpoint import Model

S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class MethodResult:
    a_to_b: Correspondence
    b_to_a: Correspondence
    features: tuple[Floats, Floats] | None = None  # (w, c) this pair's, which any echo came from
    refined: bool = False  # it is then refined again only to fit the user's true pairs
    finding: Finding | None = None
    fits_pairs: bool = False  # it has taken in the query's true pairs
    ups: tuple[Floats | None, Floats | None] | None = None  # if the pair tells more than each shape does by itself
    noted: dict[str, Any] = field(default_factory=dict)  # for this match's provenance
    caveat: str | None = None  # takes the place of any warning that is measured


@dataclass(frozen=True, eq=False)
class Query:
    """What is asked of a method, beside the two shapes."""

    settings: EchoSettings
    cache: Cache  # for what a later query of the same pair may use; its keys must hold the method's identity
    rank: int = 0  # of the hypothesis; a method that has only one gives that
    preview: Callable[[MethodResult], None] | None = None  # takes an early result; None if nobody is watching
    pairs: tuple[tuple[int, int], ...] = ()  # true ones, which a method may take in or leave to refinement
    progress: Progress = silent  # of a method that takes long


class Prepared(Protocol):
    """One shape, taken as far as it can be without the other."""

    @property
    def working(self) -> WorkingCopy: ...


@runtime_checkable
class Method(Protocol):
    """A subclass must have `provenance`, `prepare` and `match`. It offers of the rest what it can explain."""

    @property
    def provenance(self) -> dict[str, Any]:
        """What a match and a report record of it, as JSON."""
        ...

    def prepare(self, shape: Shape, progress: Progress, simplify: bool) -> Prepared: ...

    def match(self, a: Any, b: Any, query: Query) -> MethodResult:
        """From two of its own prepared shapes."""
        ...

    @property
    def identity(self) -> str:
        """Equal for two methods that compute alike, also from one process to the next."""
        return json.dumps(self.provenance)

    def on_both(self, work: Callable[[S], T], both: Sequence[S]) -> tuple[T, T]:
        """Work on two shapes, such as `prepare`: at once, if the method allows that."""
        return work(both[0]), work(both[1])

    def key(self, shape: Shape) -> str:
        """Equal for two shapes if they would be prepared alike."""
        return shape.key

    @property
    def model(self) -> "Model | None":
        """The checkpoint that it runs."""
        return None

    def tuning(self, settings: EchoSettings) -> Tuning | None:
        """What its echo uses under those settings; None if it has no echo."""
        return None

    def up(self, prepared: Any) -> Floats | None:
        """(3,) the direction in the file in which the shape stands up."""
        return None

    def views(self, shape: Shape, prepared: Any) -> np.ndarray | None:
        """(v, p, p, 3) uint8: the pictures that its features came from."""
        return None

    def functional_map(self, a: Any, b: Any, inside: Mask) -> Floats | None:
        """(k, k) from B's spectrum to A's, with A pruned to the (w,) vertices `inside`."""
        return None
