"""Opening the window. The worker and the probe start first, and run while the window is still importing."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echoviewer.compute.allocator import collector_paused, share_cores
from echoviewer.compute.jobs import Begin
from echoviewer.compute.process import Worker
from echoviewer.scene.context import open_window
from echoviewer.scene.probe import Probe

if TYPE_CHECKING:
    from echoviewer.document.session import Session

watchers: list[Callable[[Any], None]] = []  # called after every frame: with the window, once there is one


class Launch:
    def __init__(self, for_a_pair: bool) -> None:
        """Make this before anything slow is imported."""
        self._probe, self._worker = Probe(), Worker()
        if self._probe.has_display:
            share_cores()
            if for_a_pair:
                self._worker.warm_up()

    def run(self, session: "Session", also: Path | None = None, trust: bool = False) -> None:
        """Returns when the window is closed. `also` is opened as if it had been dropped on it.

        With `trust`, a session that names code is not asked about. Raises `NoDisplay` if there can be no window.
        """
        try:
            if session.inputs and self._probe.has_display:
                self._worker.submit(Begin(session))
            with collector_paused():
                open_window(self._probe)
                _show_early()
                from echoviewer.panels.window import Window
                from echoviewer.workbench.workbench import Workbench

            bench = Workbench(session, worker=self._worker)
            if also:
                with bench.attempt():
                    bench.open_paths([str(also)])
                    if trust:
                        bench.answer_trust(run=True)
            Window(bench).run(watchers)
        finally:
            self._probe.close()
            self._worker.stop()


def _show_early() -> None:
    """One frame, so that the window is there while the panels are still being imported."""
    import polyscope as ps
    import polyscope.imgui as im

    ps.set_user_callback(lambda: im.GetBackgroundDrawList().AddText((24, 20), 0xFF70645C, "Opening echoviewer..."))
    ps.frame_tick()
    for watcher in watchers:
        watcher(None)
