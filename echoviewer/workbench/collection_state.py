"""The open collection: what is wanted of it, and what its worker has answered. It is all in the session."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echomatch_core.collection.store import check_count
from echomatch_core.errors import InputError
from echoviewer.compute.gathered import CollectionRequest, Gathered
from echoviewer.compute.jobs import Derive, Gather
from echoviewer.compute.process import Worker
from echoviewer.document.inputs import Inputs
from echoviewer.document.members import files_in
from echoviewer.document.session import COLLECTION, Column, GridDisplay, Many, Members
from echoviewer.views.coarse import draw_coarsely
from echoviewer.views.grid import PAGE, Grid, GridSubject
from echoviewer.workbench.pair_state import PairState

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection

_POSE_ONLY = {name: getattr(GridDisplay(), name) for name in ("turn", "zoom", "pan")}


class CollectionState:
    def __init__(self, pair: PairState, worker: Worker) -> None:
        self._pair, self.worker = pair, worker
        self.subject: GridSubject | None = None
        self._job: Gather | Derive | None = None
        self._answers: dict[Gather | Derive, Any] = {}  # an error, for one that has failed
        self._undo: list[Many] = []
        self._grid: tuple[object, Grid] | None = None

    @property
    def is_shown(self) -> bool:
        return self._pair.session.shown_collection is not None

    @property
    def many(self) -> Many:
        if self._pair.session.collection is None:
            raise InputError("Open three or more meshes, or a folder of them, first.")
        return self._pair.session.collection

    @property
    def request(self) -> CollectionRequest:
        return CollectionRequest.of(self._pair.session)

    @property
    def collection(self) -> "Collection | None":
        """That of the session's files, if they have been matched; a fix may still be under way."""
        return self.subject.gathered.collection if self.subject and self.has_shapes else None

    @property
    def has_shapes(self) -> bool:
        """Whether the subject is of the session's files."""
        own = self._pair.session.collection
        return bool(own and self.subject and self.subject.gathered.request.members == own.members)

    @property
    def is_current(self) -> bool:
        return self.is_shown and isinstance(self._answers.get(Gather(self.request)), Gathered)

    @property
    def derived(self) -> Any:
        """What the view shows, if that is not the shapes: None until it is there, or an error."""
        return self._answers.get(job) if self.is_current and (job := self._derive()) else None

    @property
    def fault(self) -> str | None:
        """Why the view has nothing to show."""
        found = self._answers.get(Gather(self.request)) if not self.is_current else self.derived
        return str(found) if isinstance(found, InputError) else None

    def _derive(self) -> Derive | None:
        display = self.many.display
        pose = display.fused_as if display.view == "fused" else None
        return None if display.view == "shapes" else Derive(self.request, display.view, pose)

    @property
    def grid(self) -> Grid | None:
        """The same object for as long as only the pose changes."""
        subject, many, found = self.subject, self.many, self.derived
        if subject is None or not self.has_shapes or self.fault:
            return None
        if many.display.view != "shapes" and found is None:
            return None
        key = subject, id(found), many.landmarks, many.display.changed(**_POSE_ONLY)
        if self._grid is None or self._grid[0] != key:
            if many.display.view == "shapes":
                self._grid = key, subject.shapes(many, paged=True)
            elif many.display.view == "fused":
                self._grid = key, subject.fused(found, many.display)
            else:
                self._grid = key, subject.variation(found, many.display, spread=False)
        return self._grid[1]

    def _set(self, many: Many) -> None:
        self._pair.session = self._pair.session.changed(collection=many)

    def change(self, **values: Any) -> None:
        """What can be undone."""
        if (changed := self.many.changed(**values)) != self.many:
            self._undo.append(self.many)
            self._set(changed)

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    def undo(self) -> None:
        if self._undo:
            earlier = self._undo.pop()
            self._set(earlier.changed(display=self.many.display) if earlier.members == self.many.members else earlier)

    def display(self, **values: Any) -> None:
        self._set(self.many.changed(display=self.many.display.changed(**values)))

    def step(self, by: int) -> None:
        """To another page; or to another shape, if one is shown alone."""
        display, last = self.many.display, len(self.many.members.files) - 1
        if display.only is None:
            self.display(page=min(max(display.page + by, 0), last // PAGE))
        else:
            self.display(only=min(max(display.only + by, 0), last))

    def reset_pose(self) -> None:
        self.display(**_POSE_ONLY)

    def open(self, members: Members) -> None:
        """Undo brings back the one before, with its landmarks."""
        if (old := self._pair.session.collection) is None:
            self._set(Many(members=members))
        elif old.members != members:
            self.change(members=members, landmarks=(), display=GridDisplay())
        self._answers = {}
        self.show()

    def add(self, paths: Sequence[Path]) -> None:
        members = self.many.members
        if not (new := [name for name in files_in(paths) if name not in members.files]):
            raise InputError(f"{paths[0]}: is in the collection already, or holds no meshes.")
        check_count(len(members.files) + len(new))
        arrivals = members.arrivals or (0,) * len(members.files)
        arrivals += (max(arrivals) + 1,) * len(new)
        self.change(members=members.changed(files=(*members.files, *new), arrivals=arrivals))

    def remove(self, index: int) -> None:
        """With the landmarks that were placed on it alone."""
        members, landmarks = self.many.members, []
        check_count(len(members.files) - 1)
        for landmark in self.many.landmarks:
            placed = tuple((shape - (shape > index), vertex) for shape, vertex in landmark.placed if shape != index)
            landmarks += [landmark.changed(placed=placed)] * any(vertex >= 0 for _, vertex in placed)
        left = {
            name: own[:index] + own[index + 1 :] for name in ("files", "arrivals") if (own := getattr(members, name))
        }
        display = self.many.display.changed(only=None, picked=None, fused_as=None)
        self.change(members=members.changed(**left), landmarks=tuple(landmarks), display=display)

    def show(self) -> None:
        """In the place of any pair, whose edits wait for it."""
        self._set(self.many)
        self._pair.close()

    def open_pair(self, i: int, j: int) -> None:
        """Its direct match, beside what the collection has made of it."""
        members = self.many.members
        self._pair.open(
            Inputs(a=members.files[i], b=members.files[j]), (members.method, Column(map=COLLECTION, label="collection"))
        )

    def reload(self) -> None:
        self._answers, self._job = {}, None
        if self.worker.busy:
            self.worker.stop()

    def forget(self) -> None:
        """Another session has been opened."""
        self._undo = []
        self.reload()

    def stop(self) -> None:
        """What has been matched so far stays in the cache."""
        self.worker.stop()
        if self._job:
            self._answers[self._job], self._job = InputError("Stopped. F5 goes on from there."), None

    def poll(self) -> None:
        for answer in self.worker.poll():
            if answer.number == self.worker.latest and self._job:
                if isinstance(answer.value, Gathered) and (answer.kind == "done" or self.collection is None):
                    self._take(answer.value)
                if answer.kind != "partial":
                    self._answers[self._job], self._job = answer.value, None
        if self.is_shown:
            self._ask()

    def _take(self, gathered: Gathered) -> None:
        self.subject = GridSubject(gathered)
        for piece in gathered.collection.layout.pieces if gathered.collection else ():
            draw_coarsely(piece.shape, piece.working.drawn)

    def _ask(self) -> None:
        wanted = self._derive() if self.is_current else Gather(self.request)
        if wanted is None or wanted in self._answers or wanted == self._job:
            return
        if isinstance(wanted, Gather):
            self._answers = {}
            if self.worker.busy:  # it may have minutes to go, and its finished matches are on disk
                self.worker.stop()
        self._job = wanted
        self.worker.submit(wanted)
