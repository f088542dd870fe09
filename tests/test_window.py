"""Each panel's main path, by real clicks in the real window."""

import json
import os
import signal

import numpy as np
import pytest
from PIL import Image

from echomatch_core.schema import to_yaml
from echomatch_core.shapes.files import save_off
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder

from builders import TINY_FAST, on_a_floor
from families import write_specimens
from window_driver import MISSING, Driver, virtual_display

pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"needs {' and '.join(MISSING)}")


@pytest.fixture(scope="module")
def display():
    with virtual_display() as name:
        yield name


@pytest.fixture
def launch(display, tmp_path):
    drivers = []

    def start(*arguments):
        drivers.append(Driver(display, tmp_path, *arguments))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.__exit__()
        assert "Traceback" not in driver.log.read_text()


def cell_pixels(window, cell):
    x, y, width, height = map(round, window.state["cells"][cell]["rect"])
    return window.screenshot()[y : y + height, x : x + width].astype(int)


def coloured_share(picture):
    return (np.ptp(picture, axis=2) > 50).sum() / (picture.min(axis=2) < 245).sum()


def test_open_look_click_and_tune(launch, pair_files, tmp_path):
    window = launch()
    window.click("Open two meshes…")
    for path in pair_files:
        window.answer(path)
    state = window.matched()
    assert not state["torch"] and "Each vertex of A takes the colour of its match on B." in state["texts"]
    for cell in (0, 1):
        assert 0.15 < coloured_share(cell_pixels(window, cell)) < 0.9  # colours in the overlap, grey beyond it

    assert window.click("Error")["session"]["display"]["view"] == "error"
    state = window.click_at(*window.point_on(0))
    side, vertex = state["session"]["display"]["picked"]
    assert side == "a" and f"Vertex {vertex} of A" in state["headings"] and "Round trip" in state["headings"]
    assert 0 < coloured_share(cell_pixels(window, 1)) < 0.15
    assert window.key("Escape")["session"]["display"]["view"] == "error"

    window.click("Echo")
    wide = cell_pixels(window, 0)
    window.click("##Neighbours ℓ", 0.15)
    assert window.matched()["session"]["echo"]["neighbours"] < 8
    assert np.abs(cell_pixels(window, 0) - wide).mean() > 1
    window.click("Sweep pair")
    assert window.settled()["sweeps"] == ["default"]
    state = window.click("Show")
    assert "Gained and lost" in state["headings"] and any("vertices gained" in text for text in state["texts"])
    assert "How it was found" in state["headings"] and any("chance that it is right" in text for text in state["texts"])
    assert "Bent onto the other" in window.key("b")["headings"]

    poses = window.state["session"]["display"]["poses"]
    turned = window.drag((600, 200), (700, 220))["session"]["display"]
    assert turned["poses"][0] != poses[0] and turned["poses"][1] != poses[1] and turned["picked"] is None

    (tmp_path / "bad.txt").write_text("1\n2\n")
    window.click("Truth…")
    window.answer(tmp_path / "bad.txt")
    state = window.until(lambda state: state["error"])
    assert "bad.txt" in state["error"] and state["current"] and state["session"]["display"] == turned


def test_find_failures_compare_and_export(launch, benchmark_folder, tmp_path):
    window = launch(benchmark_folder)
    entries = window.matched()["entries"]
    assert len(entries) == 6 and window.state["tab"] == "Dataset"

    def open_pair():
        inputs = window.matched()["session"]["inputs"]
        return f"{inputs['a'][-6:-4]}_{inputs['b'][-6:-4]}"

    window.click("##row 2")
    assert open_pair() == entries[2]
    window.until(lambda state: state["ahead"])
    window.key("Down")
    assert open_pair() == entries[3]
    window.click_at(*window.state["plots"]["##3"][0])
    assert open_pair() in entries[:2]

    window.click("Compare")
    window.click("##bundled")
    window.click("psmal-xyz")
    assert len(window.matched()["cells"]) == 6  # A and B, for the truth and two checkpoints
    window.click("Evaluate these columns")
    assert "95% interval" in window.settled()["texts"]
    assert [window.key("f")["session"]["display"]["only"] for _ in range(2)] == [0, 1]
    assert "Difference" in window.click("Difference##panel")["headings"]

    window.click("Export")
    window.fill("##Pixels", 600)
    window.until(lambda state: state["preview"])
    for asked in (False, True):
        window.click("Save PNG…")
        window.answer("f.png")
        assert ("Keep it" in window.settled()["widgets"]) == asked
    window.click("Keep it")
    assert Image.open(tmp_path / "f.png").width == 600 and (tmp_path / "f.png.yaml").exists()
    window.click("Save data…")
    window.answer("data")
    window.settled()
    assert (tmp_path / "data" / "a_to_b.txt").exists()


