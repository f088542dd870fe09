"""The formats of scanners, photogrammetry and CT. Each is written by its own library, or by its specification."""

import base64
import json

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pypcd4 import Encoding, PointCloud

from echomatch_core import InputError, Shape, load_shape
from echomatch_core.geometry.mesh import area_vectors
from echomatch_core.shapes.files import load_paint, mesh_files, save_off, shape_files, stated_space

from builders import sphere

BALL = sphere(1)
POINTS, NORMALS = np.round(BALL.vertices * 640) / 64 + (3, 0, -7), BALL.vertices
COLOURS = np.random.default_rng(0).integers(0, 256, (len(BALL), 3))
TABLE = np.hstack([POINTS, COLOURS, NORMALS])


def rows(table, mark=" "):
    return "".join(mark.join(map(repr, row)) + "\n" for row in table.tolist())


def write_pcd(path, encoding=Encoding.BINARY_COMPRESSED):
    fields = ("x", "y", "z", "normal_x", "normal_y", "normal_z", "rgb")
    packed = (COLOURS @ (1 << 16, 1 << 8, 1)).astype(np.uint32)
    columns = [*POINTS.T, *NORMALS.T, packed]
    PointCloud.from_points(columns, fields, [np.float32] * 6 + [np.uint32]).save(path, encoding)


def write_las(path, offset=0.0):
    scan = laspy.create(point_format=2)
    scan.header.scales, scan.header.offsets = np.full(3, 1 / 64), np.full(3, offset)
    scan.add_extra_dims([laspy.ExtraBytesParams(f"Normal{axis}", "f4") for axis in "XYZ"])
    scan.x, scan.y, scan.z = POINTS.T + offset
    scan.red, scan.green, scan.blue = 257 * COLOURS.T
    scan.NormalX, scan.NormalY, scan.NormalZ = NORMALS.T
    scan.write(path)


def write_ply(path, kind="ushort", names=("red", "green", "blue"), colours=257 * COLOURS):
    properties = [f"double {name}" for name in ("x", "y", "z", "nx", "ny", "nz")] + [f"{kind} {name}" for name in names]
    header = "".join(f"property {line}\n" for line in properties)
    body = np.rec.fromarrays([*POINTS.T, *NORMALS.T, *colours.T.astype({"ushort": "<u2", "float": "<f4"}[kind])])
    start = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(BALL)}\n{header}end_header\n"
    path.write_bytes(start.encode() + body.tobytes())


def write_vtk(path, binary=True, version=51, cells="Polys", space=None):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData, vtkUnstructuredGrid
    from vtkmodules.vtkFiltersCore import vtkStripper
    from vtkmodules.vtkIOLegacy import vtkDataSetWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    data, points, faces = vtkUnstructuredGrid() if cells == "Grid" else vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(POINTS, deep=True))
    data.SetPoints(points)
    for face in BALL.faces.tolist() if cells else ():
        faces.InsertNextCell(3, face)
    data.SetCells(5, faces) if cells == "Grid" else data.SetPolys(faces)
    data.GetPointData().SetNormals(numpy_to_vtk(NORMALS, deep=True))
    data.GetPointData().SetScalars(numpy_to_vtk(COLOURS.astype(np.uint8), deep=True))
    if cells == "Strips":
        (stripper := vtkStripper()).SetInputData(data)
        stripper.Update()
        data = stripper.GetOutput()
    if path.suffix == ".vtp":
        (writer := vtkXMLPolyDataWriter()).SetDataMode(2 * binary)
        if space:
            (field := vtkStringArray()).SetName("SPACE")
            field.InsertNextValue(space)
            data.GetFieldData().AddArray(field)
    else:
        (writer := vtkDataSetWriter()).SetFileType(1 + binary)
        writer.SetFileVersion(version)
        writer.SetHeader(f"3D Slicer output. SPACE={space}")
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()


