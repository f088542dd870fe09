"""What the window says by itself: the welcome, the status line, errors, warnings and questions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import polyscope.imgui as im

from echoviewer.document.files import code_in
from echoviewer.document.session import DEMO_VIEWS, Members
from echoviewer.panels import widgets as ui
from echoviewer.panels.menus import recent_title
from echoviewer.panels.opening import Opening
from echoviewer.panels.theme import ACCENT, BAD, BAD_GROUND, CAUTION, CAUTION_GROUND, MUTED, WHITE, packed, px
from echoviewer.views.boards import shown_columns
from echoviewer.views.colours import Colour
from echoviewer.views.placement import Rect
from echoviewer.workbench.workbench import Workbench

_BANNER = 36  # pixels


def draw_welcome(bench: Workbench, opening: Opening, area: Rect, recent: list[tuple[str, ...]]) -> None:
    card = Rect(area.centre[0] - px(230), area.centre[1] - px(170), px(460), px(390))
    with ui.pane("welcome", card, WHITE):
        ui.push_type(30)
        ui.text("echoviewer")
        ui.pop_type()
        if bench.pair.worker.busy:
            ui.text(f"{bench.pair.worker.progress[0]}…", MUTED)
            return
        ui.text("Finds where two partial shapes overlap, and which point is which.", MUTED)
        im.Dummy((0, px(8)))
        if ui.button("Open the demo", "A generated animal, cut in two ways.", ui.share(2), lit=True):
            bench.pair.open_demo()
        im.SameLine()
        if ui.button("Open two meshes…", "OFF, OBJ, PLY, STL or GLB (Ctrl+O).", -1):
            opening.shapes()
        if ui.button("Demo of many", "Six scans of a generated animal, each in another pose.", ui.share(2)):
            bench.many.open(Members(files=DEMO_VIEWS))
        im.SameLine()
        if ui.button("Open a folder of meshes…", "Many scans or specimens at once (Ctrl+M).", -1):
            opening.collection()
        ui.note("Or drop meshes, a map, a checkpoint, a dataset or a session here.")
        if recent:
            ui.heading("Recent")
            for index, paths in enumerate(recent[:6]):
                if im.Selectable(f"{ui.elided(recent_title(paths), px(430))}##{index}"):
                    bench.open_paths(paths)
                ui.tip("\n".join(paths))


def draw_status(bench: Workbench) -> None:
    tasks = [worker.progress for worker in bench.workers if worker.busy]
    if tasks:
        (x, y), radius, pen = im.GetCursorScreenPos(), px(6), im.GetWindowDrawList()
        pen.PathArcTo((x + radius, y + px(8)), radius, 6 * time.monotonic() % 6.283, 6 * time.monotonic() % 6.283 + 4.2)
        pen.PathStroke(packed(ACCENT), 0, px(2))
        im.Dummy((2 * radius + px(2), 1))
        im.SameLine()
    said = [f"{task}: {done} of {total}" if total > 1 else f"{task}…" for task, done, total in tasks]
    said += (
        [f"Run {bench.training.run.path.name}: {bench.training.status.task}"]
        if bench.training.run and bench.training.running
        else []
    )
    said += [bench.notice] if bench.notice else []
    ui.text(
        ui.elided("      ".join(said) or "Ready", im.GetContentRegionAvail()[0]), None if said else MUTED, wrap=False
    )


class Lapsing:
    """An error or a notice speaks of things as they were. It goes once the user has changed them."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._said: tuple[object, object] = None, None

    def follow(self) -> None:
        bench, session = self._bench, self._bench.session
        many = session.collection and (session.collection.members, session.collection.landmarks)
        state = vars(session) | {"display": None, "collection": many}, bench.training.run
        if (said := (bench.error, bench.notice)) == self._said[0] and state != self._said[1]:
            said = bench.error, bench.notice = None, None
        self._said = said, state


def draw_error(bench: Workbench, area: Rect) -> None:
    if bench.error:
        with _banner("error", bench.error, area, BAD, BAD_GROUND, spare=px(86), whole=True):
            im.SameLine(im.GetWindowWidth() - px(82))
            if im.SmallButton("Dismiss"):
                bench.error = None


