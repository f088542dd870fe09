"""Carrying labels, landmarks, colours and textures across a map, and registering one shape to the other."""

import csv

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from echomatch_core import InputError, Matcher, Shape, load_shape
from echomatch_core.geometry.mesh import edges, vertex_normals
from echomatch_core.io.labels import read_labels
from echomatch_core.io.writing import obj_bytes, ply_bytes
from echomatch_core.matching.transfer import Transfer
from echomatch_core.shapes.files import load_paint, save_off
from echomatch_core.shapes.landmarks import read_landmarks
from echomatch_core.shapes.remeshing import simplified

from builders import box


@pytest.fixture
def files(small_pair, tmp_path):
    save_off(small_pair.b, tmp_path / "b.off")
    save_off(small_pair.a, tmp_path / "a.off")
    return small_pair.a, small_pair.b, small_pair.truth


def test_labels_arrive_unblended_and_the_rest_is_marked(cli, files, small_match, tmp_path):
    a, _, truth = files
    words = np.where(a.vertices[:, 0] > np.median(a.vertices[truth.a.sources, 0]), "=front leg", "rump")
    (tmp_path / "words.txt").write_text("\n".join(words))
    np.save(tmp_path / "numbers.npy", np.arange(len(a)) - 1)
    for name in ("words.txt", "numbers.npy"):
        assert cli("transfer", "a.off", "b.off", "--labels", name, "--out", f"{name}.out")[0] == 0
    arrived = np.array((tmp_path / "words.txt.out" / "labels.txt").read_text().splitlines()[1:])
    assert_array_equal(arrived == "(outside)", small_match.b_to_a < 0)
    assert (arrived[truth.b.sources] == words[truth.b.targets]).mean() > 0.8
    assert_array_equal(np.loadtxt(tmp_path / "numbers.npy.out" / "labels.txt"), small_match.b_to_a - 1)


def test_landmarks_keep_their_names_and_their_base(cli, files, small_match, tmp_path):
    inside, outside = np.flatnonzero(small_match.a_to_b >= 0)[9], np.flatnonzero(small_match.a_to_b < 0)[9]
    (tmp_path / "marks.csv").write_text(f"name,vertex\n=nose tip,{inside + 1}\ntail,{outside + 1}\n")
    command = ("transfer", "a.off", "b.off", "--landmarks", "marks.csv", "--out", "out")
    assert "--base 1" in cli(*command)[2] and cli(*command, "--base", 1)[0] == 0
    nose, tail = csv.DictReader((tmp_path / "out" / "landmarks.csv").read_text().splitlines())
    assert (nose["name"], int(nose["vertex_from_1"])) == ("'=nose tip", small_match.a_to_b[inside] + 1)
    assert [float(nose[axis]) for axis in "xyz"] == files[1].vertices[small_match.a_to_b[inside]].tolist()
    assert (tail["overlap"], tail["vertex_from_1"], tail["x"]) == ("0", "", "")
    assert "exists" in cli(*command, "--base", 1)[2]


def test_colours_and_a_texture_arrive_where_they_belong(cli, files, small_match, tmp_path):
    (a, b, truth), inside = files, small_match.b_to_a >= 0
    colours = (a.vertices - a.vertices.min(axis=0)) / np.ptp(a.vertices, axis=0).max()
    (tmp_path / "a.ply").write_bytes(ply_bytes(a, colours))
    (tmp_path / "a.obj").write_bytes(obj_bytes(a, colours[a.faces, :2]))
    assert cli("transfer", "a.ply", "b.off", "--colours", "--out", "out")[0] == 0
    assert cli("transfer", "a.obj", "b.off", "--texture", "--out", "out")[0] == 0
    assert "has no texture coordinates" in cli("transfer", "a.ply", "b.off", "--texture", "--out", "other")[2]

    true, arrived = truth.b.as_map(len(b)), load_paint(tmp_path / "out" / "colours.ply").colours
    assert (
        np.abs(arrived - colours[true])[inside & (true >= 0)].mean() < 0.02
        and np.ptp(arrived[~inside], axis=0).max() == 0
    )
    assert_array_equal(
        trimesh.load(tmp_path / "out/colours.ply", process=False).metadata["_ply_raw"]["vertex"]["data"]["overlap"],
        inside,
    )
    textured, places = (
        load_shape(tmp_path / "out" / "texture.obj"),
        load_paint(tmp_path / "out" / "texture.obj").texture,
    )
    assert_array_equal(textured.vertices, b.vertices)
    assert_array_equal(~np.isnan(places[:, 0, 0]), inside[textured.faces].all(axis=1))
    assert np.nanmean(np.abs(places - arrived[textured.faces, :2])) < 0.003


