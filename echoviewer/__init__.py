"""A desktop workbench for matching two partial 3D shapes. From Python, `show` opens it and `picture` draws a match."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echoviewer.notebook import picture, show

__all__ = ["picture", "show"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from echoviewer import notebook

    return getattr(notebook, name)
