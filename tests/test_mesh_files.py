import json
import re
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import area_vectors, surface_area
from echomatch_core.shapes.files import load_shape, save_off
from echomatch_core.shapes.shape import Shape

# A pyramid on a square. Vertex 5 is unused and vertex 6 coincides with vertex 0: both must stay.
POINTS = [[0, 0, 0], [1.5, 0, 0], [1.5, 1, 0], [0, 1, 0], [0.5, 0.5, -2.25], [9, 9, 9], [0, 0, 0]]
POLYGONS = [[0, 1, 4], [3, 2, 1, 0], [1, 2, 4], [2, 3, 4], [3, 6, 4]]


def fans(polygons):
    return [[polygon[0], *polygon[i : i + 2]] for polygon in polygons for i in range(1, len(polygon) - 1)]


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def off(points, polygons):
    return lines([["OFF"], [len(points), len(polygons), 0], *points, *([len(p), *p] for p in polygons)])


def obj(points, polygons):
    return lines([*(["v", *point] for point in points), *(["f", *(i + 1 for i in p)] for p in polygons)])


def ply_header(encoding, points, polygons):
    return lines(
        [
            ["ply"],
            ["format", encoding, "1.0"],
            ["element vertex", len(points)],
            *(["property double", axis] for axis in "xyz"),
            ["element face", len(polygons)],
            ["property list uchar int vertex_indices"],
            ["end_header"],
        ]
    )


def ply_text(points, polygons):
    return ply_header("ascii", points, polygons) + lines([*points, *([len(p), *p] for p in polygons)])


def ply_binary(points, polygons, order="<"):
    header = ply_header("binary_little_endian" if order == "<" else "binary_big_endian", points, polygons)
    faces = b"".join(struct.pack(f"{order}B{len(p)}i", len(p), *p) for p in polygons)
    return header + np.array(points, f"{order}f8").tobytes() + faces


def ply_big_endian(points, polygons):
    return ply_binary(points, polygons, ">")


def stl_text(points, polygons):
    facets = (
        b"facet normal 0 0 0\nouter loop\n" + lines(["vertex", *points[i]] for i in t) + b"endloop\nendfacet\n"
        for t in fans(polygons)
    )
    return b"solid pyramid\n" + b"".join(facets) + b"endsolid pyramid\n"


def stl_binary(points, polygons):
    facets = [struct.pack("<12fH", 0, 0, 0, *np.array(points)[t].ravel(), 0) for t in fans(polygons)]
    return b"solid pyramid".ljust(80) + struct.pack("<I", len(facets)) + b"".join(facets)


def glb(points, polygons, placements=None):
    scene = trimesh.Scene()
    for placement in placements or [np.eye(4)]:
        scene.add_geometry(trimesh.Trimesh(points, fans(polygons), process=False), transform=placement)
    return scene.export(file_type="glb")


def edited_glb(**entries):
    """The pyramid's GLB file with these entries in its description."""
    content = glb(POINTS, POLYGONS)
    end = 20 + int.from_bytes(content[12:16], "little")
    text = json.dumps(json.loads(content[20:end]) | entries).encode().ljust(4096)
    rest = struct.pack("<I", len(text)) + b"JSON" + text + content[end:]
    return content[:8] + struct.pack("<I", 12 + len(rest)) + rest


SURFACE = {"indices": 0, "attributes": {"POSITION": 1}}
WRITERS = [off, obj, ply_text, ply_binary, ply_big_endian, stl_text, stl_binary, glb]
OFF, OBJ, PLY = off(POINTS, POLYGONS), obj(POINTS, POLYGONS), ply_text(POINTS, POLYGONS)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")

    def from_bytes(suffix, content):
        path = folder / f"mesh.{suffix}"
        path.write_bytes(content)
        return load_shape(path)

    return from_bytes


def suffix_of(write):
    return write.__name__[:3]


def assert_holds(shape, suffix, points, polygons):
    points, faces = np.array(points), np.array(fans(polygons))
    if suffix == "stl":
        points, faces = points[faces.ravel()], np.arange(faces.size).reshape(-1, 3)
    np.testing.assert_array_equal(shape.vertices, points)
    np.testing.assert_array_equal(shape.faces, faces)


def public_cases(shared, loads):
    folder = shared / "mesh-cases"
    cases = json.loads((folder / "expected.json").read_text())
    return {folder / name: case for name, case in cases.items() if case["loads"] == loads}


