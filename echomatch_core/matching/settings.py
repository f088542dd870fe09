"""What can be tuned once the features are known."""

from typing import Literal

from pydantic import Field

from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.schema import Schema


class EchoSettings(Schema):
    """None stands for the checkpoint's own value."""

    neighbours: int | None = Field(default=None, ge=1, le=MAX_NEIGHBOURS)  # l, in vertices of the working copy
    temperature: float | None = Field(default=None, ge=1e-3, le=10)
    neighbourhood: Literal["euclidean", "geodesic"] = "euclidean"
