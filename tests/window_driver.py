"""Drives the real window under Xvfb, with real clicks and keys."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ImageGrab

MISSING = [tool for tool in ("Xvfb", "xdotool") if shutil.which(tool) is None]
PATIENCE = 180


@contextmanager
def virtual_display(size=(1366, 768), *options):
    read, write = os.pipe()
    command = [
        "Xvfb",
        "-displayfd",
        str(write),
        "-screen",
        "0",
        f"{size[0]}x{size[1]}x24",
        "-nolisten",
        "tcp",
        "-noreset",
        *options,
    ]
    server = subprocess.Popen(command, pass_fds=[write], stderr=subprocess.DEVNULL)
    os.close(write)
    try:
        with os.fdopen(read) as pipe:
            yield f":{pipe.readline().strip()}"
    finally:
        server.terminate()
        server.wait()


class Driver:
    def __init__(self, display, folder, *arguments, **variables):
        self.display, self._probe, self.log = (display, Path(folder) / "probe.json", Path(folder) / "window.log")
        self._probe.unlink(missing_ok=True)
        self._environment = os.environ | {"DISPLAY": display, "PROBE_FILE": str(self._probe)} | variables
        with self.log.open("wb") as log:
            command = [sys.executable, Path(__file__).with_name("window_probe.py"), *map(str, arguments)]
            self.process = subprocess.Popen(command, env=self._environment, cwd=folder, stdout=log, stderr=log)
        self.until(lambda state: state["frame"] > 2)
        self.xdotool("search", "--name", "echoviewer", "windowmove", 0, 0, "windowfocus")
        self.frames()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def state(self):
        return json.loads(self._probe.read_text())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            if self._probe.exists() and condition(state := self.state):
                return state
            time.sleep(0.015)
        said = self.state["error"] if self._probe.exists() else None
        raise AssertionError(f"The window did not get there. It says: {said}\n{self.log.read_text()}")

    def frames(self, count=2):
        """An idle window draws next to none, so they are asked for."""
        start = self.state["frame"]

        def drawn(state):
            return state["frame"] >= start + count or self.process.send_signal(signal.SIGUSR1)

        return self.until(drawn)

    def settled(self):
        self.frames()
        self.until(lambda state: not state["busy"])
        return self.frames()

    def matched(self):
        self.until(lambda state: state["current"])
        return self.settled()

    def xdotool(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self._environment, check=True)

    def move(self, x, y):
        self.xdotool("mousemove", round(x), round(y))
        self.frames()

    def drag(self, start, end, button=1):
        self.move(*start)
        self.xdotool("mousedown", button)
        self.frames()
        if start != end:
            for share in (0.3, 0.6, 1):
                self.move(*(np.array(start) + share * (np.array(end) - start)))
        self.xdotool("mouseup", button)
        return self.frames(3)

    def click_at(self, x, y):
        return self.drag((x, y), (x, y))

    def click(self, label, along=0.5):
        left, top, right, bottom = self.until(lambda state: label in state["widgets"])["widgets"][label]
        return self.click_at(left + along * (right - left), (top + bottom) / 2)

    def point_on(self, cell, share=0.5):
        """A pixel of the cell's shape, that share of the way across it."""
        points = np.array(self.state["cells"][cell]["points"])
        wanted = (np.quantile(points[:, 0], share), np.median(points[:, 1]))
        return tuple(points[np.linalg.norm(points - wanted, axis=1).argmin()].tolist())

    def key(self, keys):
        *held, key = keys.split("+")
        for name in held:
            self.xdotool("keydown", name)
            self.frames()
        self.xdotool("key", key)
        self.frames()
        for name in held:
            self.xdotool("keyup", name)
        return self.frames()

    def type(self, text):
        self.xdotool("type", "--delay", 2, text)
        if text.isdigit():  # number fields are not probed, and ImGui takes one key a frame
            return self.frames(3 * len(text))
        return self.until(lambda state: state["typed"] == text)

    def fill(self, label, text):
        self.click(label)
        self.key("ctrl+a")
        self.type(str(text))
        return self.key("Return")

    def answer(self, path):
        """The file dialog."""
        self.until(lambda state: state["asking"])
        self.frames(3)
        self.type(str(path))
        return self.key("Return")

    def screenshot(self, path=None):
        self.move(700, 755)
        if path:
            self.until(lambda state: state["at rest"] or state["busy"])
            self.frames()
        picture = ImageGrab.grab(xdisplay=self.display)
        if path:
            picture.save(path, optimize=True)
        return np.asarray(picture.convert("RGB"))
