"""A figure's light, its idioms, its insets and its grid."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import echoviewer
from echomatch_core import InputError, Shape
from echomatch_core.datasets.cuts import plane_cut
from echomatch_core.io.gltf import Gltf
from echomatch_core.progress import silent
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.files import save_off
from echoviewer.document.files import load_session, save_session
from echoviewer.document.session import Column, FigurePair, Session, as_pose
from echoviewer.figures.composing import compose
from echoviewer.figures.drawing import Drawing, Moment
from echoviewer.figures.export import export_figure, figure_picture, preview
from echoviewer.figures.layout import Posed
from echoviewer.figures.render.model import vertex_places
from echoviewer.views.boards import Board, Cell
from echoviewer.views.painting import PLAIN, Painting
from echoviewer.views.poses import TILT, turn
from echoviewer.views.surfaces import form
from echoviewer.workbench import figure_editing as editing

from builders import sphere
from window_driver import MISSING, Driver, virtual_display

BALL = sphere(3)
FRONT = as_pose(turn(0, TILT))
BARE = {"labels": False, "scores": False, "legend": False}


@pytest.fixture(scope="module")
def balls(tmp_path_factory):
    """A cut ball and a whole one, with the true map and others that are ever more turned."""
    folder = tmp_path_factory.mktemp("balls")
    piece, origins = plane_cut(BALL, np.array([1.0, 0, 0]), -0.45)
    save_off(piece, folder / "piece.off")
    save_off(BALL, folder / "whole.off")
    for number in range(8):
        turned = BALL.vertices[origins] @ turn(1, 0.2 * number).T
        np.savetxt(folder / f"map{number}.txt", (turned @ BALL.vertices.T).argmax(axis=1), "%d")
    return folder


def session_of(balls, maps=(0,), display=None, **figure):
    inputs = {"a": str(balls / "piece.off"), "b": str(balls / "whole.off"), "truth": str(balls / "map0.txt")}
    return Session(
        inputs=inputs | {"truth_base": 0},
        columns=[Column(map=str(balls / f"map{number}.txt"), base=0) for number in maps],
        display={"poses": (FRONT, FRONT)} | (display or {}),
        figure={"width": 400, "notes": False} | figure,
    )


def drawing_of(session):
    composition = compose(session, None, Cache(), silent)
    return Drawing(composition.board, composition.pairs, session.figure, session.figure.width, draft=True)


def alone(shape, painting=PLAIN, **figure):
    """The drawing of one shape, and its RGBA."""
    settings = Session(figure=BARE | {"transparent": True} | figure).figure
    board = Board({(0, 0): Cell(0, shape, painting)}, ("",), ("",), ())
    drawing = Drawing(board, [Posed((shape, shape), (np.array(FRONT),) * 2)], settings, 300, draft=True)
    return drawing, np.asarray(drawing.picture()).astype(int)


def at(drawing, picture, point):
    """The pixel of a point of the first cell's file."""
    placement = drawing.placements(Moment(drawing.board))[0, 0]
    base = form(placement.shape)
    x, y, _ = placement.project((np.array([point]) - base.middle) / base.radius)[0]
    return picture[int(y), int(x)]


def legend_of(drawing):
    return [getattr(entry, "title", None) or entry[1] for line, _ in drawing._foot.legend for entry in line]


def test_a_shadow_is_darkest_at_the_foot_and_falls_away_from_the_lamp():
    shadows = []
    for azimuth in (-70, 70):
        drawing, picture = alone(BALL, light=(azimuth, 45))
        left, foot, right = (at(drawing, picture, (x, -1, 0.3))[3] for x in (-0.8, 0, 0.8))
        assert max(left, right) < foot < 255 and not picture[[0, -1], :, 3].any() and picture[:, [0, -1], 3].max() < 3
        shadows.append(right - left)
        lit, unlit = (at(drawing, picture, (x * np.sign(azimuth), 0.3, 0.7))[:3].mean() for x in (0.65, -0.65))
        assert unlit + 25 < lit < 245  # and pale grey stays clear of the page
    assert shadows[0] > 20 and shadows[1] < -20
    assert at(*alone(BALL, shadow=False), (0.8, -0.9, 0))[3] == 0


