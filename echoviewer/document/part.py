"""What every part of a session is: frozen, checked data."""

from typing import Any, Self

from echomatch_core.schema import Schema


class Part(Schema):
    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)
