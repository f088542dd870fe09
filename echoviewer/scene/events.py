"""Sleeping until the user does something. Polyscope learns of input only by drawing a frame, which is costly."""

import ctypes
import select
import sys
import time


class Events:
    """Of the open window, on X11. Elsewhere they cannot be seen from here, and the window must look for itself."""

    def __init__(self) -> None:
        self._display: ctypes.c_void_p | None = None
        if sys.platform == "linux":
            self._x11, current_display = ctypes.CDLL("libX11.so.6"), ctypes.CDLL("libGL.so.1").glXGetCurrentDisplay
            current_display.restype = ctypes.c_void_p
            self._display = ctypes.c_void_p(current_display()) or None

    @property
    def are_seen(self) -> bool:
        return self._display is not None

    def wait(self, seconds: float) -> bool:
        """Whether there is input, or anything else for the window, within that time. It is left in its queue."""
        if self._display is None:
            time.sleep(seconds)
            return False
        if not self._x11.XPending(self._display):
            select.select([self._x11.XConnectionNumber(self._display)], [], [], seconds)
        return bool(self._x11.XPending(self._display))