def test_a_neighbour_takes_some_of_the_sky():
    def brightness(gap):
        points = np.concatenate([BALL.vertices, BALL.vertices + np.array([gap, 0, 0])])
        pair = Shape(points, np.concatenate([BALL.faces, BALL.faces + len(BALL)]))
        return at(*alone(pair, look="matte", light=(-60, 45)), (0.92, 0, 0.39))[:3].mean()

    assert brightness(2) < brightness(4) - 6


def test_an_inside_has_the_chosen_colour_and_its_border_a_line():
    bowl = plane_cut(BALL, np.array([0, 0, -1.0]), -0.3)[0]
    red, green, blue, _ = at(*alone(bowl, back="#e06030"), (0, 0, -1))
    assert red > 140 and red > 1.8 * green > 2.5 * blue
    lined, plain = (alone(bowl, outline=own, style="flat", points=24)[1] for own in (True, False))
    inked = [((own[..., :3].max(axis=2) < 130) & (own[..., 3] > 200)).sum() for own in (lined, plain)]
    assert inked[0] > 100 and inked[1] == 0


def test_nothing_that_has_moved_passes_through_the_floor():
    reach = np.where(BALL.vertices[:, 1:2] < -0.5, (0, -0.6, 0), 0)
    drawing, picture = alone(BALL, Painting(PLAIN.layers, moved=reach))
    (stand,) = drawing.staging.stands(drawing.board.cells[0, 0])
    drawn = drawing.staging.model(drawing.board.cells[0, 0]).surface.points
    assert (drawn @ stand.rotation.T @ stand.studio.up).min() == pytest.approx(stand.floor) and stand.floor < -1.5
    assert picture[-1, :, 3].max() < 3 and at(drawing, picture, (0, -1.5, 0))[3] == 255


def test_the_floor_meets_both_feet_of_a_shape_that_is_not_quite_level():
    points = np.concatenate([BALL.vertices, BALL.vertices + np.array([4, 0.3, 0])])
    drawing, _ = alone(Shape(points, np.concatenate([BALL.faces, BALL.faces + len(BALL)])))
    (stand,) = drawing.staging.stands(drawing.board.cells[0, 0])
    heights = (stand.solid.points @ stand.rotation.T @ stand.studio.up - stand.floor).reshape(2, -1)
    assert heights.min(axis=1).max() < 0.01


def test_a_ghost_shows_what_the_piece_lacks(balls, tmp_path):
    plain = drawing_of(session_of(balls, transparent=True, shadow=False))
    assert "complete shape" not in legend_of(plain)
    for bodies in ((), [{"file": str(balls / "whole.off")}]):  # the other shape, which is complete; and a file
        drawing = drawing_of(session_of(balls, ghost=True, bodies=bodies, transparent=True, shadow=False))
        picture = np.asarray(drawing.picture())
        assert 20 < at(drawing, picture, (-0.6, 0, 0.5))[3] < 200 and at(drawing, picture, (0.3, 0, 0.9))[3] == 255
        assert "complete shape" in legend_of(drawing) and drawing.board.cells[0, 1].ghost is None
    save_off(Shape(3 * BALL.vertices + 5, BALL.faces), tmp_path / "far.off")  # the map brings it to the piece
    session = session_of(balls, ghost=True)
    far = session.changed(inputs=session.inputs.changed(b=str(tmp_path / "far.off")))
    back = np.full(len(BALL), -1)
    back[np.loadtxt(balls / "map0.txt", int)] = np.arange(len(np.loadtxt(balls / "map0.txt")))
    np.savetxt(tmp_path / "back.txt", back, "%d")
    far = far.changed(columns=(far.columns[0].changed(map_back=str(tmp_path / "back.txt")),))
    assert_allclose(drawing_of(far).board.cells[0, 0].ghost.vertices, BALL.vertices, atol=0.1)
    with pytest.raises(InputError, match="no complete shape is known"):
        echoviewer.picture(BALL, BALL, np.arange(len(BALL)), ghost=True)