def test_crop_and_click_pairs(launch, small_pair, pair_files, tmp_path):
    save_off(on_a_floor(small_pair.a), tmp_path / "scan.off")
    window = launch("scan.off", pair_files[1])
    window.matched()
    window.click("Edit")
    window.click("Drop floor##A")
    floorless = window.matched()
    assert f"A: 576 of {len(small_pair.a) + 576:,} vertices cropped" in floorless["texts"]

    window.click("Brush")
    x, y = window.point_on(1)
    window.drag((x, y), (x + 15, y))
    assert window.matched()["session"]["inputs"]["crop_b"]
    window.key("ctrl+z")
    assert window.matched()["session"]["inputs"] == floorless["session"]["inputs"]

    window.click("Pairs")
    for cell in (0, 1):
        window.click_at(*window.point_on(cell))
    ((on_a, on_b),) = window.matched()["session"]["inputs"]["clicks"]
    window.drag(window.point_on(1), window.point_on(1, 0.8))
    ((same_a, moved_b),) = window.matched()["session"]["inputs"]["clicks"]
    assert same_a == on_a and moved_b != on_b
    window.click("Save…##pairs")
    window.answer("mine.txt")
    window.until(lambda state: state["notice"] and "mine.txt" in state["notice"])
    assert np.loadtxt(tmp_path / "mine.txt").tolist() == [on_a, moved_b]


