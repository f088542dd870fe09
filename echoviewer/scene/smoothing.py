"""Smooth edges in the live window. Where they are slow to draw, they wait until the shapes are at rest."""

import time

import polyscope as ps

_REST = 0.4  # seconds
_QUICK_FRAME = 0.04


class Smoothing:
    def __init__(self) -> None:
        self._on, self._affordable = False, False
        self._changed_at = 0.0

    def scene_changed(self) -> None:
        self._changed_at = time.monotonic()
        if self._on and not self._affordable:
            self._on = False
            ps.set_SSAA_factor(1)

    def tick(self) -> None:
        """Draw one frame."""
        refining = not self._on and self._changed_at and time.monotonic() - self._changed_at > _REST
        if refining:
            self._on = True
            ps.set_SSAA_factor(2)
        started = time.monotonic()
        ps.frame_tick()
        if refining:
            self._affordable = time.monotonic() - started < _QUICK_FRAME
