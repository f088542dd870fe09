"""Which harms a stress test does, and how much of each."""

from dataclasses import dataclass

from echomatch_core.errors import InputError


@dataclass(frozen=True)
class HarmKind:
    axis: str  # what its level is
    meaning: str
    levels: tuple[float, ...]  # the first is no harm
    worst: float


HARMS = {
    "noise": HarmKind(
        "Noise (% of the body's size)", "Every coordinate gets Gaussian noise.", (0, 0.25, 0.5, 1, 2), 10
    ),
    "rotation": HarmKind(
        "Rotation (degrees)", "Each shape turns about a random axis of its own.", (0, 20, 45, 90, 180), 180
    ),
    "resolution": HarmKind("Vertices kept (%)", "Both shapes are simplified.", (100, 50, 25, 10, 5), 0.1),
    "overlap": HarmKind(
        "Overlap kept (%)", "A loses one end of the overlap, and B the other.", (100, 75, 50, 25, 10), 1
    ),
    "holes": HarmKind("Area in holes (%)", "Eight discs are cut from each shape.", (0, 5, 10, 20, 40), 90),
    "outliers": HarmKind("Outliers (% of vertices)", "Vertices are thrown off the surface.", (0, 1, 2, 5, 10), 100),
}


@dataclass(frozen=True)
class StressPlan:
    kinds: tuple[str, ...]
    levels: tuple[float, ...] = ()  # in place of the usual ones, for one kind
    pairs: int | None = None  # so many of the dataset's pairs of shapes; None is all
    draws: int = 1  # of each harm's random numbers

    def __post_init__(self) -> None:
        if unknown := [kind for kind in self.kinds if kind not in HARMS]:
            raise InputError(f"There is no harm called '{unknown[0]}'. Give {', '.join(HARMS)} or all.")
        if self.levels and len(self.kinds) > 1:
            raise InputError("Each harm has levels in a unit of its own: give levels for one at a time.")
        for level in self.levels:
            kind = HARMS[self.kinds[0]]
            low, high = sorted((kind.levels[0], kind.worst))
            if not low <= level <= high:
                raise InputError(f"{kind.axis} must be from {low:g} to {high:g}, and cannot be {level:g}.")

    def levels_of(self, kind: str) -> list[float]:
        """The mildest first."""
        usual = HARMS[kind].levels
        return sorted({float(level) for level in self.levels or usual}, key=lambda level: abs(level - usual[0]))