CLOUDS = {
    "a.xyz": lambda path: path.write_text(rows(TABLE)),
    "b.xyz": lambda path: path.write_text(rows(np.hstack([POINTS, NORMALS, COLOURS]), ",")),
    "a.npy": lambda path: np.save(path, TABLE),
    "b.npy": lambda path: np.save(path, TABLE.reshape(6, 7, 9).astype(np.float32)),
    "a.pcd": write_pcd,
    "b.pcd": lambda path: write_pcd(path, Encoding.BINARY),
    "c.pcd": lambda path: write_pcd(path, Encoding.ASCII),
    "a.las": write_las,
    "a.laz": write_las,
    "ushort.ply": write_ply,
    "splat.ply": lambda path: write_ply(path, "float", ("f_dc_0", "f_dc_1", "f_dc_2"), (COLOURS / 255 - 0.5) / 0.2821),
    "a.vtk": lambda path: write_vtk(path, cells=""),
    "a.vtp": lambda path: write_vtk(path, cells=""),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_comes_with_its_normals_and_colours_and_is_refused_if_cut(name, tmp_path, capfd):
    CLOUDS[name](path := tmp_path / name)
    shape = load_shape(path)
    assert_array_equal(shape.vertices, POINTS)
    assert_allclose(shape.normals, NORMALS, atol=1e-6)
    assert_allclose(load_paint(path).colours, COLOURS / 255, atol=1e-4)
    content = path.read_bytes()
    for length in (10, content.index(b"\n", len(content) // 2) + 4 if name.endswith("xyz") else 7 * len(content) // 10):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            load_shape(path)
    assert not capfd.readouterr().err


def test_a_survey_far_from_the_origin_keeps_its_precision(tmp_path):
    write_las(tmp_path / "utm.laz", 5.4e6)
    assert_array_equal(load_shape(tmp_path / "utm.laz").vertices, POINTS + 5.4e6)


XYZ = {
    "count": f"{len(POINTS)}\n" + rows(POINTS),
    "CloudCompare": "//X,Y,Z\n" + rows(POINTS, ", "),
    "windows": "\ufeff# scan\r\n\r\n" + rows(POINTS, "\t").replace("\n", "\r\n"),
    "decimal commas": "sep=;\nx;y;z\n" + rows(POINTS, ";").replace(".", ","),
    "decimal commas and blanks": rows(POINTS).replace(".", ","),
    "headed": "Scan one\nid Z Y X\n" + rows(np.c_[np.arange(len(POINTS)), POINTS[:, ::-1]]).replace("-", "\u2212"),
}


@pytest.mark.parametrize("spelling", XYZ)
def test_xyz_reads_the_same_however_it_was_saved(spelling, tmp_path):
    (tmp_path / "a.xyz").write_bytes(XYZ[spelling].encode())
    assert_array_equal(load_shape(tmp_path / "a.xyz").vertices, POINTS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", b"x y z\n1 2 3\n4 five 6\n", "line 3 reads"),
        ("a.obj", "v 0 0 0\n".encode("utf-16"), "UTF-16"),
        ("a.pcd", b"VERSION .7\nPOINTS 6000000\n", "past the limit"),
        ("a.vtk", b"# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nPOINTS 6000000 float\n", "past the limit"),
        ("a.vtk", b"# vtk DataFile Version 3.0\n\nASCII\nDATASET STRUCTURED_POINTS\n", "volume"),
        ("a.gltf", b'{"buffers": [{"uri": "gone.bin", "byteLength": 4}]}', "gone.bin, which is not beside it"),
        ("a.png", b"<html>", "damaged PNG"),
    ],
)
def test_a_fault_is_named(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load_shape(tmp_path / name)


def test_rows_of_nan_keep_their_numbers_through_a_saved_file(tmp_path):
    points = np.where(np.arange(len(POINTS))[:, None] % 5, POINTS, np.nan)
    (tmp_path / "a.xyz").write_text(rows(points))
    save_off(load_shape(tmp_path / "a.xyz"), tmp_path / "a.off")
    assert_array_equal(load_shape(tmp_path / "a.off").rows, points)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.vtk", {"binary": False, "version": 42}),
        ("a.vtk", {"cells": "Strips"}),
        ("a.vtk", {"cells": "Grid"}),
        ("a.vtp", {"binary": False}),
        ("a.vtp", {}),
    ],
)
def test_a_vtk_surface_keeps_its_points_its_winding_and_its_space(name, how, tmp_path):
    write_vtk(tmp_path / name, space="RAS", **how)
    shape = load_shape(tmp_path / name)
    assert_array_equal(shape.vertices, POINTS)
    assert_array_equal(*(np.unique(np.sort(own.faces), axis=0) for own in (shape, BALL)))
    assert ((area_vectors(shape) * NORMALS[shape.faces[:, 0]]).sum(axis=1) > 0).all()
    assert stated_space(tmp_path / name) == "RAS"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.json", '{"fx": 50, "fy": 40, "cx": 3.5, "cy": 2}'),
        ("intrinsics.json", '{"width": 8, "height": 5, "intrinsic_matrix": [50, 0, 0, 0, 40, 0, 3.5, 2, 1]}'),
        ("intrinsics.json", '{"fx": 50, "fy": 40, "ppx": 3.5, "ppy": 2, "depth_scale": 0.001}'),
        ("camera-intrinsics.txt", "50 0 3.5\n0 40 2\n0 0 1\n"),
    ],
)
def test_a_depth_image_has_a_point_for_each_pixel(name, text, tmp_path):
    depths = np.arange(40, dtype=np.uint16).reshape(5, 8) * 1000
    Image.fromarray(depths).save(tmp_path / "d.png")
    with pytest.raises(InputError, match="needs its camera's intrinsics"):
        load_shape(tmp_path / "d.png")
    (tmp_path / name).write_text(text)
    shape = load_shape(tmp_path / "d.png")
    assert_allclose(shape.vertices[3 * 8 + 6], [30 * 2.5 / 50, 30 / 40, 30])
    assert np.flatnonzero(~shape.used).tolist() == [0] and shape_files(tmp_path / "d.png")[1].name == name
    Image.fromarray(depths[:, :2]).save(tmp_path / "d.png")
    with pytest.raises(InputError, match="another size"):
        load_shape(tmp_path / "d.png")