def test_the_users_picture_is_upright_and_is_carried_by_the_map(balls, tmp_path, cli):
    quarters = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], dtype=np.uint8)
    Image.fromarray(quarters.repeat(32, axis=0).repeat(32, axis=1)).save(tmp_path / "mine.png")
    session = session_of(balls, (5,), {"view": "checker"}, texture=str(tmp_path / "mine.png"), style="flat")
    drawing = drawing_of(session)
    picture, (x, y) = np.asarray(drawing.picture()), drawing.placements(Moment(drawing.board))[0, 1].origin
    assert_array_equal(picture[int(y) - 30 : int(y) + 31 : 60, int(x) - 30 : int(x) + 31 : 60, :3], quarters)
    assert_array_equal(at(drawing, picture, (-0.2, 0.4, 0.89))[:3], (0, 255, 0))  # the map turns it to the right

    (tmp_path / "old").mkdir()
    (tmp_path / "mine.png").rename(tmp_path / "old" / "mine.png")
    save_session(session_of(balls, texture=str(tmp_path / "old" / "mine.png")), tmp_path / "old" / "s.yaml")
    (tmp_path / "old").rename(tmp_path / "new")
    assert load_session(tmp_path / "new" / "s.yaml")[0].figure.texture == str(tmp_path / "new" / "mine.png")
    assert "one of the inputs" in cli("figure", "new/s.yaml", "--out", "new/mine.png", "--force")[2]
    assert "cannot be read as a picture" in cli("figure", "new/s.yaml", "--out", "f.png", "--texture", "new/s.yaml")[2]


@pytest.mark.parametrize("texture", [None, "numbers"])
def test_more_checks_are_smaller(balls, texture):
    def edges(checks):
        session = session_of(balls, (0,), {"view": "checker", "checks": checks}, texture=texture, style="flat", **BARE)
        return (
            np.abs(np.diff(np.asarray(drawing_of(session).picture())[:, 200:, :3].sum(axis=2, dtype=int))) > 60
        ).sum()

    assert edges(20) > 1.4 * edges(10)


def test_lines_are_as_many_as_asked_all_in_sight_and_cross_no_words(balls):
    drawing = drawing_of(session_of(balls, (1, 3), {"view": "lines", "lines": 9}, layout="methods", width=600))
    shot, placements = drawing.shot(), drawing.placements(Moment(drawing.board))
    assert len(shot.marks.strokes) == 9 * len(drawing.board.column_titles)
    for place, vertex in (end for link in drawing.board.links for end in (link.start, link.end)):
        assert placements[place].rotation[2] @ placements[place].shape.vertices[vertex] > 0.2
    ends = np.array([stroke.path for stroke in shot.marks.strokes])
    words = [text for text in drawing._canvas(shot)[1].texts if "error" in text.get_text()]
    assert len(words) >= 2 and min(text.get_position()[1] for text in words) > ends[..., 1].max() + 9


def test_a_click_gives_every_column_a_close_up_of_that_place(balls):
    session = session_of(balls, (2, 4), layout="methods", style="flat", width=800)
    shown = preview(session, None, Cache(), silent, 800)
    cell = shown.cells[0, 2]
    vertex = cell.vertex_at(cell.origin[0] + 0.2 * cell.scale, cell.origin[1] - 0.3 * cell.scale)
    session = session.changed(figure=editing.with_inset(session.figure, shown, cell, vertex))
    drawing = drawing_of(session)
    shot, cells = drawing.shot(), drawing.board.cells
    spots = [own.shape.vertices[own.close_ups[0].vertex] for own in cells.values()]
    assert len(spots) == len(drawing.board.column_titles) and spots[0][2] > 0.55
    assert_allclose(spots, np.tile(spots[0], (len(spots), 1)), atol=1e-6)
    picture = np.asarray(drawing.composed(shot)).astype(int)
    for frame in shot.marks.frames:
        assert frame.picture.width > 2 * frame.spot.width
        near, far = (picture[int(rect.centre[1]), int(rect.centre[0])] for rect in (frame.picture, frame.spot))
        assert np.abs(near - far).max() < 12
    with pytest.raises(InputError, match="vertex 99,999"):
        drawing_of(session_of(balls, insets=[{"vertex": 99999}]))


def test_eight_methods_are_ordered_renamed_and_deleted_and_the_best_is_bold(balls, tmp_path):
    session = session_of(balls, range(8), {"truth_column": False}, layout="methods", width=900)
    shown = preview(session, None, Cache(), silent, 600, turnable=False)
    figure = editing.with_heading(session.figure, shown, "columns", 1, hidden=True)
    figure = editing.with_heading(figure, shown, "columns", 2, title="$Ours$")
    figure = editing.with_heading(editing.moved(figure, shown, "columns", 2, 8), shown, "rows", 0, title="Balls")
    save_session(session.changed(figure=figure), tmp_path / "s.yaml")
    board = drawing_of(load_session(tmp_path / "s.yaml")[0]).board
    assert board.column_titles == ("Target", *(f"map{number}" for number in range(2, 8)), "$Ours$")
    assert board.row_titles == ("Balls",) and board.cells[0, 7].result.label == "map1"
    assert [place for place, cell in board.cells.items() if any("error" in own for own in cell.bold)] == [(0, 7)]
    with pytest.raises(InputError, match="Every row"):
        figure_picture(session.changed(figure=editing.with_heading(figure, shown, "rows", 0, hidden=True)))


