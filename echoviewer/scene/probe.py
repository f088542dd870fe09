"""Whether a window can be opened, found by a child process: Polyscope does not check, and crashes where it cannot."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress

from echomatch_core.errors import InputError

_PATIENCE = 30  # seconds


class NoDisplay(InputError):
    """No window can be opened. The message is a clause that says why."""


class Probe:
    """It starts at once, and runs while the window's process is importing."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        if sys.platform != "linux" or os.environ.get("DISPLAY"):
            self._child = subprocess.Popen(
                [sys.executable, "-P", __file__],
                env=os.environ | {"PYGLFW_LIBRARY_VARIANT": "x11"},  # as Polyscope is, also on Wayland
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )

    @property
    def has_display(self) -> bool:
        """By the environment alone."""
        return self._child is not None

    def room(self) -> tuple[int, int] | None:
        """The width and height that the screen has for a window, if it says. Raises if it can show none."""
        assert self._child and self._child.stdout
        (watchdog := threading.Timer(_PATIENCE, self._child.kill)).start()
        try:
            said = "it crashed, or did not answer"
            while (line := self._child.stdout.readline()) and not line.startswith(b'{"'):
                said = line.decode(errors="replace").strip() or said
        finally:
            watchdog.cancel()
        if not line:
            raise NoDisplay(f"A trial of the display's OpenGL failed ({said})")
        if fault := (found := json.loads(line)).get("fault"):
            raise NoDisplay(fault)
        return (found["room"][0], found["room"][1]) if found["room"] and min(found["room"]) > 0 else None

    def close(self) -> None:
        """Only once the window is there: an X server may reset itself when its last client leaves."""
        if self._child:
            with self._child as child:
                child.kill()
            self._child = None


def _try_a_window() -> dict[str, object]:
    """A hidden one, with what Polyscope asks for."""
    import glfw

    faults: list[str] = []
    glfw.set_error_callback(lambda _, words: faults.append(os.fsdecode(words)))
    glfw.init_hint(glfw.COCOA_MENUBAR, False)
    if not glfw.init():
        return {"fault": f"There is no display ({faults[-1]})"}
    glfw.window_hint(glfw.VISIBLE, False)
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
    glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
    glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, sys.platform == "darwin")
    if not glfw.create_window(16, 16, "", None, None):
        return {"fault": f"The window needs OpenGL 3.3, which this display lacks ({faults[-1]})"}
    monitor = glfw.get_primary_monitor()
    return {"room": glfw.get_monitor_workarea(monitor)[2:] if monitor else None}


if __name__ == "__main__":
    print(f"\n{json.dumps(_try_a_window())}", flush=True)
    with suppress(KeyboardInterrupt):
        sys.stdin.read()
