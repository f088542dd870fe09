"""A whole figure as one glTF scene, for Blender.

The camera is orthographic, so each cell can slide along its rays until it stands on the one floor, and still be seen
where the figure has it.
"""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from echomatch_core.arrays import Floats, Indices
from echomatch_core.geometry.mesh import unit
from echomatch_core.geometry.raster import facing
from echomatch_core.io.gltf import Gltf
from echoviewer.figures.drawing import Drawing, Moment
from echoviewer.figures.render.camera import BORDER
from echoviewer.figures.render.model import GHOST, GHOST_OPACITY, Model, albedo, has_border, has_texture, vertex_places
from echoviewer.figures.render.studio import fill_bearing, floor_axes, toward
from echoviewer.figures.styles import LOOKS, STYLES
from echoviewer.views.boards import Cell
from echoviewer.views.colours import GAMMA, MARK, Colour, rgb
from echoviewer.views.links import placed_links
from echoviewer.views.placement import Placement

_LUX = 683 * np.pi  # of a sun under which Blender shows a colour as it is
_LINING = 0.002  # in metres, of which the largest shape's radius is one: the back faces lie so far inside
_WIRE = 0.004  # the radius of an outline
_DISTANCE = 12  # of the camera, in sizes of the page: from there the words' shadow falls outside the picture
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_SQUARE_FACES = np.array([(0, 1, 2), (0, 2, 3)])
_UNLIT = "KHR_materials_unlit"
_LIGHTS = "KHR_lights_punctual"


class _Scene:
    def __init__(self) -> None:
        self._file = Gltf({"asset": {"version": "2.0", "generator": "echoviewer"}}, bytearray())
        self.description = self._file.description

    def add(self, kind: str, entry: dict[str, Any]) -> int:
        if entry not in (entries := self.description.setdefault(kind, [])):
            entries.append(entry)
        return int(entries.index(entry))

    def _view(self, content: bytes) -> int:
        view = {"buffer": 0, "byteOffset": len(self._file.buffer), "byteLength": len(content)}
        self._file.buffer.extend(content + bytes(-len(content) % 4))
        return self.add("bufferViews", view)

    def _accessor(self, values: np.ndarray) -> int:
        if values.ndim == 1:
            own = {"bufferView": self._view(values.astype("<u4").tobytes()), "componentType": 5125, "type": "SCALAR"}
            return self.add("accessors", own | {"count": len(values)})
        values = values.astype("<f4")
        own = {"bufferView": self._view(values.tobytes()), "componentType": 5126, "type": f"VEC{values.shape[1]}"}
        return self.add(
            "accessors", own | {"count": len(values), "min": values.min(0).tolist(), "max": values.max(0).tolist()}
        )

    def texture(self, picture: Image.Image) -> int:
        picture.save(content := io.BytesIO(), "png")
        image = self.add("images", {"bufferView": self._view(content.getvalue()), "mimeType": "image/png"})
        return self.add("textures", {"source": image})

    def material(self, name: str, colour: Colour = (1, 1, 1), roughness: float | None = 1, **more: Any) -> int:
        """With no roughness it is unlit. It may have a `texture` and an `opacity`."""
        factor = [*(channel**GAMMA for channel in colour), more.get("opacity", 1)]
        paint = {"baseColorFactor": factor, "metallicFactor": 0, "roughnessFactor": roughness or 1}
        paint |= {"baseColorTexture": {"index": more["texture"]}} if "texture" in more else {}
        own: dict[str, Any] = {"name": name, "pbrMetallicRoughness": paint}
        own |= {"alphaMode": "BLEND"} if "opacity" in more else {}
        return self.add("materials", own | ({"extensions": {_UNLIT: {}}} if roughness is None else {}))

    def part(self, material: int, faces: Indices, **attributes: Floats) -> list[dict[str, Any]]:
        """None, if it has no faces."""
        if not len(faces):
            return []
        used, renumbered = np.unique(faces, return_inverse=True)
        arrays = {name: self._accessor(values[used]) for name, values in attributes.items()}
        return [{"attributes": arrays, "indices": self._accessor(renumbered.ravel()), "material": material}]

    def mesh(self, name: str, parts: list[dict[str, Any]], place: Floats | None = None) -> None:
        if parts:
            node = {"name": name, "mesh": self.add("meshes", {"name": name, "primitives": parts})}
            self.add("nodes", node | ({} if place is None else {"translation": place.tolist()}))

    def aimed(self, name: str, axes: Floats, place: Floats, **carried: Any) -> None:
        """A camera or a lamp, whose (3, 3) columns are its right, up and back."""
        matrix = np.block([[axes, place[:, None]], [np.eye(4)[3]]])
        self.add("nodes", {"name": name, "matrix": matrix.T.ravel().tolist(), **carried})

    def as_glb(self) -> bytes:
        self.description |= {"scene": 0, "scenes": [{"nodes": list(range(len(self.description["nodes"])))}]}
        return self._file.as_glb()


