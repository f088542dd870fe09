"""VTK's legacy format and its XML one for surfaces, through VTK itself: other readers take no POLYDATA."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.io.limits import HEADER_BYTES, check_counts
from echomatch_core.io.records import Geometry, Paint, triangulate, unit_colours
from echomatch_core.nesting import check_depth
from echomatch_core.storage import read_bytes

_POINTS = re.compile(rb'(?:^POINTS\s+|NumberOfPoints=")(\d{1,18})', re.MULTILINE)
_CELLS = re.compile(rb'(?:^(?:POLYGONS|CELLS|TRIANGLE_STRIPS)\s+|NumberOfPolys=")(\d{1,18})', re.MULTILINE)
_COLOURS = ("rgb", "rgba", "colors", "colours", "color")


def read_vtk(path: Path) -> Geometry:
    data = _data(path)
    normals = data.GetPointData().GetNormals()
    return Geometry(
        _array(data.GetPoints().GetData()), _faces(path, data), None if normals is None else _array(normals)
    )


def vtk_paint(path: Path) -> Paint:
    data = _data(path)
    on_points = data.GetPointData()
    arrays = [on_points.GetArray(index) for index in range(on_points.GetNumberOfArrays())]
    colours = [
        unit_colours(values[:, :3])
        for array in arrays
        if array is not None
        and (values := _array(array)).shape[1:] in ((3,), (4,))
        and (values.dtype == np.uint8 or (array.GetName() or "").lower() in _COLOURS)
    ]
    places = on_points.GetTCoords()
    return Paint(next(iter(colours), None), None if places is None else _array(places)[:, :2][_faces(path, data)])


def vtk_space(path: Path) -> str:
    """What 3D Slicer notes in a field of the XML format."""
    field = _data(path).GetFieldData().GetAbstractArray("SPACE")
    return str(field.GetValue(0)) if field is not None and field.GetNumberOfValues() else ""


def _array(array: Any) -> np.ndarray:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    return np.array(vtk_to_numpy(array))


def _data(path: Path) -> Any:
    """VTK raises nothing: it tells its faults to a window, and returns what it has read so far."""
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
    from vtkmodules.vtkIOLegacy import vtkDataSetReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    if not (stated := _POINTS.search(read_bytes(path, HEADER_BYTES))):
        raise InputError(f"{path}: is not a VTK file of points or a surface. Export a volume's surface as a model.")
    check_counts(path, int(stated[1]), 0)
    _check_content(path)
    reader = vtkXMLPolyDataReader() if path.suffix.lower() == ".vtp" else vtkDataSetReader()
    reader.SetFileName(str(path))
    usual, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    vtkOutputWindow.SetInstance(window)
    try:
        reader.Update()
    finally:
        vtkOutputWindow.SetInstance(usual)
    data, said = reader.GetOutput(), window.GetOutput()
    if re.search("error", said, re.IGNORECASE) or data is None or not data.GetNumberOfPoints():
        cause = "".join(said.strip().splitlines()[1:2]).split("): ")[-1] or "it has no points"
        raise InputError(f"{path}: is a damaged VTK file, or is cut off ({cause[:120]}). Copy or export it again.")
    return data


def _check_content(path: Path) -> None:
    content, depth = read_bytes(path), 0
    check_counts(path, 0, max(map(int, _CELLS.findall(content)), default=0) - 1)

    def step(levels: int) -> None:
        nonlocal depth
        check_depth(depth := depth + levels, path)

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = lambda *_: step(1), lambda _: step(-1)
    with suppress(expat.ExpatError, LookupError):  # at once in the legacy format, and in XML where raw data follows it
        parser.Parse(content)


def _faces(path: Path, data: Any) -> Indices:
    """Of a grid of cells, its outer faces."""
    if data.IsA("vtkPolyData"):
        corners, sizes = _cells(path, data.GetPolys(), data)
        return np.concatenate([triangulate(path, corners, sizes), _of_strips(*_cells(path, data.GetStrips(), data))])
    from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

    if data.IsA("vtkUnstructuredGrid") and data.GetNumberOfCells():
        _cells(path, data.GetCells(), data)
    outer = vtkDataSetSurfaceFilter()
    outer.SetInputData(data)
    outer.PassThroughPointIdsOn()
    outer.Update()
    if not len(faces := _faces(path, surface := outer.GetOutput())):
        return faces
    return _array(surface.GetPointData().GetArray(outer.GetOriginalPointIdsName()))[faces]


def _cells(path: Path, cells: Any, data: Any) -> tuple[Indices, Indices]:
    """Their corners end to end, and how many each has."""
    corners, sizes = _array(cells.GetConnectivityArray()), np.diff(_array(cells.GetOffsetsArray()))
    if (
        sizes.sum() != len(corners)
        or (sizes < 0).any()
        or ((corners < 0) | (corners >= data.GetNumberOfPoints())).any()
    ):
        raise InputError(f"{path}: a cell names a point that is out of range. Export it again.")
    return corners.astype(np.int64), sizes.astype(np.int64)


def _of_strips(corners: Indices, sizes: Indices) -> Indices:
    rank = np.arange(len(corners)) - np.repeat(sizes.cumsum() - sizes, sizes)
    last = np.flatnonzero(rank >= 2)
    odd = rank[last] % 2
    return corners[np.stack([last - 2 + odd, last - 1 - odd, last], axis=1)]