def test_the_registered_mesh_lies_on_the_other_and_keeps_its_own_shape(small_pair, matcher):
    a, b, truth = (
        small_pair.a,
        Shape(small_pair.b.vertices[:, [1, 2, 0]] * 50 + 1e4, small_pair.b.faces),
        small_pair.truth.a,
    )
    bent = Transfer(matcher.match(a, b), a, b).registered()
    assert np.linalg.norm(bent[truth.sources] - b.vertices[truth.targets], axis=1).mean() < 0.025 * 50
    before, after = (
        np.linalg.norm(np.subtract(*points[edges(a.faces).T]), axis=1) for points in (50 * a.vertices, bent)
    )
    assert np.quantile(np.abs(np.log(after / before)), 0.9) < 0.5


def test_a_saved_match_brings_its_crop_and_its_threshold(cli, files, tmp_path):
    a = files[0]
    (tmp_path / "a.obj").write_bytes(obj_bytes(a, a.vertices[a.faces, :2]))
    np.savetxt(tmp_path / "own.txt", np.arange(len(a)), "%d")
    how = ("--crop-a", f"x<{np.quantile(a.vertices[:, 0], 0.1)}", "--threshold", 0.95)
    assert cli("match", "a.obj", "b.off", *how, "--out", "m.npz")[0] == 0
    for folder, options in (("saved", ("--match", "m.npz")), ("anew", how)):
        assert cli("transfer", "a.obj", "b.off", *options, "--labels", "own.txt", "--texture", "--out", folder)[0] == 0
        assert_array_equal(np.loadtxt(tmp_path / folder / "labels.txt"), np.load(tmp_path / "m.npz")["b_to_a"])


def test_a_mirrored_registration_faces_outward_and_a_coarse_one_keeps_still(cli, files, tmp_path):
    a, image = files[0], Shape(files[0].vertices * (1, 1, -1), files[0].faces[:, ::-1])
    save_off(image, tmp_path / "image.off")
    status, _, warnings = cli("transfer", "a.off", "image.off", "--mirror", "--registered", "--out", "out")
    bent = load_shape(tmp_path / "out" / "registered.ply")
    assert (status, warnings) == (0, "") and (vertex_normals(bent) * vertex_normals(image)).sum(axis=1).mean() > 0.9
    coarse = simplified(a, 60)
    assert_allclose(
        Transfer(Matcher("icp").match(coarse, coarse), coarse, coarse).registered(), coarse.vertices, atol=0.004
    )


def test_no_transfer_replaces_an_input(cli, files, tmp_path):
    np.savetxt(tmp_path / "labels.txt", np.arange(len(files[0])), "%d")
    status, _, said = cli("transfer", "a.off", "b.off", "--labels", "labels.txt", "--out", ".", "--force")
    assert status == 2 and "is one of the inputs" in said
    assert "other shape's" in cli("transfer", "b.off", "a.off", "--labels", "labels.txt", "--out", "out")[2]


