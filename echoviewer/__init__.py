"""A desktop workbench for matching two partial 3D shapes. `picture` draws a match from Python."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echoviewer.notebook import picture

__all__ = ["picture"]


def __getattr__(name: str) -> Any:
    if name != "picture":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from echoviewer.notebook import picture

    return picture
