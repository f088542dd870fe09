"""Whether a run has helped, from the validations in its log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from echomatch_core.evaluation.tables import HEADLINES

TITLES = {"miou": "mIoU", "geodesic_error": "Error"}


@dataclass(frozen=True)
class Curve:
    """One figure, times 100, at each step that was validated."""

    key: str
    steps: tuple[int, ...]
    values: tuple[float, ...]

    @property
    def baseline(self) -> float | None:
        """Of the weights that the run started from, if they were validated."""
        return self.values[0] if self.steps[0] == 0 else None

    @property
    def gain(self) -> float | None:
        """Of the latest weights over those; positive is better."""
        if self.baseline is None or len(self.steps) == 1:
            return None
        return (self.values[-1] - self.baseline) * (1 if HEADLINES[self.key][1] else -1)

    def __str__(self) -> str:
        if (gain := self.gain) is None:
            return f"{TITLES[self.key]} {self.values[-1]:.2f}"
        verdict = f"{abs(gain):.2f} {'better' if gain > 0 else 'worse'}" if round(gain, 2) else "no change"
        return f"{TITLES[self.key]} {self.values[-1]:.2f}, from {self.baseline:.2f} at the start: {verdict}"


def validation_curves(log: Sequence[dict[str, Any]]) -> list[Curve]:
    found = {key: {n["step"]: n["validation"][key] for n in log if key in n.get("validation", ())} for key in TITLES}
    return [Curve(key, tuple(points), tuple(points.values())) for key, points in found.items() if points]


def validation_summary(log: Sequence[dict[str, Any]]) -> str:
    """Empty if nothing was validated."""
    if not (curves := validation_curves(log)):
        return ""
    return f"Validation at step {curves[0].steps[-1]:,}. " + " ".join(f"{curve}." for curve in curves)
