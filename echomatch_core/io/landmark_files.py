"""Each format of landmarks, read and written. Positions are as the file has them, in its own space."""

import csv
import io
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from echomatch_core.arrays import Floats
from echomatch_core.errors import InputError
from echomatch_core.io.landmark_tables import FCSV_COLUMNS, PTS_UNPLACED, LandmarkFile, read_landmark_table, space_named
from echomatch_core.io.records import decoding
from echomatch_core.io.tables import csv_text
from echomatch_core.io.vectors import TEXT_SUFFIXES, VECTOR_SUFFIXES, read_numpy, read_vector
from echomatch_core.nesting import parse_json
from echomatch_core.storage import read_bytes

LANDMARK_SUFFIXES = (".json", ".fcsv", ".pp", ".pts", *VECTOR_SUFFIXES)
OTHER_SPACE = np.array([-1, -1, 1])  # from LPS to RAS, and back
_SCHEMA = (  # which 3D Slicer knows the format by
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_UNPLACED = [np.nan] * 3
_Point = tuple[str, list[float] | None, str]  # a name, a position if it is placed, and a confidence


def read_landmark_file(path: Path) -> LandmarkFile:
    suffix = path.suffix.lower()
    if suffix not in LANDMARK_SUFFIXES:
        raise InputError(f"{path}: is not a kind of landmark file that is read: use {', '.join(LANDMARK_SUFFIXES)}.")
    if suffix in (".json", ".pp"):
        return _read_markups(path) if suffix == ".json" else _read_picked(path)
    if suffix in (".fcsv", ".pts", *TEXT_SUFFIXES):
        return read_landmark_table(path)
    array = read_numpy(path)[path.stem] if suffix == ".npy" else np.empty(0)
    numbers = array if array.shape[1:] == (3,) and array.dtype.kind == "f" else read_vector(path)[:, None]
    return LandmarkFile("table", ("",) * len(numbers), numbers)


def _read_markups(path: Path) -> LandmarkFile:
    names, positions, content = [], [], read_bytes(path)
    with decoding(path, "3D Slicer markups"):
        markups = parse_json(content, path)["markups"]
        spaces = [space_named(path, markup.get("coordinateSystem", "LPS")) for markup in markups]
        for markup, space in zip(markups, spaces, strict=True):
            for point in markup.get("controlPoints", ()):
                position = _position(path, point)
                names.append(str(point.get("label", "")))
                positions.append(position if space == spaces[0] else position * OTHER_SPACE)
        units = markups[0].get("coordinateUnits", "mm")
    return LandmarkFile("mrk.json", tuple(names), np.reshape(positions, (-1, 3)), spaces[0], units=units)


def _position(path: Path, point: dict[str, Any]) -> Floats:
    status = point.get("positionStatus", "defined").strip().lower()
    if status in ("undefined", "preview", "missing"):
        return np.array(_UNPLACED)
    position = np.array([float(value) for value in point["position"]]).reshape(3)
    if status != "defined" or not np.isfinite(position).all():
        raise InputError(f"{path}: {point.get('label')!r} has the status {status!r} and the position {position}.")
    return position


def _read_picked(path: Path) -> LandmarkFile:
    content = read_bytes(path)
    with decoding(path, "MeshLab picked points"):
        points = [point.attrib for point in ElementTree.fromstring(content.lstrip()).iter("point")]
        positions = [
            [float(point[axis]) for axis in "xyz"] if point.get("active") != "0" else _UNPLACED for point in points
        ]
    return LandmarkFile("pp", tuple(point.get("name", "") for point in points), np.reshape(positions, (-1, 3)))


def landmark_file_like(source: LandmarkFile, positions: Floats, confidences: Floats) -> dict[str, bytes]:
    """By name, the source with other (k, 3) positions, NaN where there is none. A plain table gives nothing."""
    if source.kind == "table":
        return {}
    points = [
        (name, None if np.isnan(position).any() else position.tolist(), f"{confidence:.2f}")
        for name, position, confidence in zip(source.names, positions, confidences, strict=True)
    ]
    name, write = {
        "mrk.json": ("landmarks.mrk.json", _markups),
        "fcsv": ("landmarks.fcsv", _fcsv),
        "slicer table": ("landmarks_table.csv", _slicer_table),
        "pp": ("landmarks.pp", _picked),
        "pts": ("landmarks.pts", _pts),
    }[source.kind]
    return {name: write(source, points).encode()}


def _markups(source: LandmarkFile, points: list[_Point]) -> str:
    controls = [
        {"id": str(number), "label": name, "description": f"confidence {confidence}"}
        | ({"position": position, "positionStatus": "defined"} if position else {"positionStatus": "undefined"})
        for number, (name, position, confidence) in enumerate(points, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": source.space, "coordinateUnits": source.units}
    return json.dumps({"@schema": _SCHEMA, "markups": [markup | {"controlPoints": controls}]}, indent=2) + "\n"


def _fcsv(source: LandmarkFile, points: list[_Point]) -> str:
    text = io.StringIO()
    text.write(f"# Markups fiducial file version = 5.0\n# CoordinateSystem = {source.space}\n")
    text.write(f"# columns = {','.join(FCSV_COLUMNS)}\n")
    writer, unturned_and_shown = csv.writer(text, lineterminator="\n"), (0, 0, 0, 1, 1, 1, 0)
    for number, (name, position, confidence) in enumerate(points, 1):
        place, status = position or ("", "", ""), 2 if position else 0
        writer.writerow([number, *place, *unturned_and_shown, name, f"confidence {confidence}", "", status, 0])
    return text.getvalue()


def _slicer_table(source: LandmarkFile, points: list[_Point]) -> str:
    rows = [
        {"label": name, **dict(zip(source.space.lower(), position or _UNPLACED, strict=True))}
        | {"defined": int(bool(position)), "selected": 1, "visible": 1, "locked": 0}
        | {"description": f"confidence {confidence}"}
        for name, position, confidence in points
    ]
    return csv_text(rows, digits=17)


def _picked(_: LandmarkFile, points: list[_Point]) -> str:
    root = ElementTree.Element("PickedPoints")
    for name, position, confidence in points:
        place = dict(zip("xyz", map(repr, position or [0.0] * 3), strict=True))
        ElementTree.SubElement(root, "point", place, active=str(int(bool(position))), name=name, confidence=confidence)
    ElementTree.indent(root, " ")
    return f"<!DOCTYPE PickedPoints>\n{ElementTree.tostring(root, encoding='unicode')}\n"


def _pts(_: LandmarkFile, points: list[_Point]) -> str:
    """It has no room for a confidence."""
    rows = [" ".join([name, *map(repr, position or [PTS_UNPLACED] * 3)]).strip() for name, position, _ in points]
    return "\n".join(["Version 1.0", str(len(rows)), *rows, ""])