def test_a_drag_turns_one_pair_and_deleting_its_row_drops_it(balls):
    session = session_of(balls, layout="methods")
    pairs = (FigurePair(inputs=session.inputs), FigurePair(inputs=session.inputs.changed(truth=None)))
    session = session.changed(figure=session.figure.changed(pairs=pairs))
    shown = preview(session, None, Cache(), silent, 500)
    cell = shown.cells[1, 0]
    spins = editing.dragged(session, shown, cell, turn(1, 1.0), alone=False)
    changed = (shown.sketched(spins) != shown.picture).any(axis=(1, 2))
    assert changed.any() and not changed[: int(cell.rect.y)].any()
    first, second = editing.turned(session, shown, cell, spins).figure.pairs
    assert first.poses is None
    assert_allclose(second.poses, turn(1, 1.0) @ np.array(cell.poses), atol=1e-6)
    assert editing.with_heading(session.figure, shown, "rows", 0, hidden=True).pairs == pairs[1:]


def test_the_legend_lists_only_what_shows(balls):
    opened, closed = as_pose(turn(1, 1.3)), as_pose(turn(1, -0.8))
    assert legend_of(drawing_of(session_of(balls, display={"view": "error", "poses": (closed, closed)}))) == [
        "geodesic error × 100",
        "no truth",
    ]
    assert "back face" in legend_of(drawing_of(session_of(balls, display={"poses": (opened, opened)})))
    only_a = {"columns": [{"name": "B", "hidden": True}]}
    assert legend_of(drawing_of(session_of(balls, display={"poses": (closed, closed)}, **only_a))) == []
    views = {"layout": "views", "views": ["colour", "error"], "columns": [{"name": "error", "hidden": True}]}
    assert not any("error" in words for words in legend_of(drawing_of(session_of(balls, **views))))


def test_a_scene_is_seen_through_its_camera_as_the_figure_is(balls, tmp_path):
    session = session_of(balls, layout="views", views=["colour", "checker", "lines"], texture="numbers", ghost=True)
    export_figure(session, tmp_path / "f.glb")
    file, drawing = Gltf.read(tmp_path / "f.glb"), drawing_of(session)
    nodes = {node["name"]: node for node in file.description["nodes"]}
    lens = file.description["cameras"][nodes["camera"]["camera"]]["orthographic"]
    to_camera = np.linalg.inv(np.reshape(nodes["camera"]["matrix"], (4, 4)).T)
    for (row, column), placement in drawing.placements(Moment(drawing.board)).items():
        node = nodes[f"r{row + 1}c{column + 1} {'AB'[row]} {drawing.board.column_titles[column]}"]
        parts = [own["attributes"] for own in file.description["meshes"][node["mesh"]]["primitives"]]
        points = np.concatenate([file.array(own["POSITION"]) for own in parts]) + node["translation"]
        seen = points @ to_camera[:3, :3].T + to_camera[:3, 3]
        pixels = (seen[:, :2] / (lens["xmag"], -lens["ymag"]) + 1) / 2 * drawing.size
        cell = drawing.board.cells[row, column]
        wanted = placement.project(vertex_places(cell.shape, cell.painting, form(cell.shape).used))[:, :2]
        assert_allclose([pixels.min(axis=0), pixels.max(axis=0)], [wanted.min(axis=0), wanted.max(axis=0)], atol=2)
        assert (
            -1e-4 < points[:, 1].min() < 0.05 and lens["znear"] < -seen[:, 2].max() < -seen[:, 2].min() < lens["zfar"]
        )
        assert ("TEXCOORD_0" if column == 1 else "COLOR_0") in parts[0]
    lights = file.description["extensions"]["KHR_lights_punctual"]["lights"]
    assert len(lights) == 3 and nodes["key"]["matrix"][8] < 0 < nodes["key"]["matrix"][9]  # above, to the left
    assert {"floor", "words", "lines"} <= nodes.keys() and len(trimesh.load_scene(tmp_path / "f.glb").geometry) > 6


