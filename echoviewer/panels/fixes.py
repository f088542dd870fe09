"""Fixing a match by hand, and what each fix has done."""

import polyscope.imgui as im

from echoviewer.panels import widgets as ui
from echoviewer.panels.theme import px
from echoviewer.panels.tools import Tool, Tools
from echoviewer.workbench.workbench import Workbench

_BRUSHES: dict[Tool, tuple[str, str]] = {
    "add": ("Add overlap", "Paint what has a partner on the other shape."),
    "remove": ("Remove overlap", "Paint what has none."),
}
_LISTED = 4  # fixes, before the list scrolls


def draw_fixes(bench: Workbench, tools: Tools) -> None:
    editing, inputs, width = bench.editing, bench.session.inputs, ui.share(3)
    fixing = tools.tool == "fix"
    if ui.button("Fix by clicks", "Click a point on each shape. The map is bent to agree.", width, lit=fixing):
        tools.tool = "inspect" if fixing else "fix"
    for tool, (title, hint) in _BRUSHES.items():
        im.SameLine()
        if ui.button(title, hint, width, lit=tools.tool == tool):
            tools.take_brush("inspect" if tools.tool == tool else tool)
    if ui.button("Mirror", "Exchange left and right (M).", width, lit=bool(inputs and inputs.mirror)):
        editing.toggle_mirror()
    im.SameLine()
    if ui.button("Undo##fix", "The last fix (Ctrl+Z).", width, enabled=editing.can_undo):
        editing.undo()
    im.SameLine()
    if ui.button("Clear fixes", "Take back all clicks and strokes.", width, enabled=editing.has_clicks_or_strokes):
        editing.clear_fixes()
    if fixing:
        ui.note(f"Click a point on A and its partner on B. Fixes so far: {len(editing.fixes)}.")
    elif tools.tool in _BRUSHES:
        tools.draw_size()
        ui.note("Drag over a shape; with Alt, the opposite. Right-drag to turn it.")
    if editing.can_compare:
        shown, hint = bool(inputs and inputs.before), "Show the match as it was before the last fix, too (V)."
        if ui.checkbox("Before and after, side by side", shown, hint) != shown:
            editing.toggle_before()
    _history(bench)


def _history(bench: Workbench) -> None:
    """The latest first."""
    edits, inputs = [edit for edit in bench.editing.history if edit.title][::-1], bench.session.inputs
    if not edits or inputs is None:
        return
    figures = list(edits[0].after or edits[0].before)
    ui.push_type(15)
    height = (min(len(edits), _LISTED) + 1) * (im.GetTextLineHeight() + 2 * im.GetStyle().CellPadding[1]) + px(2)
    with ui.table("fixes", {"fix": 0} | dict.fromkeys(figures, 86), im.ImGuiTableFlags_ScrollY, height) as shown:
        if shown:
            ui.table_row(("fix", *figures), muted=True)
        for index, edit in enumerate(edits) if shown else ():
            im.TableNextRow()
            im.TableNextColumn()
            lit = inputs.before == edit.earlier.all_fixes and edit.title != "Crop"
            if im.Selectable(f"{edit.title}##{index}", lit, im.ImGuiSelectableFlags_SpanAllColumns):
                bench.editing.show_before(None if lit else edit)
            ui.tip("Click to see the match from before this fix, beside the present one.")
            for figure in figures:
                im.TableNextColumn()
                ui.text(edit.change(figure), wrap=False)
    ui.pop_type()