def test_every_good_public_case_keeps_its_vertices_and_faces(shared):
    cases = public_cases(shared, loads=True)
    assert cases
    for path, case in cases.items():
        shape = load_shape(path)
        probed = shape.vertices[list(map(int, case["probe"]))]
        tolerance = 1e-5 * np.linalg.norm(np.ptp(shape.vertices, axis=0))

        assert (len(shape), len(shape.faces)) == (case["vertices"], case["triangles"]), path
        assert np.abs(probed - list(case["probe"].values())).max() <= tolerance, path
        assert surface_area(shape) == pytest.approx(case["area"], rel=1e-4, abs=0), path


def test_every_bad_public_case_is_refused_with_its_name_and_cause(shared):
    causes = {
        "cut": "ends early|cut off",
        "absurd": "header promises",
        "index": "out of range",
        "empty": "is empty",
        "web": "not an OBJ",
        "nan": "NaN",
    }
    cases = public_cases(shared, loads=False)
    assert cases
    for path in cases:
        with pytest.raises(InputError, match=f"{re.escape(path.name)}: .*({causes[path.stem.split('_')[1]]})"):
            load_shape(path)


@st.composite
def meshes(draw):
    """Coordinates are multiples of 1/64, which every format stores exactly."""
    coordinate = st.integers(-(10**6), 10**6).map(lambda n: n / 64)
    points = draw(st.lists(st.tuples(coordinate, coordinate, coordinate), min_size=3, max_size=12))
    polygon = st.lists(st.integers(0, len(points) - 1), min_size=3, max_size=6)
    return points, draw(st.lists(polygon, min_size=1, max_size=8))


@pytest.mark.parametrize("write", WRITERS)
@given(mesh=meshes())
def test_any_mesh_loads_in_the_order_it_was_written(load, write, mesh):
    assert_holds(load(suffix_of(write), write(*mesh)), suffix_of(write), *mesh)


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=3, max_size=6))
def test_a_saved_shape_loads_bit_for_bit(tmp_path_factory, points):
    shape, path = Shape(points, [[2, 0, 1]]), tmp_path_factory.getbasetemp() / "saved.off"
    save_off(shape, path)

    assert load_shape(path).digest == shape.digest


RESAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "no final newline": bytes.rstrip,
    "blank lines": lambda text: text.replace(b"\n", b"\n \n"),
    "tabs": lambda text: text.replace(b" ", b"\t"),
    "padding": lambda text: text.replace(b"\n", b"  \n  "),
    "exponents": lambda text: text.replace(b"1.5", b"+15E-01"),
}


@pytest.mark.parametrize("write", [off, obj, ply_text, stl_text])
@pytest.mark.parametrize("change", RESAVED)
def test_text_reads_the_same_however_it_was_saved(load, write, change):
    shape = load(suffix_of(write).upper(), RESAVED[change](write(POINTS, POLYGONS)))

    assert_holds(shape, suffix_of(write), POINTS, POLYGONS)


