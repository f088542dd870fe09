"""The poses on the screen. Where the window has chosen new ones, the shapes turn to them and do not jump."""

import time

import numpy as np

from echomatch_core.arrays import Floats
from echoviewer.views.poses import between

Poses = tuple[Floats, Floats]
_SECONDS = 0.6


class Turning:
    def __init__(self) -> None:
        self._shapes: object = None
        unturned: Poses = (np.eye(3), np.eye(3))
        self._start = self._end = self._shown = unturned
        self._started_at = -np.inf

    @property
    def is_under_way(self) -> bool:
        return self._shown is not self._end

    def toward(self, poses: Poses, shapes: object, at_once: bool) -> Poses:
        """The poses for this frame. Other `shapes` than before take theirs at once."""
        if at_once or shapes != self._shapes:
            self._shapes, self._end, self._started_at = shapes, poses, -np.inf
        elif not np.array_equal(poses, self._end):
            self._start, self._end, self._started_at = self._shown, poses, time.monotonic()
        if (share := (time.monotonic() - self._started_at) / _SECONDS) >= 1:
            self._shown = self._end
        else:
            a, b = (
                between(*ends, share * share * (3 - 2 * share)) for ends in zip(self._start, self._end, strict=True)
            )
            self._shown = a, b
        return self._shown
