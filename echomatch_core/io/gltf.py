"""A glTF file, as text or as GLB: its description, and the arrays that its accessors name."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.limits import MOST_BYTES
from echomatch_core.nesting import parse_json
from echomatch_core.storage import read_bytes

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_JSON_START = 20


@dataclass(frozen=True)
class Gltf:
    """All of its buffers are one here. A damaged file lets errors of any class out of this."""

    description: dict[str, Any]
    buffer: bytearray

    @classmethod
    def read(cls, path: Path) -> "Gltf":
        description, chunk = _opened(path)
        buffer, starts = bytearray(), []
        for entry in description.get("buffers", ()):
            starts.append(len(buffer))
            buffer += _bytes_at(path, entry) if "uri" in entry else chunk
            buffer += bytes(-len(buffer) % 4)
        for view in description.get("bufferViews", ()):
            view |= {"buffer": 0, "byteOffset": starts[view["buffer"]] + view.get("byteOffset", 0)}
        return cls(description, buffer)

    def array(self, index: int) -> np.ndarray:
        """(count, width) with any sparse entries in place. Those that are `normalized` run up to 1."""
        accessor = self.description["accessors"][index]
        kind, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        values = self._viewed(accessor, accessor["count"], width, kind)
        if sparse := accessor.get("sparse"):
            rows = self._viewed(
                sparse["indices"], sparse["count"], 1, np.dtype(_TYPES[sparse["indices"]["componentType"]])
            )
            values[rows[:, 0]] = self._viewed(sparse["values"], sparse["count"], width, kind)
        return np.maximum(values / np.iinfo(kind).max, -1) if accessor.get("normalized") else values

    def added(self, values: np.ndarray) -> int:
        """A new accessor, of plain floats."""
        content, views = values.astype("<f4").tobytes(), self.description.setdefault("bufferViews", [])
        views.append({"buffer": 0, "byteOffset": len(self.buffer), "byteLength": len(content)})
        self.buffer.extend(content)
        accessor = {"bufferView": len(views) - 1, "componentType": 5126, "count": len(values)}
        self.description["accessors"].append(accessor | {"type": f"VEC{values.shape[1]}"})
        return len(self.description["accessors"]) - 1

    def as_glb(self) -> bytes:
        text = json.dumps(self.description | {"buffers": [{"byteLength": len(self.buffer)}]}).encode()
        chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", bytes(self.buffer))]
        body = b"".join(len(content).to_bytes(4, "little") + kind + content for kind, content in chunks)
        return b"glTF\2\0\0\0" + (12 + len(body)).to_bytes(4, "little") + body

    def _viewed(self, part: dict[str, Any], count: int, width: int, kind: np.dtype) -> np.ndarray:
        if "bufferView" not in part:
            return np.zeros((count, width), kind)
        view = self.description["bufferViews"][part["bufferView"]]
        strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
        start = view["byteOffset"] + part.get("byteOffset", 0)
        return np.ndarray((count, width), kind, self.buffer, start, strides).copy()


def buffer_files(path: Path) -> list[Path]:
    """The files beside it that hold its arrays."""
    try:
        uris = [entry.get("uri", "data:") for entry in _opened(path)[0].get("buffers", ())]
        return [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
    except (ValueError, AttributeError, TypeError):  # reading it will say why
        return []


def _opened(path: Path) -> tuple[dict[str, Any], bytes]:
    """Its description, and a GLB's own buffer."""
    content = read_bytes(path)
    if path.suffix.lower() == ".gltf":
        return parse_json(content, path), b""
    if not content.startswith(b"glTF"):
        raise InputError(f"{path}: is not a GLB file: it does not start with 'glTF'.")
    _check_length(path, content, int.from_bytes(content[8:12], "little"), "its header")
    end = _JSON_START + int.from_bytes(content[12:16], "little")
    return parse_json(content[_JSON_START:end], path), content[end + 8 :]


def _bytes_at(path: Path, entry: dict[str, Any]) -> bytes:
    if (uri := entry["uri"]).startswith("data:"):
        content = base64.b64decode(uri.partition(",")[2])
    elif (file := path.parent / unquote(uri)).is_file():
        content = read_bytes(file, min(entry["byteLength"], file.stat().st_size, MOST_BYTES))
    else:
        raise InputError(f"{path}: its arrays are in {uri}, which is not beside it. Copy that too, or export a GLB.")
    _check_length(path, content, entry["byteLength"], "its buffer")
    return content


def _check_length(path: Path, content: bytes, promised: int, what: str) -> None:
    if len(content) < promised:
        raise InputError(
            f"{path}: ends early: {what} promises {promised:,} bytes, and it has {len(content):,}. "
            "Copy or export it again."
        )