def test_refine_fix_measure_and_use_the_map(launch, pair_files, small_pair, tmp_path):
    window = launch(*pair_files, "--checkpoint", "bodies")
    window.matched()
    window.click("Map")
    refined = cell_pixels(window, 0)
    window.click("Refine the map##0")
    assert window.matched()["session"]["columns"][0]["refine"] is False and (cell_pixels(window, 0) != refined).any()

    window.click("Fix by clicks")
    for cell in (0, 1):
        window.click_at(*window.point_on(cell))
    assert len(window.matched()["session"]["inputs"]["fixes"]) == 1
    window.click("Clear fixes")
    window.click("Mirror")
    assert window.matched()["session"]["inputs"]["mirror"]
    window.key("ctrl+z")
    window.matched()

    assert "Map quality" in window.click("Bijectivity")["headings"]
    np.savetxt(tmp_path / "parts.txt", small_pair.a.vertices[:, 0] // 0.1, "%d")
    window.click("Labels…")
    window.answer(tmp_path / "parts.txt")
    assert "The labels of A, carried to B." in window.matched()["texts"]
    assert 0.15 < coloured_share(cell_pixels(window, 1)) < 0.9
    before = cell_pixels(window, 0).min(axis=2) < 245
    window.click("##Morph", along=0.99)
    assert (before != (cell_pixels(window, 0).min(axis=2) < 245)).sum() > 0.05 * before.sum()
    for button, name in (("Save what arrives…", "labels.txt"), ("Save the registered mesh…", "registered.ply")):
        window.click(button)
        window.answer(tmp_path / "out")
        window.until(lambda state, name=name: (state["notice"] or "").endswith(name))
    assert len(np.loadtxt(tmp_path / "out" / "labels.txt")) == len(small_pair.b)


def test_a_session_asks_before_it_runs_code_which_is_then_mended(launch, pair_files, tmp_path):
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()\ndef mine(a, b):\n    return 1 / 0\n")
    inputs = json.dumps(dict(zip("ab", map(str, pair_files), strict=True)))
    (tmp_path / "s.yaml").write_text(f"format: 2\ninputs: {inputs}\ncolumns: [{{checkpoint: 'mine.py:mine'}}]\n")
    window = launch("s.yaml")
    assert "Run it" in window.settled()["widgets"] and not (tmp_path / "ran").exists()
    window.click("Run it")
    assert any("mine.py, line 3: ZeroDivisionError" in text for text in window.matched()["texts"])
    (tmp_path / "mine.py").write_text("def mine(a, b):\n    return [vertex % len(b) for vertex in range(len(a))]\n")
    window.key("F5")
    assert not any("ZeroDivisionError" in text for text in window.matched()["texts"])
    assert coloured_share(cell_pixels(window, 0)) > 0.5


def test_dinov2s_views_are_shown(launch, pair_files, dino):
    window = launch(*pair_files, "--checkpoint", "psmal-dino")
    window.matched()
    state = window.click("DINOv2's views")
    assert "A:  a1.off, as psmal-dino saw it from 12 cameras" in state["texts"] and not state["torch"]
    assert (window.screenshot()[110:380, 450:1300].min(axis=2) < 200).mean() > 0.08


def test_train_stop_and_resume(launch, poses_folder, pair_files, tmp_path):
    (tmp_path / "tiny.yaml").write_text(to_yaml(load_preset("fast", [*TINY_FAST, "validate_every=5000"])))
    run, window = RunFolder(tmp_path / "runs" / "tiny"), launch(*pair_files)
    try:
        window.click("Train")
        window.click("…##preset")
        window.answer("tiny.yaml")
        window.click("…##Data")
        window.answer(poses_folder)
        window.fill("##Extractor steps", 90000)
        window.click("Start training")
        window.until(lambda state: state["training"]["step"] > 0)
        window.click("Stop##run")
        state = window.until(
            lambda state: state["training"]["state"] == "stopped" and "tiny, latest" in state["labels"]
        )
        assert run.record().preset.anchors.steps == 90000
        window.click("Resume")
        window.until(lambda now: now["training"]["step"] > state["training"]["step"])
        window.xdotool("key", "ctrl+q")
        assert window.process.wait(60) == 0 and run.is_running()
    finally:
        while run.is_running():
            run.request_stop()
    assert json.loads((run.path / "status.json").read_text())["state"] == "stopped"


def test_banners_leave_the_shapes_in_place_and_go_with_their_cause(launch, pair_files, tmp_path):
    (tmp_path / "mine.py").write_text("def mine(a, b):\n    return [7 * row % len(b) for row in range(len(a))]\n")
    window = launch(*pair_files, "--method", "mine.py:mine")
    shown = window.until(lambda state: state["cells"])["cells"]
    warned = window.matched()
    assert any("Do not trust" in text for text in warned["texts"])
    assert [cell["rect"] for cell in warned["cells"]] == [cell["rect"] for cell in shown]
    state = window.key("f")
    assert "two columns" in state["error"] and state["cells"] == warned["cells"]
    assert window.click("Checker")["error"]

    window.until(lambda state: state["at rest"])
    before = cell_pixels(window, 0)
    window.xdotool("mousedown", 1)  # for which Polyscope would draw the scene again
    window.frames()
    window.xdotool("mouseup", 1)
    assert np.array_equal(cell_pixels(window, 0), before) and coloured_share(before) > 0.1

    window.click("Compare")
    window.click("##bundled")
    assert window.click("fmap")["error"] is None


def test_ctrl_c_leaves_no_worker(launch, pair_files):
    window = launch(*pair_files)
    (worker,) = window.state["workers"]
    window.process.send_signal(signal.SIGINT)
    window.process.wait(60)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_collection_is_clicked_marked_fused_and_varied(launch, tmp_path):
    window = launch(tmp_path / "scans", "--method", write_specimens(tmp_path / "scans", 3))

    def many():
        return window.state["session"]["collection"]

    assert len(window.matched()["cells"]) == 3 and not window.state["torch"]
    assert any("3 of the 3 shapes have" in text for text in window.click_at(*window.point_on(1))["texts"])
    window.click("Landmarks")
    window.click_at(*(start := window.point_on(0)))
    window.fill("##Name", "hip")
    window.drag(start, window.point_on(0, 0.6))
    moved = many()["landmarks"]
    window.key("ctrl+z")
    assert moved[0]["name"] == "hip" == many()["landmarks"][0]["name"] and moved != many()["landmarks"]

    window.click("Fused")
    assert len(window.settled()["cells"]) == 1
    window.click("Variation")
    window.click_at(*window.settled()["plots"]["##3"][2])
    assert many()["display"]["only"] == 2
    x, y, width, height = window.click("Pairs")["matrix"]
    window.click_at(x + 0.8 * width, y + 0.2 * height)
    assert window.matched()["labels"] == ["same", "collection"]
    assert window.key("c")["session"]["inputs"] is None
