"""Many shapes at once: the commands, the workbench, sessions and figures."""

import csv
from pathlib import Path

import numpy as np
import pytest
from benches import opened, settle
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from echomatch_core import InputError, load_shape
from echomatch_core.io.landmark_files import read_landmark_file
from echomatch_core.shapes.files import save_off
from echoviewer.document.inputs import pack_mask
from echoviewer.document.members import members_of
from echoviewer.document.session import Column, Many, Session

from builders import sphere
from families import specimens, write_specimens


@pytest.fixture
def method(tmp_path):
    return write_specimens(tmp_path / "scans", 3)


def calls(tmp_path):
    return [[Path(name).stem for name in line.split()] for line in (tmp_path / "same.py.log").read_text().splitlines()]


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_match_all_adds_names_what_is_amiss_and_is_exported(cli, method, tmp_path):
    status, said, _ = cli("match", "scans", "--all", "--out", "out", "--method", method)
    assert status == 0 and "3 of the 3 pairs" in said
    save_off(sphere(4), "scans/=ball.off")
    Path("scans/broken.off").write_text("OFF\n9 9 0\n")
    status, _, warned = cli("match", "scans", "--all", "--out", "out", "--method", method)
    assert status == 1 and "broken.off" in warned and "=ball belongs with none" in warned
    assert len(calls(tmp_path)) == 6 and all("=ball" in pair for pair in calls(tmp_path)[3:])
    assert {row["shape"]: row["group"] for row in table("out/shapes.csv")} == {
        "'=ball": "",
        "s0": "1",
        "s1": "1",
        "s2": "1",
    }

    (tmp_path / "same.py").unlink()  # a saved collection needs no method
    (tmp_path / "moved").mkdir()
    for name in ("scans", "out"):
        Path(name).rename(f"moved/{name}")
    assert cli("export", "moved/out", "--out", "data", "--kinds", "all")[0] == 0
    assert b"property ushort seen" in Path("data/fused.ply").read_bytes() and len(load_shape("data/fused.ply")) > 1000
    assert [row["shape"] for row in table("data/scores.csv")] == ["s0", "s1", "s2"]
    assert "exists" in cli("export", "moved/out", "--out", "data")[2]
    save_off(specimens(4)[3], "moved/scans/s1.off")
    assert "s1.off: has changed" in cli("export", "moved/out", "--out", "again")[2]
    assert "--mirror: is for one pair" in cli("match", "moved/scans", "--all", "--mirror", "--out", "x")[2]


def test_transfer_takes_a_folder(cli, method):
    source = load_shape("scans/s0.off")
    labels = (source.vertices[:, 0] > 0).astype(int)
    np.savetxt("labels.txt", labels, "%d")
    Path("marks.txt").write_text("# 1-based\nnose 5\ntail 900\n")
    asked = "--labels", "labels.txt", "--landmarks", "marks.txt", "--method", method
    status, said, _ = cli("transfer", "scans/s0.off", "scans", "--out", "out", *asked)
    assert status == 0 and "Reached 2 of 2" in said
    assert (np.loadtxt("out/s2/labels.txt") == labels).mean() > 0.98
    assert [row["vertex_from_1"] for row in table("out/landmarks.csv")] == ["5", "900"] * 3
    slicer = read_landmark_file(Path("out/slicer/s2.mrk.json"))
    assert slicer.names == ("nose", "tail") and Path("out/landmarks.tps").read_text().count("LM3=2") == 3
    assert_allclose(slicer.numbers, load_shape("scans/s2.off").vertices[[4, 899]], atol=0.02)


def test_landmarks_fixes_and_shapes_are_edited_saved_and_drawn(cli, method, tmp_path):
    members = members_of([tmp_path / "scans"], Column(checkpoint=method))
    bench = opened(session=Session(collection=Many(members=members)))
    state, marking = bench.many, bench.landmarking

    def vertices():
        return state.subject.carried(state.many.landmarks).vertices.T.tolist()

    marking.add(0, 40)
    marking.rename("nose $1")
    marking.place(2, 41)
    marking.add(1, 700)
    marking.place(0, -1)
    assert vertices() == [[40, 40, 41], [-1, 700, 700]]
    with pytest.raises(InputError, match="already"):
        marking.rename("nose $1")
    with pytest.raises(InputError, match="only on that shape"):
        marking.place(1, None)
    marking.delete()
    state.remove(0)
    settle(bench)
    assert vertices() == [[41, 41]]
    state.undo()
    state.undo()
    settle(bench)
    assert vertices() == [[40, 40, 41], [-1, 700, 700]] and len(state.grid.board.links) == 5

    colours = [cell.painting.vertex_colours(len(cell.shape)) for cell in state.grid.board.cells.values()]
    assert np.abs(colours[0] - colours[2]).mean() < 0.01 < colours[0].std(axis=0).min()
    state.open_pair(0, 2)
    assert [own.label for own in settle(bench).pair.solved.results] == ["same", "collection"]
    bench.editing.set_fixes([(40, 40)])
    state.show()
    assert settle(bench).many.collection.route(0, 2) == "fixed" and bench.error is None
    state.open_pair(1, 2)
    removed = np.arange(len(state.collection.shapes[1])) < 200
    bench.pair.change_inputs(crop_a=pack_mask(removed))
    state.show()
    lost = settle(bench).many.collection[1, 0].a_to_b < 0
    assert lost[removed].all() and lost[~removed].mean() < 0.1

    bench.save_session(tmp_path / "session.yaml")
    assert "--trust" in cli("figure", "session.yaml", "--out", "one.png", "--width", 400)[2]
    assert cli("figure", "session.yaml", "--out", "one.png", "--width", 400, "--trust")[0] == 0
    assert cli("figure", "one.png.yaml", "--out", "two.png", "--trust")[0] == 0
    one, two = (np.asarray(Image.open(name)) for name in ("one.png", "two.png"))
    assert_array_equal(one, two)
    assert (np.ptp(one, axis=2) > 50).mean() > 0.05
    assert cli("export", "session.yaml", "--out", "data", "--kinds", "landmarks", "--trust")[0] == 0
    assert [row["status"] for row in table("data/landmarks.csv")][:2] == ["placed", "missing"]
    again = opened(tmp_path / "session.yaml")
    assert again.untrusted and again.session.collection is None
