"""What the benchmark measures, and the target of each."""

from dataclasses import dataclass
from typing import Literal

from echomatch_core.benchmark.costs import Cost

Through = Literal["Python", "command", "window"]


@dataclass(frozen=True)
class Target:
    """For two cores."""

    most: float  # seconds; or for an idle process, the share of a core
    memory: int | None = None


SHAPES_SHOWN, FIRST_MATCH, AGAIN, NEXT_PAIR, FRAME = Target(1.5), Target(3), Target(1.5), Target(0.3), Target(0.1)
IDLE, HELP, CHECK, LARGE_MATCH, FIGURE = Target(0.03), Target(0.3), Target(1), Target(10, 10**9), Target(30)


@dataclass(frozen=True)
class Row:
    work: str
    through: Through
    vertices: int | None  # of each shape
    cost: Cost
    target: Target | None = None

    @property
    def is_met(self) -> bool:
        target = self.target
        return not target or (self.cost.seconds <= target.most and (self.cost.memory or 0) <= (target.memory or 1e99))

    @property
    def cells(self) -> list[str]:
        target, memory = self.target, self.cost.memory
        wanted = (
            self._words(target.most, "g") + (f", {target.memory / 1e9:g} GB" if target.memory else "")
            if target
            else "-"
        )
        return [
            self.work,
            self.through,
            f"{self.vertices:,}" if self.vertices else "-",
            self._words(self.cost.seconds, ".3g"),
            "-" if memory is None else f"{memory / 1e6:,.0f}",
            wanted,
            "-" if not target else "yes" if self.is_met else "NO",
        ]

    def _words(self, value: float, form: str) -> str:
        if self.target is IDLE:
            return f"{100 * value:.2g}% of a core"
        return f"{1000 * value:.0f} ms" if value < 1 else f"{value:{form}} s"


TITLES = ("", "through", "vertices", "time", "MB", "target", "met")