DIALECTS = {
    "glued header": ("off", OFF.replace(b"OFF\n", b"OFF")),
    "no keyword": ("off", OFF.removeprefix(b"OFF\n")),
    "latin-1 comments": ("off", b"# caf\xe9\n" + OFF.replace(b"\n", b" # caf\xe9\n")),
    "vertex colours": ("off", b"C" + off([[*point, 255, 0, 0, 255] for point in POINTS], POLYGONS)),
    "face colours": ("off", OFF.replace(b" 4\n", b" 4 0.5 0.5 0.5\n")),
    "negative indices": ("obj", obj(POINTS, [[i - 8 for i in p] for p in POLYGONS]) + b"l 1 2\n"),
    "textures and normals": ("obj", b"vt 0 0\nvn 0 0 1\n" + OBJ.replace(b" 5\n", b" 5/1/1\nusemtl red\n")),
    "continued lines": ("obj", OBJ.replace(b" 5\n", b" \\\n 5\n")),
    "singular list name": ("ply", PLY.replace(b"vertex_indices", b"vertex_index")),
    "header comment": ("ply", PLY.replace(b"element vertex", b"comment caf\xe9\nelement vertex")),
    "capitals": ("stl", stl_text(POINTS, POLYGONS).upper()),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_read_like_the_plain_format(load, dialect):
    suffix, content = DIALECTS[dialect]

    assert_holds(load(suffix, content), suffix, POINTS, POLYGONS)


@pytest.mark.parametrize("write", [off, obj, ply_text, ply_binary])
def test_a_file_without_faces_is_a_point_cloud(load, write):
    shape = load(suffix_of(write), write(POINTS, []))

    np.testing.assert_array_equal(shape.vertices, POINTS)
    assert shape.faces.shape == (0, 3)


def test_glb_nodes_are_placed_in_order_and_a_mirrored_one_still_faces_outward(load):
    moved, mirrored = trimesh.transformations.translation_matrix([4, 0, 0]), np.diag([-1.0, 1, 1, 1])
    shape = load("glb", glb(POINTS, POLYGONS, [moved, mirrored]))
    first, second = np.split(area_vectors(shape), 2)

    np.testing.assert_allclose(shape.vertices, [*np.add(POINTS, [4, 0, 0]), *np.multiply(POINTS, [-1, 1, 1])])
    np.testing.assert_allclose(second, first * [-1, 1, 1])


def test_glb_goes_depth_first_through_nodes_and_then_primitives(load):
    content = edited_glb(
        meshes=[{"primitives": [SURFACE]}, {"primitives": [{**SURFACE, "mode": 0}, SURFACE]}],
        scenes=[{"nodes": [2, 0]}],
        nodes=[
            {"mesh": 0, "name": "twin", "translation": [4, 0, 0]},
            {"mesh": 0, "name": "twin", "translation": [2, 0, 0]},
            {"mesh": 1, "children": [3, 4]},
            {"mesh": 0, "translation": [1, 0, 0]},
            {"camera": 0, "children": [1], "translation": [1, 0, 0]},
        ],
        cameras=[{"type": "perspective", "perspective": {"yfov": 1, "aspectRatio": 1, "znear": 1}}],
    )
    shape = load("glb", content)

    assert shape.vertices[:: len(POINTS), 0].tolist() == [0, 0, 1, 3, 4]
    assert shape.faces.min() == len(POINTS)  # the first primitive is points


FAULTS = [
    ("off", b"", "is empty"),
    ("off", b"<html>Not found</html>", "not a text OFF"),
    ("off", OFF.replace(b"7 5 0", b"7000000000000 5 0"), "header promises 7,000,000,000,000"),
    ("off", OFF.replace(b"7 5 0", b"7 4 0"), "more lines follow"),
    ("off", OFF.replace(b"1.5", b"1,5"), "vertex 1 .* decimal commas"),
    ("off", OFF.replace(b"-2.25", b"nan"), "vertex 4 .* NaN"),
    ("off", OFF.replace(b"3 6 4", b"3 7 4"), "out of range"),
    ("obj", OBJ.replace(b"f 1 ", b"f 0 "), "vertex 0, which is out of range"),
    ("obj", OBJ + b"f 1 2", "only 2 corners"),
    ("obj", OBJ + b"f 1 2 x", "not a vertex index"),
    ("ply", PLY.replace(b"vertex 7", b"vertex 7000000000000"), "past the limit"),
    ("ply", PLY.replace(b"vertex 7", b"vertex 7000"), "ends early"),
    ("ply", PLY.replace(b"face 5", b"face 4"), "more data than its header"),
    ("ply", PLY.replace(b"double z", b"double w"), "x, y and z"),
    ("stl", stl_binary(POINTS, POLYGONS) + bytes(50), "too long"),
    ("glb", OFF, "not a GLB"),
    ("glb", edited_glb(extensionsUsed=["KHR_draco_mesh_compression"]), "compressed"),
    ("glb", edited_glb(meshes=[{"primitives": [SURFACE, {**SURFACE, "mode": 6}]}]), "triangle fans"),
    ("fbx", OFF, "use .off, .obj"),
]


@pytest.mark.parametrize(("suffix", "content", "cause"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named_with_its_file(load, suffix, content, cause):
    with pytest.raises(InputError, match=f"mesh.{suffix}: .*{cause}"):
        load(suffix, content)


def test_a_path_that_is_no_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.off: cannot be read"):
        load_shape(tmp_path / "absent.off")
    with pytest.raises(InputError, match="is a folder"):
        load_shape(tmp_path)


@pytest.mark.parametrize("write", [write for write in WRITERS if write is not obj])  # OBJ states no counts
def test_a_file_cut_anywhere_is_refused(load, write):
    content = write(POINTS, POLYGONS)
    for length in range(1, len(content.removesuffix(b" pyramid\n").removesuffix(b"\n")), 3):
        with pytest.raises(InputError):
            load(suffix_of(write), content[:length])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("write", WRITERS)
def test_a_damaged_file_loads_or_is_refused_by_name(load, write):
    rng = np.random.default_rng(0)
    whole = write(POINTS, POLYGONS)
    scraps = [b"", b" ", b"\n", b"-", b"/", b"#", b"\0", b"\xff\xff", b"1e999", b"nan", b"9" * 20, b"0.5"]
    refusals = []
    for _ in range(200):
        content = bytearray(whole)
        for at in rng.integers(len(whole), size=rng.integers(1, 3)):
            scrap = scraps[rng.integers(len(scraps))]
            content[at : at + rng.choice([1, len(scrap)])] = scrap
        try:
            load(suffix_of(write), content)
        except InputError as error:
            refusals.append(str(error))

    assert refusals
    assert all(f"mesh.{suffix_of(write)}: " in message for message in refusals)
