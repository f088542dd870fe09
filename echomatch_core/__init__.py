"""EchoMatch: the overlap and the map of two partial 3D shapes.

The names below load on first use, so importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from echomatch_core.errors import InputError

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection
    from echomatch_core.collection.gathering import match_all
    from echomatch_core.collection.landmarks import carry_landmarks
    from echomatch_core.collection.variation import variation
    from echomatch_core.matching.hints import Hints
    from echomatch_core.matching.match import Match
    from echomatch_core.matching.matcher import Matcher
    from echomatch_core.methods.settings import EchoSettings
    from echomatch_core.model.features.own import with_features
    from echomatch_core.shapes.crop import crop
    from echomatch_core.shapes.files import load_shape
    from echomatch_core.shapes.shape import Shape

__version__ = "0.2.0"
__all__ = [
    "Collection",
    "EchoSettings",
    "Hints",
    "InputError",
    "Match",
    "Matcher",
    "Shape",
    "carry_landmarks",
    "crop",
    "load_shape",
    "match_all",
    "variation",
    "with_features",
]

_HOMES = {
    "Collection": "collection.collection",
    "EchoSettings": "methods.settings",
    "Hints": "matching.hints",
    "Match": "matching.match",
    "Matcher": "matching.matcher",
    "Shape": "shapes.shape",
    "carry_landmarks": "collection.landmarks",
    "crop": "shapes.crop",
    "load_shape": "shapes.files",
    "match_all": "collection.gathering",
    "variation": "collection.variation",
    "with_features": "model.features.own",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
