"""Pickling for one pipe, so that a large value crosses it once. Each later answer has the very same object."""

import io
import pickle
from functools import cache
from typing import Any
from weakref import WeakValueDictionary


@cache
def _shared_kinds() -> tuple[type, ...]:
    """Imported late, since the window starts its worker before it imports NumPy."""
    from echomatch_core.datasets.truth import Truth
    from echomatch_core.maps.correspondence import Correspondence
    from echomatch_core.matching.match import Match
    from echomatch_core.shapes.shape import Shape
    from echomatch_core.shapes.working import WorkingCopy

    return Shape, WorkingCopy, Truth, Correspondence, Match


class Sender:
    def __init__(self) -> None:
        self._sent: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def message(self, value: Any) -> bytes:
        """It names what is still alive here, and the receiver lets go of the rest."""
        sent, kinds, file = self._sent.copy(), _shared_kinds(), io.BytesIO()

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> Any:
                if not isinstance(part, kinds):
                    return None
                if id(part) in sent:
                    return id(part)
                sent[id(part)] = part
                return id(part), type(part), part.__getstate__()

        Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
        pickle.dump(list(sent), file)
        self._sent = sent
        return file.getvalue()


class Receiver:
    def __init__(self) -> None:
        self._received: dict[int, Any] = {}

    def value(self, message: bytes) -> Any:
        received, file = self._received, io.BytesIO(message)

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, given: Any) -> Any:
                if isinstance(given, int):
                    return received[given]
                number, kind, state = given
                received[number] = part = object.__new__(kind)
                vars(part).update(state)
                return part

        value = Unpickler(file).load()
        self._received = {number: received[number] for number in pickle.load(file)}
        return value
