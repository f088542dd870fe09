"""The session and its open pair: what is wanted, what has been computed, and the way back after an error."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from echomatch_core.errors import InputError
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.schema import validated
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.jobs import Solve, WarmUp
from echoviewer.compute.process import Answer, Worker
from echoviewer.compute.solved import Request, Solved
from echoviewer.document.files import is_built_in
from echoviewer.document.inputs import Inputs
from echoviewer.document.recent import remember
from echoviewer.document.session import DEMO, MOST_COLUMNS, Column, Session, as_pose
from echoviewer.views.boards import Board, current_board
from echoviewer.views.coarse import draw_coarsely, give_stand_in, take_survey
from echoviewer.views.poses import opening_poses
from echoviewer.views.sketches import Sketcher
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import form
from echoviewer.workbench.ahead import STEPS, Ahead
from echoviewer.workbench.failures import Entry

_NEW_PAIR = {"picked": None, "poses": None, "zoom": 1.0, "pans": ((0, 0), (0, 0))}
_POSE_ONLY = _NEW_PAIR.keys() - {"picked"} | {"up", "together"}


def _shapes_of(inputs: Inputs | None) -> tuple[str, ...]:
    return () if inputs is None else inputs.shown


def _files_of(inputs: Inputs | None) -> frozenset[str]:
    return frozenset(_shapes_of(inputs))


def _same(first: Request | None, second: Request | None) -> bool:
    return (first and first.unlabelled) == (second and second.unlabelled)


class PairState:
    def __init__(self, session: Session, worker: Worker) -> None:
        self.session, self.worker = session, worker
        self.ahead = Ahead(Worker(), is_wanted=not worker.inline)
        self.solved: Solved | None = None
        self._warm: object = None  # what the worker has been readied for
        self._around: tuple[object, list[Request]] = None, []
        self._good: tuple[Session, Solved | None] = (Session(), None)
        self._poses: dict[tuple[str, ...], Any] = {}  # of the pairs that were open before
        self._found_poses: Any = None  # those that the window chose, which it may still improve
        self._is_early = False  # whether more answers follow the last one
        self.cache = Cache()
        self._subject: Subject | None = None
        self._board: Board | None = None
        self._sketcher: Sketcher | None = None
        if not worker.busy:  # the window's has begun on this session already
            self.refresh()

    @property
    def subject(self) -> Subject | None:
        """The same object for as long as only the poses change, so that what is derived from it can be kept."""
        if self.solved is None:
            return None
        shown = self.session.display
        if self._subject is None or self._subject.solved is not self.solved or self._differs(self._subject):
            self._subject, self._board = Subject(self.solved, shown, self.cache), None
        return self._subject

    def _differs(self, subject: Subject) -> bool:
        old, new = vars(subject.display), vars(self.session.display)
        return any(old[key] != new[key] for key in old.keys() - _POSE_ONLY)

    @property
    def board(self) -> Board | None:
        if (subject := self.subject) and self._board is None:
            if self._sketcher is None or self._sketcher.solved is not subject.solved:
                self._sketcher = Sketcher(subject.solved)
            self._board = current_board(subject, self._sketcher.painter(subject))
        return self._board if subject else None

    @property
    def is_current(self) -> bool:
        """Whether what is shown is the full answer to what is wanted."""
        return bool(self.solved and self.solved.is_whole and self.solved.request == self._request())

    @property
    def shows_wanted_shapes(self) -> bool:
        return bool(self.solved and _shapes_of(self.solved.request.inputs) == _shapes_of(self.session.inputs))

    @property
    def lone_label(self) -> str:
        """The name of the column that is shown alone, of several."""
        only, results = self.session.display.only, self.solved.results if self.solved else ()
        return results[only].title if only is not None and only < len(results) else ""

    def display(self, **values: Any) -> None:
        self.session = self.session.changed(display=self.session.display.changed(**values))

    def replace(self, session: Session) -> None:
        """Any change that may need computing. A column's label never does."""
        before, self.session = self._request(), session
        if not _same(before, self._request()):
            self.refresh()
        elif self.solved and _same(self.solved.request, before):
            self._take(self.solved)

    def refresh(self) -> None:
        """Compute again: the worker reads anew whatever has changed on disk."""
        if request := self._request():
            shown = len(self.solved.results) if self.solved and self.shows_wanted_shapes else 0
            self.worker.submit(Solve(request, shown))

    def reload(self) -> None:
        """As `refresh`, but without waiting for a method of the user's, which may never return."""
        if self.worker.busy and any(column.runs_code for column in self.session.columns):
            self.worker.stop()
        self.ahead.stop()
        self.refresh()

    def warm_up(self) -> None:
        """The user is about to tune the echo, and the result may have come from the disk with no model loaded."""
        if self.solved and not self.worker.busy and self.is_current:
            request = replace(self.solved.request, echo=EchoSettings())
            if self._warm != (self.worker, request):
                self._warm = self.worker, request
                self.worker.submit(WarmUp(request))

    def work_ahead(self, entries: Sequence[Entry]) -> None:
        """On the rows around the open pair's, while nothing is being waited for."""
        if self.worker.busy or not self.ahead.is_wanted:
            return
        now = self.session
        if self._around[0] != (key := (entries, now.inputs, now.edited, now.columns, now.echo, now.dataset)):
            rows = [entry for entry in entries if not entry.fault]
            at = next((i for i, row in enumerate(rows) if row.inputs.shown == _shapes_of(now.inputs)), None)
            near = [] if at is None else [rows[at + by] for by in STEPS if 0 <= at + by < len(rows)]
            sessions = (self._with_pair(row.inputs, row.columns) for row in near)
            self._around = key, [Request.of(own, own.inputs) for own in sessions if own.inputs]
        for solved in self.ahead.want(self._around[1]):
            for shape in self._shared(solved).shapes:
                form(shape)

    def open(self, inputs: Inputs, columns: tuple[Column, ...] | None = None) -> None:
        """Another pair. Columns that were one pair's maps go with the old one, and its edits wait for it."""
        old = self.session
        self._poses[_shapes_of(old.inputs)] = old.display.poses
        if _shapes_of(old.inputs) == _shapes_of(self._good[0].inputs):
            self._good = (self._good[0].changed(display=old.display), self._good[1])
        self.session = self._with_pair(inputs, columns)
        request = self._request()
        assert request is not None
        if solved := self.ahead.solved(request):
            self._is_early = False
            self._take(solved)
            self.worker.submit(Solve(request, quiet=True))  # which makes sure of it, from the disk
        elif worker := self.ahead.exchanged(self.worker, request):
            self.worker = worker
        else:
            self.refresh()

    def _with_pair(self, inputs: Inputs, columns: tuple[Column, ...] | None) -> Session:
        old = self.session
        edited = {_files_of(own): own for own in (*old.edited, *filter(None, [old.inputs]))}
        earlier = edited.pop(_files_of(inputs), None)
        if earlier and earlier.is_edited and not inputs.is_edited:  # it may have been opened the other way round
            inputs = earlier.changed(swapped=earlier.a != inputs.shown[0])
        kept = columns or tuple(c for c in old.columns if not c.is_for_one_pair) or Session().columns
        display = old.display.changed(**_NEW_PAIR | {"poses": self._poses.get(_shapes_of(inputs))})
        others = tuple(own for own in edited.values() if own.is_edited)
        return old.changed(inputs=inputs, edited=others, columns=kept, display=display)

    def close(self) -> None:
        """No pair is open then, and this one's edits wait for it."""
        old = self.session
        edited = tuple(own for own in (*old.edited, old.inputs) if own and own.is_edited)
        columns = tuple(column for column in old.columns if not column.is_for_one_pair) or Session().columns
        self._poses[_shapes_of(old.inputs)] = old.display.poses
        self.session, self.solved = old.changed(inputs=None, edited=edited, columns=columns), None
        self._good = self.session, None

    def open_demo(self) -> None:
        self.open(Inputs(a=DEMO[0], b=DEMO[1]))

    def change_inputs(self, **values: Any) -> None:
        if self.session.inputs is None:
            raise InputError("Open two shapes first.")
        self.replace(self.session.changed(inputs=self.session.inputs.changed(**values)))

    def swap(self) -> None:
        if (inputs := self.session.inputs) and self.solved and self.is_current:
            shown = self.session.display
            picked = shown.picked and ("a" if shown.picked[0] == "b" else "b", shown.picked[1])
            self.display(poses=shown.poses and shown.poses[::-1], pans=shown.pans[::-1], picked=picked)
            swapped = inputs.changed(swapped=not inputs.swapped)
            self.session = self.session.changed(inputs=swapped)
            self._take(replace(self.solved.swapped(), request=replace(self.solved.request, inputs=swapped)))

    def tune(self, **values: Any) -> None:
        self.replace(self.session.changed(echo=validated(EchoSettings, vars(self.session.echo) | values, "The echo")))

    def set_columns(self, columns: tuple[Column, ...]) -> None:
        if len(columns) > MOST_COLUMNS:
            raise InputError(f"At most {MOST_COLUMNS} columns fit. Remove one first.")
        if len(columns) != len(self.session.columns):
            self.display(only=None, compared=(0, 1))
        self.replace(self.session.changed(columns=columns))

    def add_column(self, column: Column) -> None:
        self.set_columns((*self.session.columns, column))

    def change_column(self, index: int, **values: Any) -> None:
        columns = self.session.columns
        self.set_columns((*columns[:index], columns[index].changed(**values), *columns[index + 1 :]))

    def reset_pose(self) -> None:
        self.display(**_NEW_PAIR | {"picked": self.session.display.picked})
        self._find_poses()

    def _find_poses(self) -> None:
        if self.solved and self.solved.results:
            poses = tuple(map(as_pose, opening_poses(self.solved, self.session.display.up)))
            self._found_poses = poses if self._is_early else None
            self.display(poses=poses)

    def poll(self) -> None:
        """Take the worker's answers. After a failure all is as it last was, and the error is raised."""
        for answer in self.worker.poll():
            if answer.kind != "failed":
                if answer.value and self._still_wanted(answer):
                    self._is_early = answer.kind == "partial"
                    self._take(answer.value)
            elif answer.number == self.worker.latest:
                self._go_back()
                raise answer.value

    def _request(self) -> Request | None:
        return Request.of(self.session, self.session.inputs) if self.session.inputs else None

    def _still_wanted(self, answer: Answer) -> bool:
        """An old answer is dropped, but for one that a moving slider has overtaken: that keeps the picture live."""
        wanted, got = self._request(), answer.value.request
        if wanted is None or got.inputs != wanted.inputs:
            return False
        unstepped = ([column.changed(step=None, label=None) for column in request.columns] for request in (got, wanted))
        return answer.number == self.worker.latest or next(unstepped) == next(unstepped)

    def _shared(self, solved: Solved) -> Solved:
        with self.cache.holding():
            solved = solved.sharing(self.cache)
        for shape, copy, survey in zip(solved.shapes, solved.copies, solved.surveys, strict=True):
            if survey:
                take_survey(shape, survey)
            draw_coarsely(shape, copy.drawn)
            give_stand_in(shape, copy)
        return solved

    def _take(self, solved: Solved) -> None:
        """Until the final answer, each one may turn the shapes further, unless the user has turned them."""
        if _same(solved.request, self._request()):
            solved = solved.labelled(self.session.columns)
        self.solved = solved = self._shared(solved)
        poses = self.session.display.poses
        if solved.request == self._request() and (poses is None or poses is self._found_poses):
            self._find_poses()
        if self.is_current:
            files = solved.request.inputs.a, solved.request.inputs.b
            if set(files) != set(_shapes_of(self._good[0].inputs)) and not any(map(is_built_in, files)):
                remember(*(files[:1] if Path(files[0]).suffix == ".npz" and files[0] == files[1] else files))
            self._good = (self.session, solved)

    def _go_back(self) -> None:
        good, self.solved = self._good
        now, wanted = self.session, _shapes_of(self.session.inputs)
        display = now.display
        if wanted != _shapes_of(good.inputs):
            display = display.changed(**{key: getattr(good.display, key) for key in _NEW_PAIR})
        edited = tuple(own for own in now.edited if _files_of(own) != _files_of(good.inputs))
        self.session = now.changed(
            inputs=good.inputs, edited=edited, columns=good.columns, echo=good.echo, display=display
        )
