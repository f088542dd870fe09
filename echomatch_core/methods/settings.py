"""What can be tuned once the features are known."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.schema import Schema


class EchoSettings(Schema):
    """None stands for the checkpoint's own value."""

    neighbours: int | None = Field(default=None, ge=1, le=MAX_NEIGHBOURS)  # l, in vertices of the working copy
    temperature: float | None = Field(default=None, ge=1e-3, le=10)
    neighbourhood: Literal["euclidean", "geodesic"] = "euclidean"


@dataclass(frozen=True)
class Tuning:
    """The values that an echo was computed with."""

    neighbours: int
    temperature: float
    neighbourhood: str
    head_follows: bool = False  # false if the head has its own l built in

    @property
    def recorded(self) -> dict[str, Any]:
        return {"neighbours": self.neighbours, "temperature": self.temperature, "neighbourhood": self.neighbourhood}
