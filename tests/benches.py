"""Workbenches with no window, which do their work at once."""

import time

from echomatch_core.shapes.cache import Cache
from echoviewer.compute.process import Worker
from echoviewer.workbench.workbench import Workbench

_MATCHED = Cache()  # shared, so that the tests do not match the same pair again and again


def settle(bench, condition=lambda: True):
    deadline = time.monotonic() + 180
    bench.poll()
    while any(worker.busy for worker in bench.workers) or not condition():
        assert time.monotonic() < deadline, bench.error
        time.sleep(0.01)
        bench.poll()
    return bench


def opened(*paths, session=None, cache=_MATCHED):
    worker = Worker(inline=True)
    worker._cache = cache
    bench = Workbench(session, inline=True, worker=worker)
    bench.open_paths([str(path) for path in paths])
    return settle(bench)
