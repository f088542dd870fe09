"""What the window says, and what it hands to a shell or a trainer."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from benches import opened

import echomatch_core
import echoviewer
from echomatch_core.training.preset import load_preset
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Session
from echoviewer.views.controls import in_window_words
from echoviewer.workbench.launching import command_text, setting
from echoviewer.workbench.training import Training

from builders import write_map

FLAG = re.compile(r"(?<![\w-])--[a-z]{2,}")
# Commands to be typed are shown as they are typed.
ON_PURPOSE = ("echoviewer figure ",)


def sentences(path):
    """Its strings of several words, but for docstrings. An option that is filled in is named."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped |= set(map(id, node.values))
            parts = (getattr(part, "value", None) for part in node.values)
            yield "".join(p if isinstance(p, str) else "--map-base" if ast.unparse(p) == "flag" else "X" for p in parts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
            yield node.value


def test_no_message_that_can_reach_the_window_names_a_flag():
    found = 0
    for package in (echomatch_core, echoviewer):
        root = Path(package.__file__).parent
        for path in root.rglob("*.py"):
            if path.relative_to(root).parts[0] in ("cli", "benchmark") or path.name == "controls.py":
                continue
            for text in sentences(path) if "--" in path.read_text(encoding="utf-8") else ():
                if " " in text and FLAG.search(text) and not any(words in text for words in ON_PURPOSE):
                    found += 1
                    is_shown_as_it_is = path.parent.name in ("panels", "views")
                    said = text if is_shown_as_it_is else in_window_words(text + ":")
                    assert not FLAG.search(said), f"{path}: add its words to views/controls.py"
    assert found > 5


def test_an_error_of_the_library_names_the_windows_control(small_pair, pair_files, tmp_path):
    write_map(tmp_path / "a--scale.txt", [5] * len(small_pair.a))
    inputs = Inputs(a=str(pair_files[0]), b=str(pair_files[1]), truth=str(tmp_path / "a--scale.txt"))
    said = opened(session=Session(inputs=inputs)).error
    assert "a--scale.txt" in said and "'Vertices count' in the file dialog to 'From 0'" in said
    assert not FLAG.search(said)


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_the_trainer_outlives_the_windows_console(poses_folder, tmp_path, monkeypatch, platform):
    import echomatch_core.training.data  # noqa: F401 (before the platform is another)

    started = {}
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", lambda _, **named: started.update(named))
        patch.setattr(sys, "platform", platform)
        Training().start("fast", str(poses_folder), str(tmp_path / "run"), [])
    create_no_window, create_new_process_group = 0x08000000, 0x00000200
    wanted = (create_no_window | create_new_process_group, None) if platform == "win32" else (None, True)
    assert (started.get("creationflags"), started.get("start_new_session")) == wanted


def test_a_copied_command_is_quoted_for_its_platform(monkeypatch):
    words = ["train", "--data", "C:\\R&D\\my scans\\", "--out", "runs\\it's", setting("holdout", ["lion", "007"])]
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(command_text(words)) == words
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_text(words) == r'''train --data "C:\R&D\my scans\\" --out "runs\it's" "holdout=[lion, '007']"'''


def test_the_forms_settings_arrive_as_they_were_chosen():
    chosen = {"holdout": ["no", "1e3"], "anchors.rate": 1e-05, "start_from": "C:\\a b, c\\[d].pth", "head": None}
    preset = load_preset("fast", [setting(*change) for change in chosen.items()])
    assert [list(preset.holdout), preset.anchors.rate, preset.start_from, preset.head] == list(chosen.values())
