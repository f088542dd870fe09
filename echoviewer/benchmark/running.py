"""Running a command or the window as a user would: in a process of its own, with a cache of the benchmark's."""

import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from echomatch_core.benchmark.costs import Cost, watched
from echomatch_core.errors import InputError


class Runner:
    """Its cache starts empty, and the user's own is never touched."""

    def __init__(self, folder: Path) -> None:
        own = folder / f"home-{uuid.uuid4().hex[:8]}"
        self.folder = folder
        self._environment = os.environ | {"ECHOVIEWER_CACHE": str(own), "XDG_CONFIG_HOME": str(own)}
        self._environment.pop("ECHOVIEWER_CACHE_GB", None)

    @contextmanager
    def its_cache(self) -> Iterator[None]:
        """For work in this process."""
        before = os.environ.get("ECHOVIEWER_CACHE", "")
        os.environ["ECHOVIEWER_CACHE"] = self._environment["ECHOVIEWER_CACHE"]
        try:
            yield
        finally:
            os.environ["ECHOVIEWER_CACHE"] = before

    def command(self, *arguments: object) -> Cost:
        return self._run("echoviewer", arguments, {})[0]

    def window(self, script: str, repeats: int, *arguments: object) -> dict[str, float]:
        """What a script of `scripts` has measured, by name."""
        asked = {"ECHOVIEWER_TIMED_SCRIPT": json.dumps({"script": script, "repeats": repeats, "typed": time.time()})}
        said = self._run("echoviewer.cli.timed_window", arguments, asked)[1]
        if not (found := [line for line in said.splitlines() if line.startswith("{")]):
            raise InputError(f"The window cannot be timed. {said.strip().splitlines()[0]}")
        return json.loads(found[-1])

    def _run(self, module: str, arguments: tuple[object, ...], variables: dict[str, str]) -> tuple[Cost, str]:
        command, started = [sys.executable, "-m", module, *map(str, arguments)], time.perf_counter()
        with TemporaryFile("w+") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self._environment | variables, stdout=output, stderr=output
            )
            with watched(psutil.Process(process.pid)) as sizes:
                process.wait()
            cost = Cost(time.perf_counter() - started, max(sizes))
            output.seek(0)
            said = output.read()
        if process.returncode:
            raise InputError(f"'echoviewer {arguments[0]}' failed: {said.strip().rpartition(chr(10))[2]}")
        return cost, said
