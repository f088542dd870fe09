"""`echoviewer`, whose window plays one of the benchmark's scripts, prints what that has measured, and ends."""

import json
import os
import time
from typing import TYPE_CHECKING

from echoviewer.cli import main

if TYPE_CHECKING:
    from echoviewer.benchmark.scripts import Steps
    from echoviewer.panels.window import Window


class _Player:
    def __init__(self, script: str, repeats: int, typed: float) -> None:
        self._script, self._repeats, self._typed = script, repeats, typed
        self._times: dict[str, float] = {}
        self._steps: Steps | None = None

    def __call__(self, window: "Window | None") -> None:
        """After each frame."""
        self._times.setdefault("window", time.time() - self._typed)
        if window:
            from echoviewer.benchmark.scripts import Script

            self._steps = (
                self._steps or getattr(Script(window, self._typed, self._repeats, self._times), self._script)()
            )
            if next(self._steps, "ended"):
                print(json.dumps(self._times), flush=True)
                raise SystemExit


if __name__ == "__main__":
    from echoviewer.panels import launch

    launch.watchers.append(_Player(**json.loads(os.environ["ECHOVIEWER_TIMED_SCRIPT"])))
    main()
