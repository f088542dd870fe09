"""The PLY format, as text or binary. trimesh refuses binary polygons and accepts cut text files."""

import io
import re
import struct
from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Floats, Indices
from echomatch_core.errors import InputError
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.lines import Lines
from echomatch_core.io.records import Geometry, Paint, named_columns, triangulate, unit_colours
from echomatch_core.storage import read_bytes

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply\s(.*?[\r\n])[ \t]*end_header[ \t]*(?:\r\n|\n|\r)", re.DOTALL)
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_SPLAT_BASE = 0.28209479177387814  # the spherical harmonic of degree 0
_TEXT_AT_ONCE = 1 << 20
_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}


@dataclass(frozen=True)
class _Property:
    name: str
    value_type: np.dtype
    size_type: np.dtype | None  # None unless it is a list


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property]


_Columns = dict[str, tuple[np.ndarray, Indices]]  # a property's values end to end, and how many a row has


def read_ply(path: Path) -> Geometry:
    found = _read_elements(path)
    single = _single(found.get("vertex", {}))
    if (vertices := named_columns(single, "xyz")) is None:
        raise InputError(f"{path}: has no vertices with the properties x, y and z.")
    normals = named_columns(single, ("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
    return Geometry(vertices, _faces(path, found), normals)


def ply_paint(path: Path) -> Paint:
    """A Gaussian splat's colour is the constant part of its harmonics."""
    found = _read_elements(path)
    vertex, face = _single(found.get("vertex", {})), found.get("face", {})
    names = [[start + name for name in ("red", "green", "blue")] for start in ("", "diffuse_")]
    colours = named_columns(vertex, *names, "rgb")
    if colours is None and (harmonics := named_columns(vertex, ("f_dc_0", "f_dc_1", "f_dc_2"))) is not None:
        colours = (0.5 + _SPLAT_BASE * harmonics).clip(0, 1)
    texture = named_columns(vertex, "st", "uv", ("texture_u", "texture_v"))
    texture = None if texture is None or not face else texture[_faces(path, found)]
    listed = face.get("vertex_indices") or face.get("vertex_index")
    if listed and "texcoord" in face and np.array_equal(face["texcoord"][1], 2 * listed[1]):
        texture = face["texcoord"][0].reshape(-1, 2)[triangulate(path, np.arange(len(listed[0])), listed[1])]
    return Paint(None if colours is None else unit_colours(colours), texture)


def _read_elements(path: Path) -> dict[str, _Columns]:
    if early := _HEADER.match(read_bytes(path, HEADER_BYTES)):
        counts = {element.name: element.count for element in _parse_header(path, early[1].decode(errors="replace"))[1]}
        check_counts(path, counts.get("vertex", 0), counts.get("face", 0))
    content = read_bytes(path)
    header = _HEADER.match(content)
    if header is None:
        raise InputError(f"{path}: is not a PLY mesh: it has no header from 'ply' to 'end_header'.")
    encoding, elements = _parse_header(path, header[1].decode(errors="replace"))
    body = content[header.end() :]
    if encoding == "ascii":
        body = _as_doubles(path, body)
    found: dict[str, _Columns] = {}
    offset = 0
    for element in elements:
        try:
            found[element.name], offset = _read_element(element, body, offset)
        except (ValueError, OverflowError, struct.error) as error:
            raise InputError(
                f"{path}: ends early, inside the {element.count:,} {element.name} rows that its header "
                "promises. Copy or export it again."
            ) from error
    if body[offset:].strip():
        raise InputError(f"{path}: holds more data than its header promises. Correct the header's counts.")
    return found


def _parse_header(path: Path, header: str) -> tuple[str, list[_Element]]:
    encoding = ""
    elements: list[_Element] = []
    for line in header.splitlines():
        try:
            match line.split():
                case ["format", encoding, *_]:
                    pass
                case ["element", name, count]:
                    elements.append(_Element(name, int(count), []))
                case ["property", "list", size, value, name]:
                    listed = _Property(name, _stored_type(value, encoding), _stored_type(size, encoding))
                    elements[-1].properties.append(listed)
                case ["property", value, name]:
                    elements[-1].properties.append(_Property(name, _stored_type(value, encoding), None))
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{path}: the PLY header's line {line!r} is not valid after the format {encoding!r}."
            ) from error
    return encoding, elements


def _stored_type(name: str, encoding: str) -> np.dtype:
    name = _TYPES.get(name, name)
    if name not in (*_TYPES.values(), "int64", "uint64"):
        raise ValueError(name)
    return np.dtype(_BYTE_ORDERS[encoding] + ("d" if encoding == "ascii" else np.dtype(name).char))


def _as_doubles(path: Path, text: bytes) -> bytes:
    """A text body as a binary one in which every number is a double, so that one reader serves both."""
    file = io.BytesIO(text)
    parts = iter(lambda: file.read(_TEXT_AT_ONCE) + file.readline(), b"")
    try:
        return b"".join(_numbers(part).tobytes() for part in parts)
    except ValueError as error:
        raise InputError(f"{path}: holds something other than numbers after its header: {error}.") from error


def _numbers(text: bytes) -> Floats:
    """Faces are most of a file, and integers are read several times as fast."""
    if b"." not in text and (found := Lines.of(text + b"\n").integers()).is_valid.all():
        return found.values.astype(np.float64)
    return np.array(text.split(), dtype=np.float64)


def _read_element(element: _Element, body: bytes, offset: int) -> tuple[_Columns, int]:
    """The element's columns, and the offset after them. A ValueError means that the body is too short."""
    if not element.count or not element.properties:
        return {}, offset
    if not 0 < element.count <= len(body):
        raise ValueError(element.count)
    return _even_rows(element, body, offset) or _uneven_rows(element, body, offset)


def _read_row(element: _Element, body: bytes, offset: int) -> tuple[list[np.ndarray], int]:
    row = []
    for column in element.properties:
        size = 1
        if column.size_type is not None:
            size = int(np.frombuffer(body, column.size_type, 1, offset)[0])
            offset += column.size_type.itemsize
        if size < 0:
            raise ValueError(size)
        row.append(np.frombuffer(body, column.value_type, size, offset))
        offset += row[-1].nbytes
    return row, offset


def _even_rows(element: _Element, body: bytes, offset: int) -> tuple[_Columns, int] | None:
    """Read all rows at once, if their lists are as long as the first row's."""
    first, after_first = _read_row(element, body, offset)
    stride = after_first - offset
    end = offset + stride * element.count
    if end > len(body):
        return None
    columns: _Columns = {}
    for column, values in zip(element.properties, first, strict=True):
        if column.size_type is not None:
            if (np.ndarray(element.count, column.size_type, body, offset, (stride,)) != len(values)).any():
                return None
            offset += column.size_type.itemsize
        table_shape = (element.count, len(values))
        table = np.ndarray(table_shape, column.value_type, body, offset, (stride, values.itemsize))
        columns[column.name] = table.ravel(), np.broadcast_to(len(values), element.count)
        offset += values.nbytes
    return columns, end


def _uneven_rows(element: _Element, body: bytes, offset: int) -> tuple[_Columns, int]:
    """Only the sizes of the lists are read one by one."""
    steps = [
        (None if column.size_type is None else _unpacker(column.size_type), column.value_type.itemsize)
        for column in element.properties
    ]
    starts, counts = array("q"), array("q")
    for _ in range(element.count):
        for reader, width in steps:
            size = int(reader.unpack_from(body, offset)[0]) if reader else 1
            offset += reader.size if reader else 0
            starts.append(offset)
            counts.append(size)
            offset += size * width
    if offset > len(body) or min(counts) < 0:
        raise ValueError(offset)
    columns: _Columns = {}
    for index, column in enumerate(element.properties):
        firsts, sizes = (np.array(own[index :: len(steps)]) for own in (starts, counts))
        width = column.value_type.itemsize
        places = np.repeat(firsts - width * (sizes.cumsum() - sizes), sizes) + width * np.arange(sizes.sum())
        columns[column.name] = np.ndarray(len(body) - width + 1, column.value_type, body, 0, (1,))[places], sizes
    return columns, offset


def _unpacker(kind: np.dtype) -> struct.Struct:
    letter = {"i8": "q", "u8": "Q", "i4": "i", "u4": "I"}.get(kind.str[1:], kind.char)
    return struct.Struct(kind.str[0].replace("|", "=") + letter)


def _single(columns: _Columns) -> dict[str, np.ndarray]:
    """Those that are no lists."""
    return {name: values for name, (values, sizes) in columns.items() if (sizes == 1).all()}


def _faces(path: Path, elements: dict[str, _Columns]) -> Indices:
    columns = elements.get("face", {})
    for name in ("vertex_indices", "vertex_index"):
        if name in columns:
            return triangulate(path, *columns[name])
    if columns or elements.get("tristrips"):
        raise InputError(f"{path}: its faces are not lists named vertex_indices. Export it as triangles.")
    return np.empty((0, 3), dtype=np.int64)
