"""The limit on how deep a file may nest. Parsers recurse, and so does all that walks what they return."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from echomatch_core.errors import InputError

MOST_LEVELS = 100
_CONTAINERS = (dict, list, tuple, set, frozenset)


def check_depth(levels: int, source: str | Path, most: int = MOST_LEVELS) -> None:
    if levels > most:
        raise _too_deep(source, most)


def _too_deep(source: str | Path, most: int) -> InputError:
    return InputError(f"{source}: is nested past the limit of {most} levels. It is damaged, or another kind of file.")


def shallow(value: Any, source: str | Path) -> Any:
    """The value, unless it is past the limit. One that holds itself is."""
    level = _containers([value])
    for _ in range(MOST_LEVELS):
        if not (level := _containers(part for own in level for part in _parts(own))):
            return value
    raise _too_deep(source, MOST_LEVELS)


def _parts(container: Any) -> Iterable[Any]:
    return (*container, *container.values()) if isinstance(container, dict) else container


def _containers(values: Iterable[Any]) -> list[Any]:
    return list({id(value): value for value in values if isinstance(value, _CONTAINERS)}.values())


def parse_json(text: str | bytes, source: str | Path) -> Any:
    """As `json.loads`, whose errors it passes on. All of them, and ours, are a `ValueError`."""
    try:
        return shallow(json.loads(text), source)
    except RecursionError:
        raise _too_deep(source, MOST_LEVELS) from None
