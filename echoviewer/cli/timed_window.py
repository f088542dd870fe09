"""`echoviewer`, which prints when it shows its window, its panels, a first match and the final one; then it ends."""

import time
from typing import TYPE_CHECKING

from echoviewer.cli import main
from echoviewer.panels import launch

if TYPE_CHECKING:
    from echoviewer.workbench.workbench import Workbench

_moments: dict[str, float] = {}


def _frame_shown(window) -> None:
    bench = window and window.bench
    stages = {
        "window": True,
        "panels": bench,
        "shapes": bench and bench.pair.solved,
        "first match": bench and bench.pair.solved and bench.pair.solved.results,
        "match": bench and bench.pair.is_current,
    }
    for stage in (stage for stage, reached in stages.items() if reached):
        _moments.setdefault(stage, time.time())
    if "match" in _moments:
        print(*_moments.values())
    if bench and (bench.pair.is_current or bench.error):
        raise SystemExit


if __name__ == "__main__":
    launch.watchers.append(_frame_shown)
    main()
