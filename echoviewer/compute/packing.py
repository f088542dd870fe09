"""Our frozen values as named arrays, for the cache on disk. Unlike a pickle, reading them can run no other code."""

import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from echomatch_core.shapes.disk_cache import Arrays

_OURS = ("echomatch_core.", "echoviewer.compute.")


def packed(value: Any) -> Arrays:
    """Of arrays, numbers and text, within tuples, lists, dicts and our dataclasses."""
    arrays: Arrays = {}

    def outline(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name := str(len(arrays))] = part
            return {"array": name}
        if is_dataclass(part):
            values = {own.name: outline(getattr(part, own.name)) for own in fields(part)}
            return {"module": type(part).__module__, "class": type(part).__name__, "fields": values}
        if isinstance(part, dict):
            return {"items": [[outline(key), outline(own)] for key, own in part.items()]}
        if isinstance(part, tuple):
            return {"tuple": list(map(outline, part))}
        if isinstance(part, list):
            return list(map(outline, part))
        return part.item() if isinstance(part, np.generic) else part

    text = json.dumps(outline(value))
    return arrays | {"outline": np.frombuffer(text.encode(), dtype=np.uint8)}


def unpacked(arrays: Arrays) -> Any:
    def value(outline: dict[str, Any]) -> Any:
        if "array" in outline:
            return arrays[outline["array"]]
        if "items" in outline:
            return {part(key): part(own) for key, own in outline["items"]}
        if "tuple" in outline:
            return tuple(map(part, outline["tuple"]))
        kind = outline["module"].startswith(_OURS) and getattr(import_module(outline["module"]), outline["class"])
        if not (isinstance(kind, type) and is_dataclass(kind)):
            raise ValueError(f"{outline['module']}.{outline['class']} is not one of our values")
        return kind(**{name: part(own) for name, own in outline["fields"].items()})

    def part(outline: Any) -> Any:
        if isinstance(outline, list):
            return list(map(part, outline))
        return value(outline) if isinstance(outline, dict) else outline

    return part(json.loads(arrays["outline"].tobytes()))