def test_a_folders_textures_maps_and_features_are_no_shapes(tmp_path):
    save_off(BALL, tmp_path / "a.off")
    Image.new("RGB", (4, 4)).save(tmp_path / "skin.png")
    for name, array in (("a", POINTS), ("b", POINTS), ("map", np.arange(42)), ("faces", BALL.faces)):
        np.save(tmp_path / name, array)
    assert [path.name for path in mesh_files(tmp_path)] == ["a.off", "b.npy"]


def write_gltf(path, arrays, description, embedded=False):
    """Each of `arrays` is an accessor, and whether that is normalized."""
    codes = {"int16": 5122, "uint8": 5121, "uint16": 5123, "uint32": 5125, "float32": 5126}
    blob, views, accessors = b"", [], []
    for array, normalized in arrays:
        kind = {1: "SCALAR", 16: "MAT4"}.get(array.shape[1], f"VEC{array.shape[1]}")
        accessor = {"bufferView": len(views), "componentType": codes[array.dtype.name], "count": len(array)}
        accessors.append(accessor | {"type": kind, "normalized": normalized})
        views.append({"buffer": 0, "byteOffset": len(blob), "byteLength": array.nbytes})
        blob += array.tobytes() + bytes(-array.nbytes % 4)
    (path.parent / "my scan.bin").write_bytes(blob)
    uri = "data:application/octet-stream;base64," + base64.b64encode(blob).decode() if embedded else "my%20scan.bin"
    parts = {"buffers": [{"uri": uri, "byteLength": len(blob)}], "bufferViews": views}
    parts["accessors"] = accessors + description.pop("accessors", [])
    path.write_text(json.dumps({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]} | parts | description))
    return load_shape(path)


CORNERS, PLAIN = (BALL.faces.reshape(-1, 1).astype(np.uint32), False), (POINTS.astype(np.float32), False)


