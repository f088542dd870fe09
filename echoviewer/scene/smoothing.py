"""The scene is drawn only when it has changed. Smooth edges, where they are slow to draw, wait until it is at rest."""

import time

import polyscope as ps

_REST = 0.5  # seconds
_QUICK_FRAME = 0.04


class Smoothing:
    def __init__(self) -> None:
        self._on, self._affordable, self._has_scene = False, False, False
        self._disturbed_at, self._size = 0.0, (0, 0)

    @property
    def is_pending(self) -> bool:
        return self._has_scene and not self._on

    def scene_changed(self) -> None:
        self._has_scene = True
        self.wait()
        _redraw()
        if self._on and not self._affordable:
            self._on = False
            ps.set_SSAA_factor(1)

    def wait(self) -> None:
        """The user is at work, or more is to come: a slow frame would be in the way."""
        self._disturbed_at = time.monotonic()

    def follow_size(self) -> None:
        """Call this within each frame: a window of another size has empty buffers."""
        if self._size != (size := ps.get_buffer_size()):
            self._size = size
            _redraw()

    def tick(self) -> None:
        """Draw one frame. Polyscope would draw the scene anew in each one in which a button is down."""
        ps.set_render_scene(False)
        if refining := self.is_pending and time.monotonic() - self._disturbed_at > _REST:
            self._on = True
            ps.set_SSAA_factor(2)
            _redraw()
        started = time.monotonic()
        ps.frame_tick()
        if refining:
            self._affordable = time.monotonic() - started < _QUICK_FRAME


def _redraw() -> None:
    ps.set_render_scene(True)
    ps.request_redraw()