def draw_warning(bench: Workbench, area: Rect) -> float:
    """As `draw_caution`. An error takes its place."""
    subject = bench.pair.subject
    results = shown_columns(subject, "error") if subject and subject.solved.results else []
    doubted: dict[str, list[str]] = {}
    for result in results:
        if (warning := result.match.warning) and not result.improving:
            doubted.setdefault(warning, []).append(result.label)
    words = "\n".join(
        f"{', '.join(names)}: {warning}" if len(results) > 1 else warning for warning, names in doubted.items()
    )
    return draw_caution("" if bench.error else words, area)


def draw_caution(words: str, area: Rect) -> float:
    """At the top of the area. Returns the height that is kept for it, with words or without: no shape ever moves."""
    if words:
        is_pointed_at = Rect(area.x, area.y, area.width, px(_BANNER)).contains(*im.GetIO().MousePos)
        with _banner("warning", words, area, CAUTION, CAUTION_GROUND, spare=0, whole=is_pointed_at):
            pass
    return px(_BANNER)


@contextmanager
def _banner(
    name: str, words: str, area: Rect, ink: Colour, ground: Colour, spare: float, whole: bool
) -> Iterator[None]:
    """Words that need more than its two lines reach over the shapes if they are to be `whole`, or else are cut."""

    def height(text: str) -> float:
        return im.CalcTextSize(text, False, area.width - px(24) - spare)[1]

    ui.push_type(15)
    kept, shown = len(words), words
    while not whole and kept > 0 and height(shown) > px(_BANNER):
        kept = words.replace("\n", " ").rfind(" ", 0, kept)
        shown = f"{words[: max(kept, 0)]} … (point here for the rest)"
    margin = max(px(3), (px(_BANNER) - height(shown)) / 2)
    im.PushStyleVar(im.ImGuiStyleVar_WindowPadding, (px(12), margin))
    try:
        with ui.pane(name, Rect(area.x, area.y, area.width, height(shown) + 2 * margin), ground):
            im.PushTextWrapPos(im.GetWindowWidth() - px(12) - spare)
            im.PushStyleColor(im.ImGuiCol_Text, packed(ink))
            im.TextUnformatted(shown)
            im.PopStyleColor()
            im.PopTextWrapPos()
            yield
    finally:
        im.PopStyleVar()
        ui.pop_type()


def draw_question(bench: Workbench) -> None:
    """Whether a session's code may be run, or an export may replace an earlier one. Esc gives the safe answer."""
    if waiting := bench.untrusted:
        with _asking("Run its code?") as shown:
            if shown:
                ui.text(f"{waiting.path.name} names Python code, which could do anything that you can:")
                ui.text("\n".join(code_in(waiting.session)), CAUTION)
                ui.text("Run it only if you trust whoever wrote it.")
                if (run := _answer("Open without it", "Run it")) is not None:
                    bench.answer_trust(run)
    elif (file := bench.exporting.question) is not None:
        with _asking("Replace it?") as shown:
            if shown:
                ui.text(f"{file} exists.")
                if (replace := _answer("Keep it", "Replace")) is not None:
                    bench.exporting.answer(replace)


@contextmanager
def _asking(title: str) -> Iterator[bool]:
    im.OpenPopup(title)
    width, height = im.GetIO().DisplaySize
    im.SetNextWindowPos((width / 2, height / 2), im.ImGuiCond_Always, (0.5, 0.5))
    im.SetNextWindowSize((px(480), 0))
    shown = im.BeginPopupModal(title, im.ImGuiWindowFlags_NoResize | im.ImGuiWindowFlags_NoMove)
    try:
        yield shown
    finally:
        if shown:
            im.EndPopup()


def _answer(no: str, yes: str) -> bool | None:
    refused = ui.button(no, "Esc", px(130), lit=True) or im.IsKeyPressed(im.ImGuiKey_Escape)
    im.SameLine()
    if (agreed := ui.button(yes, "", px(130))) or refused:
        im.CloseCurrentPopup()
        return agreed
    return None
