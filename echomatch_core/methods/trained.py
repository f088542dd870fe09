"""What the methods that run a checkpoint have in common."""

from typing import Any, Generic, TypeVar

from echomatch_core.methods.interface import Method
from echomatch_core.model.checkpoint import Model

M = TypeVar("M", bound=Model)


class Trained(Method, Generic[M]):
    def __init__(self, model: M, provenance: dict[str, Any]) -> None:
        self._model, self._provenance = model, provenance

    @property
    def provenance(self) -> dict[str, Any]:
        return self._provenance

    @property
    def identity(self) -> str:
        return f"{self._provenance['sha256']} on {self._model.device}"

    @property
    def model(self) -> M:
        return self._model
