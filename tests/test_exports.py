"""Figures, and data for other programs."""

import re
import shutil
import zlib

import numpy as np
import pytest
import trimesh
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import echoviewer
from echomatch_core import InputError, load_shape
from echomatch_core.datasets.maps import read_map
from echomatch_core.matching.checkpoints import checkpoint_file
from echoviewer.document.files import save_session
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Figure, FigurePair, Session
from echoviewer.figures.drawing import Drawing
from echoviewer.figures.export import export_figure


@pytest.fixture
def session(pair_files, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    return Session(inputs=Inputs(a=str(pair_files[0]), b=str(pair_files[1])), figure=Figure(width=500))


def pixels(path):
    return np.asarray(Image.open(path)).astype(int)


def test_a_figure_is_drawn_again_from_its_session_and_for_a_new_model(cli, session, tmp_path):
    own = shutil.copy(checkpoint_file("default"), tmp_path / "mine.safetensors")
    shutil.copy(checkpoint_file("psmal-xyz"), tmp_path / "next.safetensors")
    export_figure(session.changed(columns=(Column(checkpoint=str(own)),)), tmp_path / "f.png")
    assert cli("figure", "f.png.yaml", "--out", "g.png")[0] == 0
    assert_array_equal(pixels(tmp_path / "g.png"), pixels(tmp_path / "f.png"))

    text = (tmp_path / "f.png.yaml").read_text()
    (tmp_path / "new.yaml").write_text(text.replace("checkpoint: mine", "checkpoint: next"))
    assert cli("figure", "new.yaml", "--out", "h.png")[0] == 0
    old, new = pixels(tmp_path / "f.png"), pixels(tmp_path / "h.png")
    assert old.shape == new.shape and (old != new).any()
    assert ((old.min(axis=2) < 250) == (new.min(axis=2) < 250)).mean() > 0.98

    shutil.copy(tmp_path / "next.safetensors", own)
    status, _, errors = cli("figure", "f.png.yaml", "--out", "i.png")
    assert status == 2 and "mine.safetensors: changed" in errors
    assert cli("figure", "f.png.yaml", "--out", "f.png", "--force", "--allow-changed")[0] == 0
    assert (tmp_path / "f.png.yaml").read_text() == text


def test_transparency_has_no_halo_and_the_flat_style_is_true_to_the_legend(session, tmp_path):
    figure = Figure(width=700, transparent=True, style="flat", labels=False, scores=False, legend=False)
    export_figure(session.changed(figure=figure, display=session.display.changed(view="hits")), tmp_path / "f.png")
    picture = pixels(tmp_path / "f.png")
    alpha = picture[..., 3]
    assert alpha[0, 0] == 0 and alpha.max() == 255
    edge = picture[(alpha > 60) & (alpha < 200)][:, :3]
    blue = edge[edge[:, 2] - edge[:, 0] > 60]
    assert len(blue) > 50
    assert_allclose(np.median(blue, axis=0), (0x2F, 0x7F, 0xC1), atol=3)
    rows = np.flatnonzero(alpha.any(axis=1))
    assert rows[0] < 8 and rows[-1] > len(alpha) - 16


def test_a_pdf_has_its_size_and_real_text(session, tmp_path):
    columns = (Column(checkpoint="default", label="$x_1$ & {y}"), Column(checkpoint="psmal-xyz"))
    figure = Figure(inches=3.25, dpi=150, layout="methods")
    export_figure(session.changed(columns=columns, figure=figure), tmp_path / "f.pdf")
    content = (tmp_path / "f.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)[1]) == pytest.approx(3.25 * 72, abs=0.1)
    assert b"/FontFile2" in content and b"/Type3" not in content
    drawn = zlib.decompress(re.search(rb"stream\n(.*?)\nendstream", content, re.DOTALL)[1])
    words = b"".join(re.findall(rb"\(((?:\\.|[^)\\])*)\)", drawn, re.DOTALL)).replace(b"\0", b"")
    assert b"$x_1$ & {y}" in words and b"IoU" in words and b"outside the overlap" in words


@pytest.mark.parametrize(("layout", "cells"), [("methods", 6), ("views", 8)])
def test_a_grid_of_pairs_and_its_cells(session, benchmark_folder, layout, cells, tmp_path):
    shapes = benchmark_folder / "shapes"
    pairs = tuple(FigurePair(inputs=Inputs(a=str(shapes / f"a{n}.off"), b=str(shapes / f"b{n}.off"))) for n in (1, 2))
    figure = Figure(width=600, layout=layout, pairs=pairs, views=("lines", "error"), cells=True)
    written = export_figure(session.changed(figure=figure), tmp_path / "f.png")
    assert len(written) == 2 + cells and all(pixels(path).min() < 200 for path in written[2:])
    assert all(pair["poses"] for pair in yaml.safe_load(written[1].read_text())["figure"]["pairs"])


def test_a_turntable_turns(session, tmp_path, monkeypatch):
    monkeypatch.setattr("echoviewer.figures.video._LOOP_FRAMES", 4)
    export_figure(session.changed(figure=Figure(width=300)), tmp_path / "t.gif")
    with Image.open(tmp_path / "t.gif") as animation:
        assert animation.n_frames == 4


def test_no_export_loses_anything(session, tmp_path, monkeypatch):
    (tmp_path / "f.png").write_text("earlier")
    with pytest.raises(InputError, match="--force"):
        export_figure(session, tmp_path / "f.png")
    (tmp_path / "link.png").symlink_to(session.inputs.a)
    with pytest.raises(InputError, match="one of the inputs"):
        export_figure(session, tmp_path / "link.png", force=True)

    def fail(drawing, shot, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Drawing, "save", fail)
    with pytest.raises(InputError, match="No space"):
        export_figure(session, tmp_path / "f.pdf")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.png", "link.png"]
    assert (tmp_path / "f.png").read_text() == "earlier"


@pytest.mark.parametrize("base", [0, 1])
def test_data_keeps_the_files_own_order(cli, session, pair_files, small_pair, small_match, base, tmp_path):
    save_session(session, tmp_path / "s.yaml")
    assert cli("export", "s.yaml", "--out", "x", "--kinds", "all", "--base", base)[0] == 0
    out, (a, b), inside = tmp_path / "x", (small_pair.a, small_pair.b), small_match.a_to_b >= 0

    assert_array_equal(np.loadtxt(out / "a_to_b.txt"), small_match.a_to_b + base)
    assert_array_equal(read_map(out / "a_to_b.txt", len(a), len(b)), small_match.a_to_b)  # it states its base
    assert_array_equal(np.loadtxt(out / "overlap_a.txt"), inside)
    table = np.loadtxt(out / "a_to_b_barycentric.txt")
    corners = b.faces[table[inside, 0].astype(int) - base]
    landings = np.einsum("pk,pkc->pc", table[inside, 1:], b.vertices[corners])
    assert np.median(np.linalg.norm(landings - small_match.a.points[inside], axis=1)) < 1e-5
    assert np.linalg.norm(landings - b.vertices[small_match.a_to_b[inside]], axis=1).mean() < 0.015  # half an edge
    assert (table[~inside, 0] == base - 1).all()
    assert_allclose(table[inside, 1:].sum(axis=1), 1, atol=1e-5)
    assert_array_equal(load_shape(out / "a_coloured.ply").vertices, a.vertices)
    assert_allclose(load_shape(out / "b_coloured.glb").vertices, b.vertices, atol=1e-6)
    coloured = np.ptp(trimesh.load(out / "a_coloured.ply", process=False).visual.vertex_colors[:, :3], axis=1) > 20
    assert_array_equal(coloured, inside)
    assert_allclose(np.load(out / "overlap_a.npy")[:, 0], small_match.overlap_a, atol=1e-4)
    assert len(np.load(out / "features_b.npy")) == len(b)
    assert "--force" in cli("export", *pair_files, "--out", "x")[2]


def test_one_call_gives_a_notebook_its_picture(session, small_pair, small_match):
    picture = echoviewer.picture(small_pair.a, small_pair.b, small_match, "error", small_pair.truth, width=400)
    assert picture.width == 400 and picture._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="in that order"):
        echoviewer.picture(small_pair.b, small_pair.a, small_match)
