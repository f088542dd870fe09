"""What has been computed, kept in memory. Whoever makes a cache owns it, and passes it to the work that it starts."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # the window starts its worker, which needs this module, before it imports NumPy
    from echomatch_core.shapes.shape import Shape

T = TypeVar("T")
_USUAL_LIMIT = 400_000_000


class Cache:
    """Keyed by content, and bounded in bytes: what was used least lately is dropped first."""

    def __init__(self, limit: int = _USUAL_LIMIT) -> None:
        self.limit = limit
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._in_use: set[Hashable] | None = None
        self._used_lately: set[Hashable] = set()  # since the sizes were taken; they may have grown

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    @property
    def size(self) -> int:
        """In bytes. An array that two entries share counts twice."""
        return sum(self._sizes.values())

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, or gave for an equal key."""
        with self.holding() as in_use:
            if key not in self._values:
                self._values[key] = make()
            self._values.move_to_end(key)
            in_use.add(key)
            return self._values[key]

    @contextmanager
    def holding(self) -> Iterator[set[Hashable]]:
        """One piece of work. All that it uses stays, even past the limit, until other work makes something new."""
        if self._in_use is not None:
            yield self._in_use
            return
        in_use: set[Hashable] = set()
        self._in_use = in_use
        try:
            yield in_use
        finally:
            self._in_use = None
            self._used_lately |= in_use
            if not in_use <= self._sizes.keys():
                self._make_room(in_use)

    def _make_room(self, in_use: set[Hashable]) -> None:
        self._sizes |= {key: _bytes_in((key, self._values[key]), set()) for key in self._used_lately}
        self._used_lately, excess = set(), self.size - self.limit
        while excess > 0 and (oldest := next(iter(self._values))) not in in_use:
            del self._values[oldest]
            excess -= self._sizes.pop(oldest)

    def known(self, shape: "Shape") -> "Shape":
        """An equal shape that is here already, with all that has been derived from it; or else this one."""
        return self.get(shape, lambda: shape)


def _bytes_in(value: Any, seen: set[int]) -> int:
    """Of the arrays and tensors that a value holds, however deep."""
    if isinstance(value, str | int | float | type | Cache | FunctionType | ModuleType) or id(value) in seen:
        return 0
    seen.add(id(value))
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if isinstance(value, tuple | list):
        return sum(_bytes_in(part, seen) for part in value)
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return sum(_bytes_in(part, seen) for part in list(parts.values()))  # which another thread may add to