@pytest.mark.skipif(bool(MISSING), reason="needs Xvfb and xdotool")
def test_the_preview_is_turned_and_clicked_and_a_video_is_saved(balls, tmp_path):
    save_session(session_of(balls, seconds=0.1, video_width=320), tmp_path / "s.yaml")
    with virtual_display() as display, Driver(display, tmp_path, "s.yaml") as window:
        window.matched()
        window.click("Export")
        window.until(lambda state: state["preview"])
        window.settled()
        poses = window.drag((1100, 380), (1160, 380))["session"]["display"]["poses"]
        assert_allclose(poses, [turn(0, TILT) @ turn(1, 0.48)] * 2, atol=0.02)
        window.settled()
        (spot,) = window.click_at(1100, 380)["session"]["figure"]["insets"]
        assert spot["side"] == "b" and np.array(poses[1])[2] @ BALL.vertices[spot["vertex"]] > 0.8
        window.click("Video")
        window.click("Save frames…")
        window.answer("film")
        window.until(lambda state: "Wrote" in (state["notice"] or ""))
    assert len(list((tmp_path / "film").glob("*.png"))) == 3


def test_a_texture_follows_the_meshs_own_coordinates(tmp_path):
    visual = trimesh.visual.TextureVisuals(uv=0.5 + 0.45 * BALL.vertices[:, [1, 0]])  # its u runs upward
    trimesh.Trimesh(BALL.vertices, BALL.faces, visual=visual, process=False).export(tmp_path / "a.obj")
    save_off(BALL, tmp_path / "b.off")
    np.savetxt(tmp_path / "map.txt", np.arange(len(BALL)), "%d")
    halves = np.array([[(255, 0, 0), (0, 0, 255)]], dtype=np.uint8)
    Image.fromarray(halves.repeat(32, axis=0).repeat(32, axis=1)).save(tmp_path / "mine.png")
    session = Session(
        inputs={"a": str(tmp_path / "a.obj"), "b": str(tmp_path / "b.off"), "cargo": "texture"},
        columns=[Column(map=str(tmp_path / "map.txt"), map_back=str(tmp_path / "map.txt"), base=0)],
        display={"view": "carried", "poses": (FRONT, FRONT)},
        figure={"width": 400, "style": "flat", "texture": str(tmp_path / "mine.png")},
    )
    picture = np.asarray((drawing := drawing_of(session)).picture())
    for x, y in (own.origin for own in drawing.placements(Moment(drawing.board)).values()):
        assert_array_equal(picture[[int(y) + 50, int(y) - 50], int(x), :3], halves[0])


def test_a_picture_leaves_the_users_own_polyscope_alone(tmp_path):
    script = """
import json, numpy as np, polyscope as ps, echoviewer
from builders import sphere
ball = sphere(2)
def draw():
    return np.asarray(echoviewer.picture(ball, ball, np.arange(len(ball)), width=200))
before = draw()
untouched = not ps.is_initialized()
ps.set_use_prefs_file(False)
ps.init("openGL_mock")
ps.set_background_color((0.1, 0.2, 0.3))
mine = ps.register_surface_mesh("shape 0", 5 * ball.vertices, ball.faces, color=(1, 0, 0))
state = lambda: (ps.get_view_as_json(), list(ps.get_background_color()), mine.is_enabled(), mine.n_vertices())
was = state()
print(json.dumps([untouched, bool((draw() == before).all()), state() == was]))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment, cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[-1] if done.stdout else "null") == [True] * 3, done.stderr.decode()


def test_the_material_loads_from_a_temporary_folder_whose_name_is_not_ascii(tmp_path, monkeypatch):
    from echoviewer.scene import material

    def as_on_windows(name, filenames):
        loaded.extend(Path(file.encode("utf-8").decode("cp1252", "replace")).read_bytes()[:10] for file in filenames)

    loaded, here = [], Path.cwd()
    (folder := tmp_path / "Zoë 王").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(material.ps, "load_blendable_material", as_on_windows)
    material.load_studio_material()
    assert loaded == [b"#?RADIANCE"] * 4 and Path.cwd() == here and not any(folder.iterdir())
