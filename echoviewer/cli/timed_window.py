"""`echoviewer`, which prints when its window has shown itself, its panels and its match; then it ends."""

import time
from typing import TYPE_CHECKING

from echoviewer.cli import main
from echoviewer.panels import launch

if TYPE_CHECKING:
    from echoviewer.workbench.workbench import Workbench

_moments: list[float] = []


def _frame_shown(bench: "Workbench | None") -> None:
    _moments.append(time.time())
    if bench and bench.pair.is_current:
        print(*_moments[:2], _moments[-1])
    if bench and (bench.pair.is_current or bench.error):
        raise SystemExit


if __name__ == "__main__":
    launch.watchers.append(_frame_shown)
    main()
