"""Opening the window. The worker starts first, and computes while the window is still appearing."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from echoviewer.compute.process import Worker
from echoviewer.document.session import Session
from echoviewer.scene.context import NoDisplay, start_polyscope

SIZE = (1366, 768)
watchers: list[Callable[[Any], None]] = []  # called after every frame: with the workbench, once there is one


def launch(session: Session, also: Path | None = None, trust: bool = False) -> None:
    """Returns when the window is closed. `also` is opened as if it had been dropped on it.

    With `trust`, a session that names code is not asked about.
    """
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise NoDisplay("There is no display to open a window on.")
    worker = Worker()
    try:
        if session.inputs:
            worker.warm_up()
        start_polyscope(*SIZE, offscreen=False)
        _show_early()
        from echoviewer.panels.window import Window
        from echoviewer.workbench.workbench import Workbench

        bench = Workbench(session, worker=worker)
        if also:
            with bench.attempt():
                bench.open_paths([str(also)])
                if trust:
                    bench.answer_trust(run=True)
        Window(bench).run(watchers)
    finally:
        worker.stop()


def _show_early() -> None:
    """One frame, so that the window is there while the panels are still being imported."""
    import polyscope as ps
    import polyscope.imgui as im

    ps.set_user_callback(lambda: im.GetBackgroundDrawList().AddText((24, 20), 0xFF70645C, "Opening echoviewer..."))
    ps.frame_tick()
    for watcher in watchers:
        watcher(None)