class _Builder:
    def __init__(self, drawing: Drawing) -> None:
        self._drawing, self._scene, self._look = drawing, _Scene(), LOOKS[drawing.figure.look]
        self._placements, self._cells = drawing.placements(Moment(drawing.board)), drawing.board.cells
        self._axes = floor_axes(drawing.staging.level(next(iter(self._cells.values()))))  # camera to world
        self._metres = 1 / max((own.scale for own in self._placements.values()), default=drawing.size[0] / 4)
        self._half = np.array(drawing.size) * self._metres / 2
        shine = 0.25 + 0.65 / (1 + 8 * self._look.gloss)
        self._roughness = shine if STYLES[drawing.figure.style].lit else None
        self._textures: dict[int, int] = {}

    def built(self) -> bytes:
        frames = {place: self._cell(place, self._cells[place], own) for place, own in self._placements.items()}
        self._lines(frames)
        self._floor()
        self._camera_and_words()
        self._lamps()
        return self._scene.as_glb()

    def _cell(self, place: tuple[int, int], cell: Cell, placement: Placement) -> tuple[Floats, Floats]:
        """Returns the matrix and the shift that take its form into the world."""
        scene, staging, board = self._scene, self._drawing.staging, self._drawing.board
        turn = self._axes @ placement.rotation
        matrix, model, ghost = turn * placement.scale * self._metres, staging.model(cell), staging.ghost(cell)
        middle = self._axes[:, :2] @ ((np.array(placement.origin) * self._metres - self._half) * (1, -1))
        lowest = min((own.surface.points @ matrix[1]).min() for own in (model, ghost) if own) + middle[1]
        middle = middle - self._axes[:, 2] * lowest / self._axes[1, 2]

        name = " ".join(
            filter(None, (f"r{place[0] + 1}c{place[1] + 1}", board.row_titles[place[0]], board.column_titles[place[1]]))
        )
        surface = model.surface
        points, normals = surface.points @ matrix.T, _normals(model, turn)
        scene.mesh(name, self._painted(model, points, normals), middle)
        if has_border(cell.shape):
            back = scene.material("back face", staging.back, self._roughness)
            inside = scene.part(back, surface.faces[:, ::-1], POSITION=points - _LINING * normals, NORMAL=-normals)
            scene.mesh(f"{name}: back faces", inside, middle)
        wires = self._wires("outline", BORDER, model.border @ matrix.T) + self._wires(
            "ring", MARK, model.ring @ matrix.T
        )
        scene.mesh(f"{name}: outline", wires, middle)
        if ghost:
            own, normals = ghost.surface, _normals(ghost, turn)
            faint = scene.material("ghost", GHOST, self._roughness, opacity=GHOST_OPACITY)
            shell = scene.part(faint, own.faces, POSITION=own.points @ matrix.T - 3 * _LINING * normals, NORMAL=normals)
            scene.mesh(f"{name}: ghost", shell, middle)
        return matrix, middle

    def _painted(self, model: Model, points: Floats, normals: Floats) -> list[dict[str, Any]]:
        scene, faces, colours = self._scene, model.surface.faces, albedo(model.surface.colours)
        plain = scene.material("colours", roughness=self._roughness)
        if model.texture is None:
            return scene.part(plain, faces, POSITION=points, NORMAL=normals, COLOR_0=colours)
        if id(model.texture) not in self._textures:
            self._textures[id(model.texture)] = scene.texture(Image.fromarray(model.texture))
        pictured = scene.material("texture", roughness=self._roughness, texture=self._textures[id(model.texture)])
        has = has_texture(model)
        corners, places = faces[has].ravel(), model.places[has].reshape(-1, 2) * (1, -1) + (0, 1)
        own = {"POSITION": points[corners], "NORMAL": normals[corners], "TEXCOORD_0": places}
        rest = scene.part(plain, faces[~has], POSITION=points, NORMAL=normals, COLOR_0=colours)
        return scene.part(pictured, np.arange(len(corners)).reshape(-1, 3), **own) + rest

    def _wires(self, name: str, colour: Colour, ends: Floats) -> list[dict[str, Any]]:
        """A square tube along each of the (k, 2, 3) segments."""
        ends = ends[(ends[:, 0] != ends[:, 1]).any(axis=1)]
        if not len(ends):
            return []
        across = np.array([_SQUARE @ facing(along)[:2] for along in unit(ends[:, 1] - ends[:, 0])]) * _WIRE / np.sqrt(2)
        sides = np.array([(i, (i + 1) % 4, (i + 1) % 4 + 4, i + 4) for i in range(4)])[:, _SQUARE_FACES].reshape(-1, 3)
        faces = (8 * np.arange(len(ends))[:, None, None] + sides).reshape(-1, 3)
        points = (ends[:, :, None] + across[:, None]).reshape(-1, 3)
        return self._scene.part(self._scene.material(name, colour, None), faces, POSITION=points)

    def _lines(self, frames: dict[tuple[int, int], tuple[Floats, Floats]]) -> None:
        parts = []
        for link, _, seen in placed_links(self._drawing.board, self._placements):
            if link.end and not link.bold and all(seen):
                ends = [
                    frames[at][0] @ vertex_places(self._cells[at].shape, self._cells[at].painting, np.array(vertex))
                    + frames[at][1]
                    for at, vertex in (link.start, link.end)
                ]
                parts += self._wires("line", link.colour, np.array([ends]))
        self._scene.mesh("lines", parts)

    def _floor(self) -> None:
        corners = _SQUARE * self._half * 1.3 @ self._axes[:, :2].T
        corners -= np.outer(corners[:, 1] / self._axes[1, 2], self._axes[:, 2])
        paper = self._scene.material("floor", rgb(STYLES[self._drawing.figure.style].page[1:]), self._roughness and 1)
        self._scene.mesh("floor", self._scene.part(paper, _SQUARE_FACES, POSITION=corners))

    def _camera_and_words(self) -> None:
        """The words, the close-ups and the marks are a clear picture just before the camera."""
        scene, drawing, axes = self._scene, self._drawing, self._axes
        depth = 1.3 * self._half[1] / axes[1, 2] + 2
        distance = depth + _DISTANCE * 2 * self._half.max()
        lens = {"xmag": self._half[0], "ymag": self._half[1], "znear": 0.1, "zfar": distance + depth}
        camera = scene.add("cameras", {"type": "orthographic", "orthographic": lens})
        scene.aimed("camera", axes, distance * axes[:, 2], camera=camera)

        shot = drawing.shot(cells=False)
        marks = replace(shot.marks, strokes=tuple(stroke for stroke in shot.marks.strokes if stroke.bold))
        picture = scene.texture(drawing.composed(replace(shot, marks=marks), clear=True))
        corners = _SQUARE * self._half @ axes[:, :2].T + (distance - 1) * axes[:, 2]
        ink = scene.material("words", roughness=None, texture=picture, opacity=1)
        scene.mesh("words", scene.part(ink, _SQUARE_FACES, POSITION=corners, TEXCOORD_0=(_SQUARE * (1, -1) + 1) / 2))

    def _lamps(self) -> None:
        """glTF has no sky, so the fill and a lamp overhead share its light. A low fill would throw a long shadow."""
        look, bearing = self._look, self._drawing.figure.light
        lights: list[dict[str, Any]] = []
        lamps = {
            "key": (bearing, look.key),
            "fill": ((2 * fill_bearing(bearing)[0], 55), look.fill + 0.2 * look.sky),
            "sky": ((0, 90), 0.6 * look.sky),
        }
        for name, (own, strength) in lamps.items():
            direction = toward(*own)
            self._scene.aimed(name, facing(direction).T, 4 * direction, extensions={_LIGHTS: {"light": len(lights)}})
            lights.append({"name": name, "type": "directional", "intensity": _LUX * strength})
        self._scene.description |= {"extensions": {_LIGHTS: {"lights": lights}}, "extensionsUsed": [_LIGHTS, _UNLIT]}


def _normals(model: Model, turn: Floats) -> Floats:
    """glTF allows none of length 0."""
    normals = model.surface.normals @ turn.T
    return np.where(normals.any(axis=1, keepdims=True), normals, (0, 1, 0))


def figure_glb(drawing: Drawing) -> bytes:
    with drawing.staging.cache.holding():
        return _Builder(drawing).built()
