"""What a method can say of how it found a match."""

import json
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from echomatch_core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Finding:
    kind: Literal["rigid", "bent", "body plan"]
    scale: float  # B's units per unit of A
    transform: Floats | None  # (4, 4) from A's file's frame to B's
    confidence: float  # the chance that the match is right
    warning: str | None = None  # a sentence with the cause and the remedy
    rank: int = 0  # 0 for the best hypothesis
    rivals: int = 0  # how many hypotheses are nearly as good

    def swapped(self) -> "Finding":
        """From B to A."""
        transform = None if self.transform is None else np.linalg.inv(self.transform)
        return replace(self, scale=1 / self.scale, transform=transform)

    def to_json(self) -> str:
        return json.dumps(vars(self), default=lambda array: array.tolist())

    @classmethod
    def from_json(cls, text: str) -> "Finding":
        stored = json.loads(text)
        return cls(**stored | {"transform": stored["transform"] and np.array(stored["transform"])})