@pytest.mark.parametrize("embedded", [False, True])
def test_normalized_positions_and_colours_run_up_to_one(embedded, tmp_path):
    linear = np.c_[(COLOURS / 255) ** 2.2, np.ones(len(BALL))]
    arrays = [
        CORNERS,
        (np.round(32767 * NORMALS).astype(np.int16), True),
        (np.round(65535 * linear).astype("u2"), True),
    ]
    mesh = {"primitives": [{"indices": 0, "attributes": {"POSITION": 1, "COLOR_0": 2}}]}
    shape = write_gltf(
        tmp_path / "a.gltf", arrays, {"meshes": [mesh], "nodes": [{"mesh": 0, "scale": [2] * 3}]}, embedded
    )
    assert_allclose(shape.vertices, 2 * NORMALS, atol=1e-4)
    assert_array_equal(shape.faces, BALL.faces)
    assert_allclose(load_paint(tmp_path / "a.gltf").colours, COLOURS / 255, atol=0.005)


def test_default_morph_weights_apply_and_a_nodes_own_go_first(tmp_path):
    arrays = [
        CORNERS,
        PLAIN,
        (NORMALS.astype("f4"), False),
        (np.array([[5]], "u2"), False),
        (np.ones((1, 3), "f4"), False),
    ]
    sparse = {"count": 1, "indices": {"bufferView": 3, "componentType": 5123}, "values": {"bufferView": 4}}
    primitive = {"indices": 0, "attributes": {"POSITION": 1}, "targets": [{"POSITION": 2}, {"POSITION": 5}]}
    description = {
        "accessors": [{"componentType": 5126, "count": len(BALL), "type": "VEC3", "sparse": sparse}],
        "meshes": [{"primitives": [primitive], "weights": [0.5, 0]}],
        "nodes": [{"mesh": 0, "children": [1]}, {"mesh": 0, "weights": [0, 2]}],
    }
    expected = np.vstack([POINTS + NORMALS / 2, POINTS + 2 * (np.arange(len(BALL)) == 5)[:, None]])
    assert_allclose(write_gltf(tmp_path / "a.gltf", arrays, description).vertices, expected, atol=1e-5)


def test_a_skin_follows_its_joints_and_not_its_node(tmp_path):
    share = np.linspace(0, 255, len(BALL)).round()
    joints, weights = np.zeros((2, len(BALL), 4), "u1"), np.zeros((2, len(BALL), 4), "u1")
    joints[1], weights[0, :, 0], weights[1, :, 3] = 1, 255 - share, share
    binds = np.array([np.eye(4), np.eye(4)], "f4")
    binds[1, 3, :3] = (0, -1, 0)
    arrays = [
        CORNERS,
        PLAIN,
        (binds.reshape(2, 16), False),
        *((own, False) for own in joints),
        *((own, True) for own in weights),
    ]
    named = {"POSITION": 1, "JOINTS_0": 3, "JOINTS_1": 4, "WEIGHTS_0": 5, "WEIGHTS_1": 6}
    description = {
        "meshes": [{"primitives": [{"indices": 0, "attributes": named}]}],
        "skins": [{"joints": [2, 3], "inverseBindMatrices": 2}],
        "nodes": [
            {"children": [1, 2], "scale": [2, 2, 2]},
            {"mesh": 0, "skin": 0, "translation": [90, 0, 0]},
            {"children": [3]},
            {"translation": [0, 1, 0], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]},
        ],
    }
    x, y, z = POINTS.T
    expected = 2 * (POINTS + share[:, None] / 255 * (np.c_[1 - y, x + 1, z] - POINTS))
    assert_allclose(write_gltf(tmp_path / "a.gltf", arrays, description).vertices, expected, atol=1e-4)


def test_a_mesh_has_no_use_for_normals_and_wrong_ones_are_refused(tmp_path):
    write_vtk(tmp_path / "a.vtp")
    assert load_shape(tmp_path / "a.vtp").normals is None
    with pytest.raises(InputError, match="normals must be"):
        Shape(POINTS, [], normals=NORMALS[1:])
