"""Everything that the window shows and does, with no window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echomatch_core.datasets.clicks import is_clicks_file
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.errors import InputError
from echomatch_core.evaluation.diagnosis import worst_vertex
from echomatch_core.evaluation.sweep import Sweep
from echomatch_core.io.authors_results import results_file
from echomatch_core.io.maps import MAP_SUFFIXES
from echomatch_core.matching.batch import is_batch
from echomatch_core.matching.checkpoints import CHECKPOINT_SUFFIXES, check_method, is_own_method
from echomatch_core.matching.match import is_saved_match
from echomatch_core.shapes.files import is_shape_file
from echomatch_core.training.run_folder import RunFolder
from echoviewer.compute.jobs import SweepSizes
from echoviewer.compute.process import Worker
from echoviewer.document.files import SESSION_SUFFIXES, code_in, load_session, save_session
from echoviewer.document.inputs import AttributeKind, Inputs
from echoviewer.document.members import holds_shapes, members_of
from echoviewer.document.recent import remember
from echoviewer.document.session import MOST_COLUMNS, Column, Session, View, as_pose
from echoviewer.views.boards import shown_columns
from echoviewer.views.catalogue import obstacle
from echoviewer.views.controls import in_window_words
from echoviewer.views.poses import facing_both
from echoviewer.workbench.collection_state import CollectionState
from echoviewer.workbench.contact_sheet import ContactSheet
from echoviewer.workbench.editing import Editing
from echoviewer.workbench.exporting import Exporting
from echoviewer.workbench.failures import Entry, Failures
from echoviewer.workbench.landmarking import Landmarking
from echoviewer.workbench.own_methods import method_in
from echoviewer.workbench.pair_state import PairState
from echoviewer.workbench.stress import StressCurves
from echoviewer.workbench.training import Training


@dataclass(frozen=True)
class Untrusted:
    """A session that names code. Nothing of it is open until the user has answered."""

    path: Path
    session: Session
    changed: list[str]


class Workbench:
    def __init__(self, session: Session | None = None, inline: bool = False, worker: Worker | None = None) -> None:
        """With `inline`, work is done within `poll` and not by other processes."""
        self.pair = PairState(session or Session(), worker or Worker(inline))
        self.editing = Editing(self.pair)
        self.many = CollectionState(self.pair, Worker(inline))
        self.landmarking = Landmarking(self.many)
        self.failures = Failures(Worker(inline))
        self.sheet = ContactSheet(Worker(inline))
        self.stress = StressCurves(Worker(inline))
        self.exporting = Exporting(Worker(inline))
        self.training = Training()
        self.sweeper = Worker(inline)
        self.sweeps: dict[str, Sweep] = {}
        self.swept = ""  # what they are of
        self.follow_training = True  # redraw the pair with a run's latest weights
        self.first_shape: str | None = None  # opened alone, and waiting for its partner
        self.untrusted: Untrusted | None = None
        self.error: str | None = None
        self.notice: str | None = None
        self._view_before_trip: View = "colour"
        self._open_first_entry = False

    @property
    def session(self) -> Session:
        return self.pair.session

    @property
    def workers(self) -> tuple[Worker, ...]:
        parts = self.pair, self.many, self.exporting, self.failures, self.sheet, self.stress
        return *(part.worker for part in parts), self.sweeper

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Whatever the user got wrong becomes the window's message."""
        try:
            yield
        except InputError as error:
            self.error, self.notice = in_window_words(str(error)), None

    def tell(self, notice: str) -> None:
        self.error, self.notice = None, notice

    def poll(self) -> None:
        own = self._poll_failures, self._poll_exports, self._poll_sweep, self._poll_training
        for poll in (self.pair.poll, self._poll_pair, self.many.poll, self.sheet.poll, self.stress.poll, *own):
            with self.attempt():
                poll()

    def close(self) -> None:
        self.pair.ahead.stop()
        for worker in self.workers:
            worker.stop()

    def open_paths(self, names: Sequence[str]) -> None:
        """Whatever was dropped or chosen: each file or folder is taken for what it is."""
        self.error = self.notice = None
        paths = [Path(name).expanduser() for name in names]
        if gone := [path for path in paths if not path.exists()]:
            raise InputError(f"{gone[0]}: does not exist.")
        meshes = [str(path) for path in paths if path.is_file() and is_shape_file(path)]
        if len(meshes) == 1 and self.many.is_shown:
            self.many.add([Path(meshes[0])])
        elif len(meshes) > 2:
            self.open_collection([Path(mesh) for mesh in meshes])
        elif len(meshes) == 1 and self.first_shape is None:
            self.first_shape = meshes[0]
            self.tell(f"{Path(meshes[0]).name} will be A. Now open or drop B.")
        elif meshes:
            a, b = meshes if len(meshes) == 2 else (self.first_shape or "", meshes[0])
            self.first_shape = None
            self.pair.open(Inputs(a=a, b=b))
        for path in (path for path in paths if str(path) not in meshes):
            self._open_other(path)

    def _open_other(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if path.is_dir() and RunFolder(path).exists:
            self.training.attach(path)
        elif results_file(path):
            self.add_map(path)
        elif path.is_dir():
            self.open_folder(path)
        elif suffix in SESSION_SUFFIXES:
            self.open_session(path)
        elif suffix in CHECKPOINT_SUFFIXES:
            self.pair.add_column(Column(checkpoint=str(path)))
        elif suffix == ".py":
            self.add_own_method(path)
        elif is_saved_match(path):
            self.pair.open(Inputs(a=str(path), b=str(path)), (Column(map=str(path), label="saved match"),))
        elif suffix in MAP_SUFFIXES:
            solved = self.pair.solved
            if solved and len(solved.files[0]) == len(solved.files[1]) and not is_clicks_file(path):
                raise InputError(
                    f"{path}: could run from A to B or from B to A, since both have as many vertices. "
                    "Open it from the File menu, which has both."
                )
            self.open_truth(path)
        else:
            raise InputError(f"{path}: is not a mesh, a map, a checkpoint, a Python file, a saved match or a session.")

    def open_truth(self, path: Path, back: bool = False, base: int | None = None) -> None:
        """From the shape that is shown as A, or with `back`, from B."""
        swapped = bool(self.session.inputs and self.session.inputs.swapped)
        known = {} if base is None else {"truth_base": base}
        self.pair.change_inputs(**{"truth_back" if back != swapped else "truth": str(path)}, clicks=(), **known)

    def carry(self, kind: AttributeKind, side: int, file: Path | None = None, base: int | None = None) -> None:
        """Show what lies on the shape at that side, carried to the other."""
        swapped = bool(self.session.inputs and self.session.inputs.swapped)
        self.pair.change_inputs(
            attribute=kind, attribute_from="ab"[side ^ swapped], attribute_file=file and str(file), attribute_base=base
        )
        self.pair.display(view="carried")

    def add_map(self, path: Path, base: int | None = None) -> None:
        column = Column.model_validate({"map": str(path), "base": base})
        if self.session.inputs and self.session.inputs.swapped and column.is_for_one_pair:
            raise InputError("Swap the shapes back first: a map's column runs from the first shape that was opened.")
        self.pair.add_column(column)

    def add_own_method(self, name: Path) -> None:
        """`file.py:function`, or the file alone."""
        check_method(method := str(name) if is_own_method(name) else method_in(name))
        self.pair.add_column(Column(checkpoint=method))

    def reload(self) -> None:
        """Read the files again, and run any of the user's methods that has been edited."""
        self.error = None
        self.pair.reload()
        self.many.reload()
        self.sheet.forget()
        if self.failures.report and self.session.dataset and code_in(self.session):
            self.failures.evaluate(self.session)

    def open_collection(self, paths: Sequence[Path]) -> None:
        """Meshes, a folder of them, or a saved collection."""
        self.first_shape = None
        self.many.open(members_of(paths))
        remember(*map(str, paths))

    def open_folder(self, folder: Path) -> None:
        """A dataset, which is evaluated; the output of a batch; or a collection."""
        if holds_shapes(folder):
            return self.open_collection([folder])
        if is_batch(folder):
            self.failures.open_batch(folder)
            self.pair.replace(self.session.changed(batch=str(folder)))
        else:
            self.pair.replace(self.session.changed(dataset=str(open_dataset(folder).folder), batch=None))
            self.evaluate()
        self._open_first_entry = self.session.inputs is None
        remember(str(folder))

    def evaluate(self) -> None:
        self.failures.evaluate(self.session)
        self.sheet.forget()

    def open_entry(self, entry: Entry) -> None:
        if entry.fault and entry.columns:
            raise InputError(entry.fault)
        self.open_pair(entry.inputs, entry.columns)

    def open_pair(self, inputs: Inputs, columns: tuple[Column, ...] | None = None) -> None:
        self.error = None
        self.pair.open(inputs, columns)

    def step_entry(self, by: int) -> None:
        entries = [entry for entry in self.failures.entries() if not entry.fault]
        at = next((index for index, entry in enumerate(entries) if self.is_open(entry)), None)
        if at is None and self.session.inputs:  # it has been swapped, and the table has no row for that direction
            files = set(self.session.inputs.shown)
            at = next((index for index, entry in enumerate(entries) if set(entry.inputs.shown) == files), None)
        if entries and (to := 0 if at is None else min(max(at + by, 0), len(entries) - 1)) != at:
            self.open_entry(entries[to])

    def is_open(self, entry: Entry) -> bool:
        inputs = self.session.inputs
        return inputs is not None and inputs.shown == entry.inputs.shown

    def open_session(self, path: Path) -> None:
        """One that names a Python file waits for `answer_trust`."""
        session, changed = load_session(path)
        if code_in(session):
            self.untrusted = Untrusted(path, session, changed)
        else:
            self._take_session(path, session, changed)

    def answer_trust(self, run: bool) -> None:
        """Open the waiting session: with its code, or without those columns."""
        if waiting := self.untrusted:
            session, self.untrusted = waiting.session, None
            if not run:
                columns = tuple(column for column in session.columns if not column.runs_code) or Session().columns
                session = session.changed(columns=columns, display=session.display.changed(only=None, compared=(0, 1)))
                if (many := session.collection) and many.members.method.runs_code:
                    members = many.members.changed(method=Session().columns[0])
                    session = session.changed(collection=many.changed(members=members))
            self._take_session(waiting.path, session, waiting.changed)

    def _take_session(self, path: Path, session: Session, changed: list[str]) -> None:
        self.pair.session = session
        self.many.forget()
        if session.inputs is None:
            self.pair.solved = None
        self.pair.refresh()
        if session.batch:
            self.failures.open_batch(Path(session.batch))
        elif session.dataset and not all(column.is_for_one_pair for column in session.columns):
            self.failures.evaluate(session)
        remember(str(path))
        if changed:
            self.error = f"Changed since this session was saved: {', '.join(changed)}. The picture may differ."

    def save_session(self, path: Path) -> None:
        path = path if path.suffix.lower() in SESSION_SUFFIXES else Path(f"{path}.yaml")
        save_session(self.session, path)
        remember(str(path))
        self.tell(f"Saved {path}")

    def show(self, view: View) -> None:
        if self.pair.solved and self.pair.solved.results and (reason := obstacle(view, self.pair.solved)):
            self.tell(reason)
        else:
            self.pair.display(view=view, only=None if view == "difference" else self.session.display.only)
            self._pin_echo_scale()

    def pick(self, side: int, vertex: int, trip: bool = True) -> None:
        view, solved = self.session.display.view, self.pair.solved
        if trip and view != "trip" and solved and not obstacle("trip", solved):
            self._view_before_trip, view = view, "trip"
        self.pair.display(picked=("ab"[side], vertex), view=view)

    def unpick(self) -> None:
        view = self.session.display.view
        self.pair.display(picked=None, view=self._view_before_trip if view == "trip" else view)

    def flip(self) -> None:
        """Show one of the two compared columns in place of the other."""
        shown = self.session.display
        if len(self.session.columns) < 2:
            raise InputError("Flipping needs two columns. Add one under Compare.")
        first, second = shown.compared
        self.pair.display(
            only=second if shown.only == first else first, view="error" if shown.view == "difference" else shown.view
        )

    def jump_to_worst(self) -> None:
        """Mark the worst region of the first column that is shown, and turn it and its partner toward the viewer."""
        subject, poses = self.pair.subject, self.session.display.poses
        if subject is None or poses is None or not subject.solved.results:
            return
        result, shapes = shown_columns(subject, "error")[0], subject.solved.shapes
        found = [worst_vertex(shapes[side].vertices, subject.badness(result, side)) for side in (0, 1)]
        side = int(found[1][1] > found[0][1])
        vertex, truth = found[side][0], subject.solved.side_truth(side)
        partners = [*(truth.targets[truth.sources == vertex] if truth else ()), result.side(side).nearest[vertex]]
        spots = [(shapes[side], vertex, poses[side])]
        spots += [(shapes[1 - side], int(partners[0]), poses[1 - side])] if partners[0] >= 0 else []
        own, *other = facing_both(spots)
        turned = as_pose(own), as_pose(other[0] if other else own @ np.array(poses[side]).T @ poses[1 - side])
        self.pair.display(poses=turned[:: -1 if side else 1], zoom=1.0, pans=((0, 0), (0, 0)))
        self.pick(side, vertex, trip=False)

    def sweep(self, over_dataset: bool) -> None:
        self.sweeps, self.swept = {}, "the dataset" if over_dataset else self.pair_name
        self.sweeper.submit(SweepSizes(self.session, over_dataset))

    @property
    def pair_name(self) -> str:
        solved = self.pair.solved
        return " and ".join(Path(shape.name).stem for shape in solved.shapes) if solved else ""

    def fit_echo_scale(self) -> None:
        if subject := self.pair.subject:
            self.pair.display(echo_scale=subject.fitted_echo_top)

    def _poll_pair(self) -> None:
        if edit := self.editing.poll():
            self.tell(str(edit))
        self._pin_echo_scale()

    def _pin_echo_scale(self) -> None:
        """It is fitted to the first echo that is shown, and then stays until the user fits it again."""
        solved, shown = self.pair.solved, self.session.display
        if shown.echo_scale is None and shown.view in ("echo", "both") and solved and not obstacle("echo", solved):
            self.fit_echo_scale()

    def _poll_failures(self) -> None:
        self.failures.poll()
        self.failures.follow(self.session.columns)
        if self._open_first_entry and self.failures.entries():
            self._open_first_entry = False
            if self.session.inputs is None:
                self.step_entry(0)
        self.pair.work_ahead(self.failures.entries())

    def _poll_exports(self) -> None:
        if written := self.exporting.poll():
            self.tell(f"Wrote {written[0]}" + (f" and {len(written) - 1} more beside it" if len(written) > 1 else ""))

    def _poll_sweep(self) -> None:
        for answer in self.sweeper.poll():
            if answer.kind == "failed":
                raise answer.value
            if answer.number == self.sweeper.latest:
                self.sweeps = answer.value

    def _poll_training(self) -> None:
        if self.training.poll() and self.follow_training:
            self.show_run()

    def show_run(self) -> None:
        """Give the attached run a column, which follows its latest weights."""
        run, columns = self.training.run, self.session.columns
        if run is None or not run.last.exists():
            return
        steps = [column.step for column in columns if column.checkpoint == str(run.path)]
        if "last" in steps:
            self.pair.refresh()
        elif not steps and len(columns) < MOST_COLUMNS:
            self.pair.add_column(Column(checkpoint=str(run.path), step="last"))
