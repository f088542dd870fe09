"""The file dialog. It is drawn in the window, so it is the same everywhere and never blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polyscope.imgui as im

from echomatch_core.errors import InputError
from echomatch_core.io.folders import entries
from echomatch_core.matching.checkpoints import is_own_method
from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import ACCENT, BAD, px

_BASES = {None: "Tell from the file", 0: "From 0, as in NumPy", 1: "From 1, as in MATLAB"}
_MOST_LISTED = 400


@dataclass(frozen=True)
class Question:
    title: str
    then: Callable[[Path], None]
    suffixes: tuple[str, ...] = ()  # of the files that are listed
    folders: bool = False  # a folder is an answer too
    save_as: str = ""  # the name that is offered, if the answer need not exist
    asks_base: bool = False


class Chooser:
    def __init__(self) -> None:
        self.question: Question | None = None
        self.base: int | None = None  # of the map that is being chosen
        self._folder = Path.cwd()
        self._typed = self._problem = ""
        self._listing: list[tuple[Path, bool]] = []
        self._fresh = False

    def ask(self, question: Question) -> None:
        self.question, self.base, self._fresh = question, None, True
        self._enter(self._folder)

    def _enter(self, folder: Path) -> None:
        assert self.question is not None
        try:
            found = [(path, path.is_dir()) for path in entries(folder)]
        except (InputError, OSError) as error:
            self._problem = str(error)
            return
        wanted = [(path, is_dir) for path, is_dir in found if is_dir or path.suffix.lower() in self.question.suffixes]
        self._listing = sorted(wanted, key=lambda entry: (not entry[1], entry[0].name.lower()))
        self._folder, self._typed, self._problem = folder.resolve(), self.question.save_as, ""

    def draw(self) -> None:
        question = self.question
        if question is None:
            return
        if self._fresh:
            im.OpenPopup("###chooser")
        width, height = im.GetIO().DisplaySize
        im.SetNextWindowPos((width / 2, height / 2), im.ImGuiCond_Always, (0.5, 0.5))
        im.SetNextWindowSize((min(px(680), width), min(px(520), height)))
        if im.BeginPopupModal(f"{question.title}###chooser", im.ImGuiWindowFlags_NoResize | im.ImGuiWindowFlags_NoMove):
            try:
                answer = self._contents(question)
                if answer or self.question is None:
                    self.question = None
                    im.CloseCurrentPopup()
            finally:
                im.EndPopup()
            if answer:
                question.then(answer)

    def _contents(self, question: Question) -> Path | None:
        if ui.button("Up", "The folder above"):
            self._enter(self._folder.parent)
        im.SameLine()
        if ui.button("Home", "Your home folder"):
            self._enter(Path.home())
        im.SameLine()
        ui.text(ui.elided(str(self._folder), im.GetContentRegionAvail()[0]), wrap=False)
        with ui.child("files", -im.GetFrameHeightWithSpacing() * (3 + question.asks_base), framed=True):
            confirmed = self._files()

        ui.label("Name or path")
        if self._fresh:
            im.SetKeyboardFocusHere()
            self._fresh = False
        example = "This folder; or type a path" if question.folders else "Type to filter the list, or type a path"
        edited, self._typed = im.InputTextWithHint(
            "##path", example, self._typed, im.ImGuiInputTextFlags_AutoSelectAll, 4096
        )
        if question.asks_base:
            self.base = ui.choice(
                "Vertices count", self.base, _BASES, "Where both readings fit a map, it is never guessed."
            )
        self._problem = "" if edited else self._problem
        ui.text(self._problem or " ", BAD, wrap=False)
        confirmed |= ui.button("Save" if question.save_as else "Open", "Enter", px(110), lit=True)
        im.SameLine()
        if ui.button("Cancel", "Esc", px(110)) or ui.escaped():
            self.question = None
            return None
        confirmed |= im.IsKeyPressed(im.ImGuiKey_Enter, False) or im.IsKeyPressed(im.ImGuiKey_KeypadEnter, False)
        return self._answer(question) if confirmed else None

    def _files(self) -> bool:
        """Whether a file was double-clicked."""
        assert self.question is not None
        named = self.question.save_as or any(path.name == self._typed for path, _ in self._listing)
        shown = [entry for entry in self._listing if named or self._typed.lower() in entry[0].name.lower()]
        for index, (path, is_dir) in enumerate(shown[:_MOST_LISTED]):
            start = im.GetCursorPosX()
            clicked = im.Selectable(f"##{index}", path.name == self._typed, im.ImGuiSelectableFlags_AllowDoubleClick)
            im.SameLine()
            im.SetCursorPosX(start)
            ui.text(path.name.encode(errors="replace").decode() + "/" * is_dir, ACCENT if is_dir else None, wrap=False)
            if clicked and is_dir and (im.IsMouseDoubleClicked(0) or not self.question.folders):
                self._enter(path)
            elif clicked:
                self._typed = path.name
                if im.IsMouseDoubleClicked(0):
                    return True
        if len(shown) > _MOST_LISTED:
            ui.note(f"and {len(shown) - _MOST_LISTED:,} more: type to filter.")
        return False

    def _answer(self, question: Question) -> Path | None:
        path = self._folder / Path(self._typed.strip().strip('"')).expanduser()
        if path.is_dir() and not question.folders:
            self._enter(path)
            self._fresh = True
        elif path.exists() or question.save_as or (".py" in question.suffixes and is_own_method(path)):
            self._folder = path.parent if path.parent.is_dir() else self._folder
            return path
        else:
            self._problem = f"{path.name} does not exist."
        return None