WORDS = ["head", "toe 1", "2 legs", "7", "#ff0000", "tail", "head", "bøg"]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(WORDS),
        "\ufefflabel\r\n" + "\r\n".join(WORDS) + "\r\n\r\n",
        "vertex;label\n" + "".join(f'{i};"{word}"\n' for i, word in enumerate(WORDS)),
        "# made by hand\n" + "".join(f"{word},\n" for word in WORDS),
        "vertex,label\n" + "".join(f"{i + 1},{WORDS[i]}\n" for i in np.argsort(WORDS)),
        "x,y,z,label\n" + "".join(f"0.{i},2,3,{word}\n" for i, word in enumerate(WORDS)),
        "label,note,vertex\n" + "".join(f"{WORDS[i]},seen; fine,{i}\n" for i in np.argsort(WORDS)),
        "".join(f"{i} {word}\n" for i, word in enumerate(WORDS)),
    ],
)
def test_words_read_the_same_however_they_were_saved(text, tmp_path):
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert read_labels(tmp_path / "l.csv", box()).tolist() == WORDS


@pytest.mark.parametrize(
    "text",
    [
        "0\n7\n",
        "1\r\n8\r\n",
        "nose 0\nleft ear 7",
        "name,vertex,weight\nnose,0,1\ntail,7,1",
        "Vertex;Name\n0;nose\n7;tail",
        ",0\n0,0\n1,7",
        "0, 7",
        "nose;-0,5;-0,3;-0,2\ntail;0,5;0,3;0,2",
        "name,overlap,vertex_from_1,x,y,z\nnose,1,1,0,0,0\near,0,,,,\ntail,1,8,0,0,0",
        "vertex\n0.0\n7.0",
        "x;y;z\n-0.5;-0.3;-0.2\n0.5;0.3;0.2",
        "# 1-based\n1,-.5,-.3,-.2\n2,.5,.3,.2",
    ],
)
def test_landmarks_read_the_same_however_they_were_saved(text, tmp_path):
    (tmp_path / "l.txt").write_bytes(text.encode())
    assert read_landmarks(tmp_path / "l.txt", box(), None).vertices.tolist() == [0, 7]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "each line"),
        ("nose", "each line"),
        ("9", "not among"),
        ("0 3.5 5", "does not lie on"),
        ("0 3 5", "each line"),
        ("nose,2,1\ntail,4,1", "each line"),
        ("id,vertex\n1,2\n2,\n3,4", "each line"),
        ("nose,\ntail,4", "each line"),
        ("3", "--base"),
    ],
)
def test_bad_landmarks_are_named(text, cause, tmp_path):
    (tmp_path / "l.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_landmarks(tmp_path / "l.txt", box(), None)


@pytest.mark.parametrize(("gap", "cause"), [("0,head\n1,\n2,leg", "is blank"), ("1\n2\nNA\n3", "NA")])
def test_a_missing_label_is_named(gap, cause, tmp_path):
    (tmp_path / "l.csv").write_text(gap)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "l.csv", box())


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "off"])
def test_every_format_gives_its_colours_and_texture(suffix, tmp_path):
    shape, rng = box(), np.random.default_rng(0)
    colours, places = rng.integers(30, 256, (8, 3)), rng.random((8, 2))
    if suffix == "off":
        rows = [" ".join(map(str, [*p, *c, 255, *t])) for p, c, t in zip(shape.vertices, colours, places, strict=True)]
        for name in "ct":
            (tmp_path / f"{name}.off").write_text(
                "\n".join(["STCOFF 8 12 0", *rows, *(f"3 {a} {b} {c}" for a, b, c in shape.faces)])
            )
    else:
        stored = np.round(255 * (colours / 255) ** 2.2).astype(np.uint8) if suffix == "glb" else colours
        trimesh.Trimesh(shape.vertices, shape.faces, vertex_colors=stored, process=False).export(
            tmp_path / f"c.{suffix}"
        )
        visual = trimesh.visual.TextureVisuals(uv=places)
        trimesh.Trimesh(shape.vertices, shape.faces, visual=visual, process=False).export(tmp_path / f"t.{suffix}")
    assert_allclose(load_paint(tmp_path / f"c.{suffix}").colours, colours / 255, atol=0.02)
    assert_allclose(load_paint(tmp_path / f"t.{suffix}").texture, places[shape.faces], atol=1e-6)
