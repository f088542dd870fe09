"""One shape, once the extractor has seen it."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True, eq=False)
class Surface:
    features: Tensor  # (m, c) not normalised
    border: Tensor  # (m,) distance to the border

    @cached_property
    def unit(self) -> Tensor:
        return functional.normalize(self.features, dim=1)
