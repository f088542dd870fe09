"""The methods that go by a name and are no checkpoint. Importing this loads none of them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from echomatch_core.methods.interface import Method

UNTRAINED = {"fmap": "SpectralMap", "assignment": "Assignment", "icp": "Icp"}  # each a module, and its class


def untrained_method(name: str) -> "Method":
    return getattr(import_module(f"{__package__}.{name}"), UNTRAINED[name])(name)
