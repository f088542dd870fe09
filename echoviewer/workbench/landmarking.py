"""Placing, naming, moving and deleting a collection's landmarks. Each step can be undone."""

from itertools import count
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.matching.checkpoints import unique_names
from echomatch_core.shapes.landmarks import read_landmarks
from echoviewer.document.session import Landmark
from echoviewer.workbench.collection_state import CollectionState


class Landmarking:
    def __init__(self, state: CollectionState) -> None:
        self._state, self._chosen = state, ""

    @property
    def chosen(self) -> Landmark | None:
        return next((own for own in self._state.many.landmarks if own.name == self._chosen), None)

    def choose(self, name: str) -> None:
        self._chosen = name

    def add(self, shape: int, vertex: int) -> None:
        landmarks = self._state.many.landmarks
        taken = {own.name for own in landmarks}
        self._chosen = next(name for number in count(len(taken) + 1) if (name := f"L{number}") not in taken)
        self._state.change(landmarks=(*landmarks, Landmark(name=self._chosen, placed=((shape, vertex),))))

    def _replace(self, *new: Landmark) -> None:
        """The chosen one, with these."""
        each = (new if own.name == self._chosen else (own,) for own in self._state.many.landmarks)
        self._state.change(landmarks=tuple(own for some in each for own in some))

    def place(self, shape: int, vertex: int | None) -> None:
        """The chosen one, on that shape: at a vertex; as missing, with -1; or with None, where the others put it."""
        if (chosen := self.chosen) is None:
            raise InputError("Choose a landmark first, by its row or its dot.")
        placed = {**dict(chosen.placed), shape: vertex}
        kept = tuple((own, at) for own, at in placed.items() if at is not None)
        if not any(at >= 0 for _, at in kept):
            raise InputError(f"{chosen.name} is placed only on that shape. Place it on another first, or delete it.")
        self._replace(chosen.changed(placed=kept))

    def rename(self, name: str) -> None:
        if (chosen := self.chosen) and (name := name.strip()) and name != chosen.name:
            if any(own.name == name for own in self._state.many.landmarks):
                raise InputError(f"There is a landmark '{name}' already. Choose another name.")
            self._replace(chosen.changed(name=name))
            self._chosen = name

    def delete(self) -> None:
        self._replace()

    def read(self, path: Path, shape: int, base: int | None) -> None:
        """A file's landmarks, as placed on that shape. One whose name is known is a correction."""
        assert self._state.subject is not None
        found = read_landmarks(path, self._state.subject.gathered.shapes[shape], base)
        placed = {own.name: dict(own.placed) for own in self._state.many.landmarks}
        for name, vertex in zip(unique_names(found.names), found.vertices.tolist(), strict=True):
            placed.setdefault(name, {})[shape] = vertex
        self._state.change(
            landmarks=tuple(Landmark(name=name, placed=tuple(own.items())) for name, own in placed.items())
        )
