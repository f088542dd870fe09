"""What is nested too deep is refused by name, in every format that nests."""

import json
import pickle
import struct
from functools import reduce

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal
from PIL import Image
from safetensors.numpy import save_file
from scipy.io import savemat

from echomatch_core import Collection, InputError, Match, load_shape
from echomatch_core.io.landmark_files import read_landmark_file
from echomatch_core.io.pickles import read_pickle
from echomatch_core.io.vectors import read_vector
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.model.checkpoint import load_checkpoint
from echomatch_core.nesting import MOST_LEVELS, parse_json
from echomatch_core.schema import parse_yaml
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder

LIMIT = "nested past the limit of 100 levels"
YAML = {
    "lists": "a: " + "[" * 10_000 + "]" * 10_000,
    "mappings": "{a: " * 10_000 + "}" * 10_000,
    "dashes": "- " * 10_000 + "1",
    "aliases": "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
}


def nested(levels):
    return "[" * levels + "]" * levels


@pytest.mark.parametrize("text", YAML.values(), ids=YAML)
def test_a_session_or_a_preset_gets_one_line(cli, tmp_path, text):
    (tmp_path / "deep.yaml").write_text(text)
    for command in (("figure", "deep.yaml", "--out", "f.png"), ("train", "deep.yaml", "--data", ".", "--out", "run")):
        status, _, said = cli(*command)
        assert status == 2 and said.count("\n") == 1 and f"deep.yaml: is {LIMIT}" in said


@pytest.mark.parametrize("change", ["a." * 10_000 + "a=1", f"seed={nested(10_000)}"], ids=["key", "value"])
def test_a_change_to_a_preset(change):
    with pytest.raises(InputError, match=LIMIT):
        load_preset("fast", [change])


@pytest.mark.parametrize("parse", [parse_yaml, parse_json])
def test_the_limit_is_as_stated(parse):
    assert parse(nested(MOST_LEVELS), "f") == json.loads(nested(MOST_LEVELS))
    with pytest.raises(InputError, match=LIMIT):
        parse(nested(MOST_LEVELS + 1), "f")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "limit of 100,000"),
        ("a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)), "100,000"),
        ("a: &a {b: *a}", "within its own anchor"),
        ("a: 2024-13-01", "cannot read"),
        ("a: !!bool perhaps", "cannot read"),
    ],
    ids=["doubling", "merging", "circle", "date", "tag"],
)
def test_yaml_that_has_no_end_or_no_value(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_yaml(text, "f")


def test_ordinary_aliases_work():
    assert parse_yaml("a: &a {x: 1}\nb: {<<: *a, y: *a}", "f")["b"] == {"x": 1, "y": {"x": 1}}


def test_an_error_lists_a_few_unknown_keys():
    with pytest.raises(InputError, match=r"unknown key 'key0'.* and 295 more") as raised:
        load_preset("fast", [f"key{number}=1" for number in range(300)])
    assert len(str(raised.value)) < 300


def depth_image(file):
    Image.fromarray(np.full((9, 9), 900, np.uint16)).save(file.with_suffix(".png"))
    return load_shape(file.with_suffix(".png"))


def saved_match(file):
    own, path = Correspondence.of_map(np.arange(3), np.ones(3)), file.with_suffix(".npz")
    Match(own, own).save(path, {"finding": np.array(file.read_text())})
    return Match.load(path)


def checkpoint(file):
    save_file({}, file.with_suffix(".safetensors"), {"echomatch": file.read_text()})
    return load_checkpoint(file.with_suffix(".safetensors"))


JSON = {
    "a.gltf": load_shape,
    "a.mrk.json": read_landmark_file,
    "depth.json": depth_image,
    "collection.json": lambda file: Collection.load(file.parent),
    "run.json": lambda file: RunFolder(file.parent).record(),
    "match.json": saved_match,
    "weights.json": checkpoint,
}


@pytest.mark.parametrize("levels", [300, 10_000])
@pytest.mark.parametrize("name", JSON)
def test_every_file_that_holds_json(tmp_path, name, levels):
    (tmp_path / name).write_text(f'{{"a": {nested(levels)}}}')
    with pytest.raises(InputError, match=LIMIT):
        JSON[name](tmp_path / name)


def test_a_chain_of_nodes(tmp_path):
    files = trimesh.exchange.gltf.export_gltf(trimesh.creation.box().scene(), embed_buffers=True)

    def chain(length):
        nodes = [*({"children": [number + 1]} for number in range(length - 1)), {"mesh": 0}]
        description = json.loads(files["model.gltf"]) | {"nodes": nodes, "scenes": [{"nodes": [0]}]}
        (tmp_path / "a.gltf").write_text(json.dumps(description))
        return load_shape(tmp_path / "a.gltf")

    assert len(chain(150)) == 8
    with pytest.raises(InputError, match="limit of 500 levels"):
        chain(10_000)


def test_xml_that_would_crash_vtk(tmp_path):
    within = "<a>" * 200_000 + "</a>" * 200_000
    (tmp_path / "a.vtp").write_text(f'<VTKFile type="PolyData"><Piece NumberOfPoints="3">{within}</Piece></VTKFile>')
    with pytest.raises(InputError, match=LIMIT):
        load_shape(tmp_path / "a.vtp")


def test_cells_that_would_crash_scipy_are_passed_over(tmp_path):
    savemat(file := tmp_path / "a.mat", {"a_to_b": np.arange(4)})
    cell = struct.pack("<IIIIIIiiHH4s", 6, 8, 1, 0, 5, 8, 1, 1, 1, 1, b"c")
    cells = b"".join(struct.pack("<II", 14, 48 * left) + cell for left in range(100_000, 0, -1))
    file.write_bytes(file.read_bytes() + cells + struct.pack("<II", 14, 0))
    assert_array_equal(read_vector(file, [4]), np.arange(4))


def test_a_pickle(tmp_path):
    (circle := []).append(circle)
    for value in (circle, reduce(lambda inner, _: {"a": inner}, range(150), {})):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(value))
        with pytest.raises(InputError, match=LIMIT):
            read_pickle(tmp_path / "a.pkl")
