"""The meshes that Polyscope holds. Only what has changed is sent again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polyscope as ps

from echomatch_core.arrays import Floats
from echoviewer.scene.material import STUDIO
from echoviewer.views.colours import BACK, GAMMA, MARK
from echoviewer.views.placement import Placement
from echoviewer.views.surfaces import Surface

_DEEPEST = 11.0  # world units either side of the origin that the camera sees


@dataclass(eq=False)
class _Held:
    surface: Surface
    view: tuple[object, ...] = ()
    clipped: bool = False


class Stage:
    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        self._changed = changed
        self._held: list[_Held] = []

    def show(self, items: Sequence[tuple[Surface, Placement]], size: tuple[float, float], line: float = 1.3) -> None:
        """`size` is the whole viewport's and `line` an outline's radius, in the placements' pixels."""
        while len(self._held) > len(items):
            self._remove(len(self._held) - 1)
            self._held.pop()
            self._changed()
        for index, (surface, placement) in enumerate(items):
            if index == len(self._held) or self._held[index].surface is not surface:
                self._register(index, surface)
                self._held[index : index + 1] = [_Held(surface)]
            view = (placement.rect, placement.rotation.tobytes(), placement.scale, placement.origin, size)
            if self._held[index].view != view:
                self._held[index].view = view
                self._place(index, placement, size, line)
                self._changed()

    def _remove(self, index: int) -> None:
        ps.remove_surface_mesh(f"shape {index}", error_if_absent=False)
        ps.remove_curve_network(f"outline {index}", error_if_absent=False)

    def _register(self, index: int, surface: Surface) -> None:
        name, colours = f"shape {index}", (surface.colours**GAMMA).astype(np.float32)
        old = self._held[index].surface if index < len(self._held) else None
        ps.remove_curve_network(f"outline {index}", error_if_absent=False)
        if old and len(old.points) == len(surface.points) and np.array_equal(old.faces, surface.faces):
            ps.get_surface_mesh(name).get_quantity_buffer("colours", "colors").update_data(colours)
        else:
            back = tuple(np.array(BACK) ** GAMMA)
            options = {"smooth_shade": True, "back_face_policy": "custom", "back_face_color": back}
            mesh = ps.register_surface_mesh(name, surface.points, surface.faces, material=STUDIO, **options)
            mesh.add_color_quantity("colours", colours, enabled=True)
        self._move(index, surface, surface.points)
        if surface.outline and len(surface.outline[1]):
            ps.register_curve_network(f"outline {index}", *surface.outline, color=MARK, material="flat")

    def _move(self, index: int, surface: Surface, points: Floats) -> None:
        """The normals are ours, since Polyscope's would crease where triangles were split or clipped."""
        mesh = ps.get_surface_mesh(f"shape {index}")
        mesh.update_vertex_positions(points)
        normals = mesh.get_buffer("vertexNormals")
        normals.get_value(0)  # the buffer is empty until it is first read
        normals.update_data(surface.normals.astype(np.float32))

    def _place(self, index: int, placement: Placement, size: tuple[float, float], line: float) -> None:
        held, unit = self._held[index], 2 / size[1]
        transform = np.eye(4)
        transform[:3, :3] = placement.rotation * placement.scale * unit
        transform[:2, 3] = (np.array(placement.origin) - np.array(size) / 2) * (unit, -unit)
        transform[2] *= min(1.0, _DEEPEST / (placement.scale * unit))
        ps.get_surface_mesh(f"shape {index}").set_transform(transform)

        points, clipped = _within_cell(held.surface.points, placement)
        if clipped or held.clipped:
            self._move(index, held.surface, points)
        held.clipped = clipped
        if held.surface.outline and len(held.surface.outline[1]):
            curve = ps.get_curve_network(f"outline {index}")
            nodes = _within_cell(held.surface.outline[0], placement)[0]
            curve.update_node_positions(nodes @ transform[:3, :3].T + transform[:3, 3] + (0, 0, 3 * line * unit))
            curve.set_radius(line * unit, relative=False)


def _within_cell(points: Floats, placement: Placement) -> tuple[Floats, bool]:
    """Polyscope has one viewport, so what would leave its cell is pressed flat against the cell's edge."""
    rect, projected = placement.rect, placement.project(points)
    shift = projected.clip((rect.x, rect.y, -np.inf), (rect.right, rect.bottom, np.inf)) - projected
    return points + shift * (1, -1, 1) / placement.scale @ placement.rotation, bool(shift.any())
