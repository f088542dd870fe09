"""The worst pairs, their contact sheet, the reference values and the plots."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from benches import opened, settle
from matplotlib.figure import Figure
from PIL import Image

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.sweep import SIZES, Sweep
from echomatch_core.evaluation.worst import worst_pairs
from echoviewer.document.files import load_session, save_session
from echoviewer.document.members import holds_shapes
from echoviewer.document.session import Column, Session
from echoviewer.figures.plots import plot_pck
from echoviewer.figures.sweeps import write_sizes

from builders import write_map
from window_driver import MISSING, Driver, virtual_display


@pytest.fixture(scope="module")
def maps(benchmark_folder, tmp_path_factory):
    """The true maps; but pair 2 leaves out half of its overlap, and pair 3 is shuffled within it."""
    folder = tmp_path_factory.mktemp("maps")
    for sample in open_dataset(benchmark_folder).samples:
        pair = sample.load()
        true, rows = pair.truth.a.as_map(len(pair.a)), pair.truth.a.sources
        if "2" in sample.name:
            true[rows[pair.a.vertices[rows, 0] > np.median(pair.a.vertices[rows, 0])]] = -1
        if "3" in sample.name:
            true[rows] = np.random.default_rng(0).permutation(true[rows])
        write_map(folder / f"{sample.name}.txt", true)
    return folder


@pytest.fixture(scope="module")
def bench(benchmark_folder, maps):
    """Opened by the benchmark's root."""
    return opened(benchmark_folder.parent, session=Session(columns=(Column(map=str(maps)),)))


def test_a_root_with_one_split_opens_as_it(bench, benchmark_folder):
    assert bench.session.dataset == str(benchmark_folder) and len(bench.failures.entries()) == 6


def test_a_folder_of_meshes_is_a_collection_though_a_split_lies_in_it(benchmark_folder, tmp_path):
    shutil.copytree(benchmark_folder / "shapes", tmp_path / "meshes")
    shutil.copytree(benchmark_folder, tmp_path / "meshes" / "pairs")
    assert holds_shapes(tmp_path / "meshes")


def test_the_worst_are_listed_once_a_pair(bench):
    rows = bench.failures.report.rows_of(bench.failures.method)
    assert [pair.cause for pair in worst_pairs(rows)] == ["overlap too small", "torn map", ""]
    assert [pair.cause for pair in worst_pairs(rows, "error", 1)] == ["torn map"]
    assert worst_pairs([replace(row, fault="broken") for row in rows]) == []


def test_the_windows_sheet_follows_the_filter_and_gets_its_pictures(bench):
    bench.failures.filter = "small"
    bench.pair.display(view="hits")
    sheet = bench.failures.sheet(bench.session)
    bench.failures.filter = ""
    assert [pair.label for pair in sheet.figure.pairs] == ["overlap too small"] and bench.sheet.tiles(sheet) == [None]
    (tile,) = settle(bench).sheet.tiles(sheet)
    red, green, blue = np.moveaxis(tile.picture[..., :3].astype(int), 2, 0)
    missed, found = (np.minimum(red, green) > blue + 50).mean(), (blue > red + 50).mean()
    assert min(missed, found) > 0.01 and "false negative" in dict(tile.legend.swatches).values()


def test_evaluate_draws_the_sheet_and_gives_reference_values(cli, bench, benchmark_folder, maps, tmp_path):
    status, said, _ = cli("evaluate", benchmark_folder, "--map", maps, "--sheet", "worst.png", "--out", "report")
    assert status == 0 and "(the true maps)" in said and "(an isometry)" in said and "torn map 2" in said
    pairs = load_session(tmp_path / "worst.png.yaml")[0].figure.pairs
    assert [pair.label for pair in pairs] == ["overlap too small", "torn map", ""]
    assert Image.open(tmp_path / "worst.png").width == 2400
    summary = json.loads((tmp_path / "report" / "summary.json").read_text())[maps.name]
    assert summary["measures_of"]["isometry"]["dirichlet"] == 1
    assert 0.9 < summary["measures_of"]["truth"]["dirichlet"] < 1.3 < summary["dirichlet"]
    status, _, refusal = cli("evaluate", benchmark_folder, "--map", maps, "--sheet", "worst.png")
    assert status and "exists" in refusal


@pytest.mark.parametrize("heights", [[0.9], [0.1], [0.05, 0.2, 0.5, 0.95], np.linspace(0.05, 1, 8), None])
def test_no_curve_runs_through_its_legend(bench, tmp_path, monkeypatch, heights):
    figures, report = [], bench.failures.report
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: (figures.append(figure), path.touch()))
    if heights is None:
        write_sizes({"own": Sweep(SIZES, (85.0,) * len(SIZES), (10.0,) * len(SIZES))}, tmp_path / "plot.pdf")
    else:
        row = report.rows[0]
        rising = (row.score.measured + row.score.unmeasured) * np.linspace(0, 4, 40).clip(max=1)
        rows = [replace(row, method=f"method {h:.2f}", score=replace(row.score, within=h * rising)) for h in heights]
        plot_pck(replace(report, methods={row.method: {} for row in rows}, rows=rows), tmp_path / "plot.pdf")
    (figure,), (axes,) = figures, figures[0].axes
    figure.draw_without_rendering()
    box = (axes.get_legend() or figure.legends[0]).get_window_extent()
    assert figure.bbox.padded(1).count_contains(box.corners()) == 4 and axes.bbox.height > 1.5 * figure.dpi
    for line in axes.lines:
        points = axes.transData.transform(line.get_xydata())
        assert not box.count_contains(np.linspace(points[:-1], points[1:], 30).reshape(-1, 2))


def test_the_echos_scale_stays_until_it_is_fitted_again(pair_files):
    bench = opened(*pair_files, session=Session(columns=(Column(checkpoint="psmal-xyz"),)))
    bench.show("echo")
    top = settle(bench).pair.board.legends[0].bars[0].high
    bench.pair.tune(neighbours=1, temperature=0.3)
    assert settle(bench).pair.board.legends[0].bars[0].high == top
    bench.fit_echo_scale()
    assert float(bench.pair.board.legends[0].bars[0].high) < float(top) / 2


@pytest.mark.skipif(bool(MISSING), reason=f"needs {' and '.join(MISSING)}")
def test_from_the_sheet_to_a_brushed_pair_in_the_window(bench, benchmark_folder, maps, tmp_path):
    save_session(Session(columns=(Column(map=str(maps)),), dataset=str(benchmark_folder)), tmp_path / "s.yaml")
    with virtual_display() as display, Driver(display, tmp_path, "s.yaml") as window:
        window.until(lambda state: len(state["entries"]) == 6)
        assert "Coverage" in window.click("##measure")["widgets"]
        assert "Coverage" not in window.key("Escape")["widgets"]
        assert "1. overlap too small" in window.click("Worst 12")["texts"]
        window.click("##sheet 1")
        assert "3.off" in window.matched()["session"]["inputs"]["a"]
        points = window.click("By confidence")["plots"]["##3"]
        window.click_at(*max(points, key=lambda point: point[1]))
        assert "2.off" in window.matched()["session"]["inputs"]["a"]

        window.click("Map")
        window.click("Add overlap")
        window.drag(window.point_on(0, 0.2), window.point_on(0, 0.8))
        state = window.matched()
        assert state["session"]["inputs"]["overlap_a"]["added"] and "Added on A##0" in state["widgets"]
        assert {"true map", "ideal"} <= set(state["texts"])
        window.key("v")
        assert len(window.matched()["cells"]) == 4
    assert "Traceback" not in window.log.read_text()
