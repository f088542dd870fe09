"""Landmarks in the formats of the field, and tables as people save them."""

import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echomatch_core import InputError, Shape, load_shape
from echomatch_core.datasets.maps import read_map
from echomatch_core.io.labels import read_labels
from echomatch_core.io.landmark_files import read_landmark_file
from echomatch_core.io.writing import ply_bytes
from echomatch_core.shapes.files import save_off
from echomatch_core.shapes.landmarks import read_landmarks
from echomatch_core.training.preset import load_preset

from builders import box, sphere

_BALL = sphere(2)
# Nearly the same when x and y are negated, as a skull is.
BODY = Shape(_BALL.vertices * (30, 20, 50) + (2, 1.5, 0), _BALL.faces, name="body")
AT, NAMES = [3, 40, 77, 120, 161], ("nose", "left, ear", "=tête", "toe 1", "<5>")
LPS = BODY.vertices[AT].round(4)
RAS = LPS * (-1, -1, 1)


def table(heading, points, line='"{name}",{0},{1},{2}', names=NAMES):
    return heading + "".join(line.format(*point, name=name) + "\n" for name, point in zip(names, points, strict=True))


def fcsv(space, points):
    start = f"# Markups fiducial file version = 4.11\n# CoordinateSystem = {space}\n"
    start += "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
    return table(start, points, 'n,{0},{1},{2},0,0,0,1,1,1,0,"{name}",,')


def markups(space, points):
    controls = [{"label": name, "position": point} for name, point in zip(NAMES, points.tolist(), strict=True)]
    return json.dumps({"markups": [{"coordinateSystem": space, "controlPoints": controls}]})


_ESCAPED = [name.replace("<", "&lt;") for name in NAMES]
FORMATS = {
    "a.mrk.json": (markups("LPS", LPS), "landmarks.mrk.json"),
    "ras.mrk.json": (markups("RAS", RAS), "landmarks.mrk.json"),
    "a.fcsv": (fcsv("LPS", LPS), "landmarks.fcsv"),
    "old.fcsv": (fcsv("0", RAS), "landmarks.fcsv"),
    "renamed.csv": (fcsv("RAS", RAS), "landmarks.fcsv"),
    "lps.csv": (table("label,l,p,s,defined\n", LPS, '"{name}",{0},{1},{2},1'), "landmarks_table.csv"),
    "ras.csv": (table("label,r,a,s\n", RAS), "landmarks_table.csv"),
    "a.pp": (
        table("<PickedPoints>", LPS, '<point x="{0}" y="{1}" z="{2}" name="{name}"/>', _ESCAPED) + "</PickedPoints>",
        "landmarks.pp",
    ),
    "a.pts": (table("Version 1.0\n5\n", LPS, "{name}  {0} {1} {2}"), "landmarks.pts"),
}


