"""The questions that open and save things, shared by the menu, the shortcuts and the panels."""

from pathlib import Path

from echomatch_core.io.maps import MAP_SUFFIXES
from echomatch_core.matching.checkpoints import CHECKPOINT_SUFFIXES
from echomatch_core.shapes.files import MESH_SUFFIXES
from echoviewer.document.files import SESSION_SUFFIXES
from echoviewer.document.inputs import AttributeKind
from echoviewer.document.session import Column
from echoviewer.panels.chooser import Chooser, Question
from echoviewer.workbench.export_jobs import WriteCollection
from echoviewer.workbench.workbench import Workbench


class Opening:
    def __init__(self, bench: Workbench, chooser: Chooser) -> None:
        self._bench, self._chooser, self.ask = bench, chooser, chooser.ask

    def _open(self, *paths: Path) -> None:
        self._bench.open_paths([str(path) for path in paths])

    def shapes(self) -> None:
        def then(a: Path) -> None:
            self.ask(Question(f"Open B, to match with {a.name}", lambda b: self._open(a, b), MESH_SUFFIXES))

        self.ask(Question("Open A, the first of two meshes", then, MESH_SUFFIXES))

    @property
    def base(self) -> int | None:
        """Of the file that has just been chosen."""
        return self._chooser.base

    def collection(self) -> None:
        def then(folder: Path) -> None:
            self._bench.open_collection([folder])

        self.ask(Question("Open a folder of meshes, or a saved collection", then, folders=True))

    def more_shapes(self) -> None:
        def then(path: Path) -> None:
            self._bench.many.add([path])

        self.ask(Question("Add a mesh, or a folder of them", then, MESH_SUFFIXES, folders=True))

    def collection_data(self, kinds: tuple[str, ...], base: int = 0) -> None:
        def save(folder: Path) -> None:
            self._bench.exporting.submit(WriteCollection(self._bench.session, folder, kinds, base))

        self.ask(Question("Save the data in a folder", save, folders=True, save_as="export"))

    def truth(self, back: bool = False) -> None:
        title = "Open the true map from B to A" if back else "Open the true map from A to B, or clicked pairs"
        self.ask(
            Question(
                title, lambda path: self._bench.open_truth(path, back, self._chooser.base), MAP_SUFFIXES, asks_base=True
            )
        )

    def checkpoint(self) -> None:
        def then(path: Path) -> None:
            self._bench.pair.add_column(Column(checkpoint=str(path)))

        self.ask(Question("Add a checkpoint or a run folder", then, CHECKPOINT_SUFFIXES, folders=True))

    def own_method(self) -> None:
        self.ask(
            Question("Add your own method: a Python file, or file.py:function", self._bench.add_own_method, (".py",))
        )

    def foreign_map(self) -> None:
        def then(path: Path) -> None:
            self._bench.add_map(path, self._chooser.base)

        title = "Add a map from A to B, a folder of maps, or the results of the authors' test.py"
        self.ask(Question(title, then, (*MAP_SUFFIXES, ".pkl"), folders=True, asks_base=True))

    def beside_map(self, column: int, key: str, title: str) -> None:
        self.ask(Question(title, lambda path: self._bench.pair.change_column(column, **{key: str(path)}), MAP_SUFFIXES))

    def attribute(self, kind: AttributeKind, side: int, suffixes: tuple[str, ...]) -> None:
        def then(path: Path) -> None:
            self._bench.carry(kind, side, path, self._chooser.base)

        self.ask(Question(f"Open the {kind} of {'AB'[side]}", then, suffixes, asks_base=kind == "landmarks"))

    def dataset(self) -> None:
        self.ask(Question("Open a benchmark's split, or a batch's output", self._bench.open_folder, folders=True))

    def run(self) -> None:
        self.ask(Question("Attach to a run folder", self._bench.training.attach, folders=True))

    def session(self) -> None:
        self.ask(Question("Open a session or a saved match", self._open, (*SESSION_SUFFIXES, ".npz")))

    def save_session(self) -> None:
        self.ask(Question("Save the session", self._bench.save_session, SESSION_SUFFIXES, save_as="session.yaml"))
