"""Pickling for one pipe, so that a large value crosses it once. Each later answer has the very same object."""

import io
import pickle
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

_SMALL = 1 << 20  # bytes, of an array that is simply sent again


@cache
def _shared_kinds() -> tuple[type, ...]:
    """Imported late, since the window starts its worker before it imports NumPy."""
    from numpy import ndarray

    from echomatch_core.datasets.truth import Truth
    from echomatch_core.maps.correspondence import Correspondence
    from echomatch_core.matching.match import Match
    from echomatch_core.shapes.shape import Shape
    from echomatch_core.shapes.working import WorkingCopy

    return ndarray, Shape, WorkingCopy, Truth, Correspondence, Match


class Sender:
    def __init__(self) -> None:
        self._sent: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def message(self, value: Any) -> bytes:
        """It names what is still alive here, and the receiver lets go of the rest."""
        sent, file = self._sent.copy(), io.BytesIO()
        _Pickler(file, sent).dump(value)
        pickle.dump(list(sent), file)
        self._sent = sent
        return file.getvalue()


class Receiver:
    def __init__(self) -> None:
        self._received: dict[int, Any] = {}

    def value(self, message: bytes) -> Any:
        value = _Unpickler(file := io.BytesIO(message), self._received).load()
        self._received = {number: self._received[number] for number in pickle.load(file)}
        return value


class _Pickler(pickle.Pickler):
    """A shared value goes as its number; the first time, with its kind and its state."""

    def __init__(self, file: io.BytesIO, sent: WeakValueDictionary[int, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._sent, self._kinds = sent, _shared_kinds()
        self._views: dict[int, Any] = {}  # which are the states of arrays

    def persistent_id(self, part: Any) -> Any:
        if not isinstance(part, self._kinds) or getattr(part, "nbytes", _SMALL) < _SMALL or id(part) in self._views:
            return None
        if id(part) in self._sent:
            return id(part)
        self._sent[id(part)] = part
        if view := getattr(part, "view", None):
            return id(part), None, self._views.setdefault(id(state := view()), state)
        return id(part), type(part), part.__getstate__()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, received: dict[int, Any]) -> None:
        super().__init__(file)
        self._received = received

    def persistent_load(self, given: Any) -> Any:
        if isinstance(given, int):
            return self._received[given]
        number, kind, state = given
        self._received[number] = part = object.__new__(kind) if kind else state
        if kind:
            vars(part).update(state)
        return part