@pytest.fixture
def write(tmp_path):
    def to_file(text, name="table.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return to_file


@pytest.mark.parametrize("name", FORMATS)
def test_landmarks_go_back_in_the_format_and_the_space_that_they_came_in(name, write):
    text, written = FORMATS[name]
    marks = read_landmarks(write(text, name), BODY, None)
    assert (marks.vertices.tolist(), marks.names) == (AT, NAMES)
    files = marks.files_on(BODY, np.array([5, -1, 7, 8, 9]), np.array([0.87, 0, 1, 1, 1]))
    assert set(files) == {"landmarks.csv", written} and (b"0.87" in files[written] or name == "a.pts")
    for own in files:
        back = read_landmarks(write(files[own], own), BODY, None)
        assert (back.vertices.tolist(), back.all_names) == ([5, 7, 8, 9], list(NAMES))
    assert back.file.space == marks.file.space
    again = back.files_on(BODY, back.vertices, np.ones(4))[written]
    assert_array_equal(read_landmark_file(write(again, written)).numbers, back.file.numbers)


def test_a_shapes_own_space_is_honoured(write):
    def stating(space, name):
        return load_shape(write(ply_bytes(BODY).replace(b"element v", b"comment SPACE=%s\nelement v" % space), name))

    in_ras, in_lps = stating(b"RAS", "ras.ply"), stating(b"LPS", "lps.ply")
    marks = read_landmarks(write(fcsv("LPS", RAS), "a.fcsv"), in_ras, None)
    assert marks.vertices.tolist() == AT
    for target, expected in ((in_ras, RAS), (in_lps, LPS)):
        written = write(marks.files_on(target, marks.vertices, np.ones(5))["landmarks.fcsv"], "b.fcsv")
        assert_allclose(read_landmark_file(written).numbers, expected, atol=1e-4)
    assert read_landmarks(write(fcsv("RAS", LPS), "old.fcsv"), BODY, None).vertices.tolist() == AT
    with pytest.raises(InputError, match="LPS and RAS"):
        read_landmarks(write(fcsv("RAS", LPS), "old.fcsv"), in_lps, None)


@pytest.mark.parametrize("cloud", [False, True])
@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (RAS, "with x and y negated, as between LPS and RAS"),
        (LPS / 1000, "multiplied by 1000"),
        (LPS * 10, "multiplied by 0.1,"),
        (RAS / 25.4, "multiplied by 25.4.*LPS and RAS"),
        (LPS[:, [0, 2, 1]] * (1, 1, -1), "y up to z up"),
        (np.vstack([LPS[:4], (0, 0, 0)]), "'<5>' on line 6 is .* from the surface. Are they the other"),
    ],
)
def test_landmarks_off_the_surface_are_refused_with_what_would_fit(points, cause, cloud, write):
    with pytest.raises(InputError, match=cause):
        read_landmarks(write(table("name,x,y,z\n", points)), Shape(BODY.vertices, []) if cloud else BODY, None)


def test_other_units_are_seen_where_the_origin_lies_on_the_surface(write):
    moved = Shape(BODY.vertices - BODY.vertices[0], BODY.faces)
    with pytest.raises(InputError, match="multiplied by 1000"):
        read_landmarks(write(table("name,x,y,z\n", moved.vertices[AT] / 1000)), moved, None)


def test_a_landmark_may_lie_in_the_middle_of_a_long_triangle(write):
    assert read_landmarks(write("0.1 0.05 0.2\n-0.2 -0.3 -0.1"), box(), None).vertices.tolist() == [7, 0]


def test_the_command_writes_both_files_with_confidences(cli, small_pair, small_match, write, tmp_path):
    a, inside = small_pair.a, np.flatnonzero(small_match.a_to_b >= 0)[:250:50]
    save_off(a, tmp_path / "a.off")
    save_off(small_pair.b, tmp_path / "b.off")
    small_match.save(tmp_path / "m.npz")
    write(markups("LPS", a.vertices[inside]), "a.mrk.json")
    assert cli("transfer", "a.off", "b.off", "--match", "m.npz", "--landmarks", "a.mrk.json", "--out", "out")[0] == 0
    rows = list(csv.DictReader((tmp_path / "out/landmarks.csv").read_text("utf-8").splitlines()))
    expected = small_match.overlap_a[inside] * small_match.confidence
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=0.006)
    carried = read_landmark_file(tmp_path / "out/landmarks.mrk.json")
    assert_array_equal(carried.numbers, small_pair.b.vertices[small_match.a_to_b[inside]])


def _semicolons(text):
    return "".join(";".join(f'"{cell}"' for cell in row) + "\n" for row in csv.reader(text.splitlines()))


def _reversed(text):
    return "".join(",".join(f'"{cell}"' for cell in row[::-1]) + "\n" for row in csv.reader(text.splitlines()))


