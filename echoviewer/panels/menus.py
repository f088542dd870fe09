"""The menu bar, the keyboard shortcuts, and the page that lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polyscope.imgui as im

from echomatch_core.model.config import MAX_NEIGHBOURS
from echoviewer.document.recent import recent
from echoviewer.document.session import DEMO_SPECIMENS, DEMO_VIEWS, Members
from echoviewer.panels import widgets as ui
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import px
from echoviewer.panels.toolbar import BUTTONS, reverse_direction
from echoviewer.views.catalogue import TITLES
from echoviewer.workbench.workbench import Workbench

_KEY_NAMES = {"[": "LeftBracket", "]": "RightBracket", "↑": "UpArrow", "↓": "DownArrow", "Esc": "Escape"}
_MOUSE = {
    "Click": "Follow a vertex there and back",
    "Drag": "Turn the shapes; with Shift, only one; with Ctrl, roll",
    "Right-drag": "Move them",
    "Wheel": "Zoom",
    "1 to 0, B, D": "The views; B is Bent, and D is Difference",
}
_MOUSE_IN_GRID = {
    "Click": "Show a point on all shapes; under Landmarks, place one",
    "Shift+click": "Under Landmarks, put the chosen one there",
    "Drag": "Turn the shapes; with Ctrl, roll. Or move a landmark",
} | {name: _MOUSE[name] for name in ("Right-drag", "Wheel")}


@dataclass(frozen=True)
class Command:
    title: str
    keys: str
    act: Callable[[], None]

    def pressed(self) -> bool:
        *held, key = self.keys.split("+")
        chord = getattr(im, f"ImGuiKey_{_KEY_NAMES.get(key, key)}")
        for name in held:
            chord |= getattr(im, f"ImGuiMod_{name}")
        return im.IsKeyChordPressed(chord)


def recent_title(paths: tuple[str, ...]) -> str:
    if len(paths) > 2:
        return f"{Path(paths[0]).name} and {len(paths) - 1} more"
    return " and ".join(Path(path).name for path in paths)


class Menus:
    def __init__(
        self, bench: Workbench, opening: Opening, export: Callable[[], None], close: Callable[[], None]
    ) -> None:
        self._bench = bench
        self._helping = False
        self._views = [Command(TITLES[view], key, partial(bench.show, view)) for view, (_, key) in BUTTONS.items()]
        self._of_collection = [
            Command("Add a mesh or a folder…", "", opening.more_shapes),
            Command("Undo a change of the landmarks or the shapes", "Ctrl+Z", bench.many.undo),
            Command("Delete the chosen landmark", "Delete", bench.landmarking.delete),
            Command("Read the files again, or go on matching", "F5", bench.reload),
            Command("Previous page, or shape", "↑", partial(bench.many.step, -1)),
            Command("Next page, or shape", "↓", partial(bench.many.step, 1)),
            Command("Reset the pose", "R", bench.many.reset_pose),
            Command("Let go of the point, the shape or a message", "Esc", self._let_go_of_collection),
        ]
        self._of_pair = {
            "File": [
                Command("Open two meshes…", "Ctrl+O", opening.shapes),
                Command("Open the demo", "", bench.pair.open_demo),
                Command("Open a folder of meshes…", "Ctrl+M", opening.collection),
                Command("Open the demo of many scans", "", partial(bench.many.open, Members(files=DEMO_VIEWS))),
                Command("Open the demo of specimens", "", partial(bench.many.open, Members(files=DEMO_SPECIMENS))),
                Command("Open truth, A to B…", "Ctrl+T", opening.truth),
                Command("Open truth, B to A…", "", partial(opening.truth, back=True)),
                Command("Add a checkpoint…", "Ctrl+K", opening.checkpoint),
                Command("Add your own method…", "", opening.own_method),
                Command("Add a map made elsewhere…", "", opening.foreign_map),
                Command("Open a dataset or batch…", "Ctrl+D", opening.dataset),
                Command("Attach to a run…", "", opening.run),
                Command("Open a session or saved match…", "Ctrl+Shift+O", opening.session),
                Command("Save the session…", "Ctrl+S", opening.save_session),
                Command("Export…", "Ctrl+E", export),
                Command("Quit", "Ctrl+Q", close),
            ],
            "Pair": [
                Command("Swap A and B", "S", bench.pair.swap),
                Command("Mirror the match", "M", bench.editing.toggle_mirror),
                Command("Next hypothesis", "N", bench.editing.next_hypothesis),
                Command("Before and after the last fix", "V", bench.editing.toggle_before),
                Command("Undo a crop, a true pair, a fix or a hypothesis", "Ctrl+Z", bench.editing.undo),
                Command("Read the files and your own method again", "F5", bench.reload),
                Command("Previous pair of the table", "↑", partial(bench.step_entry, -1)),
                Command("Next pair of the table", "↓", partial(bench.step_entry, 1)),
                Command("Halve ℓ", "[", partial(self._scale_neighbours, 0.5)),
                Command("Double ℓ", "]", partial(self._scale_neighbours, 2)),
                Command("Back to the collection", "C", bench.many.show),
            ],
            "View": [
                *self._views,
                Command("What ℓ has gained and lost", "G", partial(bench.show, "tuned")),
                Command("Reverse the direction", "T", partial(reverse_direction, bench)),
                Command("Flip between two columns", "F", bench.flip),
                Command("Jump to the worst region", "W", bench.jump_to_worst),
                Command("Reset the pose", "R", bench.pair.reset_pose),
                Command("Let go of the vertex, the flip or a message", "Esc", self._let_go),
            ],
            "Help": [Command("Mouse and keys", "F1", partial(setattr, self, "_helping", True))],
        }

    @property
    def _menus(self) -> dict[str, list[Command]]:
        if not self._bench.many.is_shown:
            return self._of_pair
        file = [own for own in self._of_pair["File"] if not own.title.startswith(("Open truth", "Add ", "Attach"))]
        return {"File": file, "Collection": self._of_collection, "Help": self._of_pair["Help"]}

    def draw(self) -> float:
        """Returns the bar's height."""
        chosen: Callable[[], None] | None = None
        had_popup = im.IsPopupOpen("", im.ImGuiPopupFlags_AnyPopup)
        if im.BeginMainMenuBar():
            for name, commands in self._menus.items():
                if im.BeginMenu(name):
                    for command in commands:
                        if im.MenuItem(command.title, command.keys):
                            chosen = command.act
                        if command.title == "Open the demo":
                            chosen = self._recent() or chosen
                    ui.close_on_escape()
                    im.EndMenu()
            im.EndMainMenuBar()
        if not im.GetIO().WantTextInput and not had_popup:
            chosen = next(
                (c.act for commands in self._menus.values() for c in commands if c.keys and c.pressed()), chosen
            )
        self._help()
        if chosen:
            with self._bench.attempt():
                chosen()
        return im.GetFrameHeight()

    def _recent(self) -> Callable[[], None] | None:
        chosen, entries = None, recent()
        if im.BeginMenu("Open recent", bool(entries)):
            for index, paths in enumerate(entries):
                if im.MenuItem(f"{recent_title(paths)}##{index}"):
                    chosen = partial(self._bench.open_paths, paths)
                ui.tip("\n".join(paths))
            im.EndMenu()
        return chosen

    def _scale_neighbours(self, factor: float) -> None:
        solved = self._bench.pair.solved
        if own := [result.tuning.neighbours for result in (solved.results if solved else ()) if result.tuning]:
            size = round((self._bench.session.echo.neighbours or own[0]) * factor)
            self._bench.pair.tune(neighbours=min(max(size, 1), MAX_NEIGHBOURS))

    def _let_go(self) -> None:
        bench = self._bench
        if bench.error:
            bench.error = None
        elif bench.session.display.picked or bench.editing.first_click:
            bench.editing.first_click = None
            bench.unpick()
        else:
            bench.pair.display(only=None)

    def _let_go_of_collection(self) -> None:
        bench, display = self._bench, self._bench.many.many.display
        if bench.error:
            bench.error = None
        elif display.picked:
            bench.many.display(picked=None)
        else:
            bench.many.display(view="shapes", only=None)

    def _help(self) -> None:
        if self._helping:
            im.OpenPopup("Mouse and keys")
            self._helping = False
        width, height = im.GetIO().DisplaySize
        im.SetNextWindowPos((width / 2, height / 2), im.ImGuiCond_Always, (0.5, 0.5))
        if im.BeginPopupModal("Mouse and keys", im.ImGuiWindowFlags_AlwaysAutoResize | im.ImGuiWindowFlags_NoMove):
            listed = [c for commands in self._menus.values() for c in commands if c.keys and c not in self._views]
            mouse = _MOUSE_IN_GRID if self._bench.many.is_shown else _MOUSE
            with ui.table("keys", {"keys": 110, "what": 380}) as shown:
                for row in (*mouse.items(), *((c.keys, c.title.rstrip("…")) for c in listed)) if shown else ():
                    ui.table_row(row)
            if ui.button("Close", "Esc", px(110), lit=True) or im.IsKeyPressed(im.ImGuiKey_Escape):
                im.CloseCurrentPopup()
            im.EndPopup()