RESAVED = {
    "sep line": lambda text: "sep=,\n" + text,
    "title": lambda text: "Visit 1\n" + text,
    "padded title": lambda text: "Visit one,,\n,,\n" + text,
    "units": lambda text: text.replace("\n", "\n,[mm]\n", 1),
    "total": lambda text: text + "Total,12\n",
    "minus": lambda text: text.replace("-", "\u2212"),
    "semicolons": lambda text: "Scan, left side\n" + _semicolons(text).replace(".", ","),
    "capitals": lambda text: text.replace(
        first := text.partition("\n")[0], first.upper().replace("X,Y", "X (mm),Y"), 1
    ),
    "reversed": _reversed,
    "remarks": lambda text: text.replace("\n", ",seen\n"),
}
WORDS, NUMBERS, SHUFFLED = (
    ["head", "toe 1", "left, ear", "total"] * 2,
    [-1, 7, 0, 2, 2, 1, 3, 3],
    [3, 0, 7, 1, 2, 6, 5, 4],
)


@pytest.mark.parametrize("change", RESAVED)
def test_every_table_reads_the_same_however_it_was_saved(change, write):
    def saved(text):
        return write(RESAVED[change](text))

    marks = read_landmarks(saved(table("name,x,y,z\n", LPS)), BODY, None)
    assert (marks.vertices.tolist(), marks.names) == (AT, NAMES)
    for labels in (WORDS, NUMBERS):
        path = saved("vertex,label\n" + "".join(f'{at},"{labels[at]}"\n' for at in SHUFFLED))
        assert read_labels(path, box()).tolist() == labels
    assert read_map(path, 8, 8).tolist() == NUMBERS


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (table("", np.c_[AT], '{0},"{name}"'), NAMES),
        (table("", LPS, '{0},{1},{2},"{name}"'), NAMES),
        (table("vertex,label\n", np.c_[AT], "{0},{name}", "54321"), tuple("54321")),
        (table("index,x,y,z\n", LPS, "{name},{0},{1},{2}", "12345"), tuple("12345")),
    ],
)
def test_a_name_may_follow_the_numbers_or_be_one(text, names, write):
    marks = read_landmarks(write(text), BODY, 0)
    assert (marks.vertices.tolist(), marks.names) == (AT, names)


@pytest.mark.parametrize("line", ["{at},{word}", "{word},{at}", "{at}\t{word}"])
def test_labels_need_no_heading(line, write):
    text = "".join(line.format(at=at + 1, word=f'"{WORDS[at]}"') + "\n" for at in SHUFFLED)
    assert read_labels(write(text), box()).tolist() == WORDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vertex,label\n" + "".join(f"{at},a\n" for at in (0, 1, 2, 2, 4, 5, 6, 7)), "line 4 .* named once"),
        ("".join(f"{at},\n" for at in range(8)), "is empty"),
        ("vertex,name\n" + "".join(f"{at},\n" for at in range(8)), "is empty"),
        ("# parts\na\nb\n#REF!\n" + "a\n" * 5, "line 4 .* spreadsheet's error"),
        ("a\ntête\n".encode("cp1252") + b"a\n" * 6, "line 2 .* not UTF-8"),
        (("a\n" * 8).encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_table_of_labels_is_refused_with_its_line(text, cause, write):
    with pytest.raises(InputError, match=cause):
        read_labels(write(text), box())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "Title\n\nname,x,y,z\na,1,2,3\nb,1,about 2,3\n", "line 5 reads"),
        ("a.csv", "name,x,y,z\na,1,5,2,5,3,5\n", "line 2 .* more cells"),
        ("a.csv", 'name,vertex\na,"1,000"\n', "line 2 reads"),
        ("a.csv", "name,vertex\na,3\nb,999\n", "'b' on line 3 names vertex 999"),
        ("a.pts", "Version 1.0\n3\na 1 2 3\n", "should hold 3"),
        ("a.fcsv", fcsv("IJK", LPS), "coordinate system is IJK"),
        ("a.json", "{}", "damaged 3D Slicer"),
        ("a.pp", "<PickedPoints>", "damaged MeshLab"),
    ],
)
def test_bad_landmarks_are_refused_with_their_line(name, text, cause, write):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_landmarks(write(text, name), BODY, 0)


@pytest.mark.parametrize("value", ["", "''"])
def test_an_empty_start_from_is_named(value):
    with pytest.raises(InputError, match="'start_from' is empty"):
        load_preset("finetune", [f"start_from={value}"])
