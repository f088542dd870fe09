"""Which triangles stand for a shape on the screen: fewer for a very large mesh, and some for a cloud.

A large shape in the window also has a stand-in, which is painted and shown while its own colours are on their way.
"""

from dataclasses import dataclass, replace

from echomatch_core.arrays import Indices
from echomatch_core.shapes.clouds import area_of, as_mesh
from echomatch_core.shapes.floor import find_floor
from echomatch_core.shapes.shape import Shape, per_shape, remember
from echomatch_core.shapes.working import WorkingCopy
from echoviewer.compute.solved import Survey

_MOST_AT_ONCE = 6000  # vertices, that are painted and drawn within a frame


@dataclass(frozen=True, eq=False)
class StandIn:
    shape: Shape  # the working copy, in the file's frame
    rows: Indices  # the file's vertex at each of its own
    of_file: Indices  # its vertex for each of the file's; -1 if that is cropped


def draw_coarsely(shape: Shape, faces: Indices | None) -> None:
    """From now on this process draws the shape with those triangles, if it has any. Figures never do."""
    if faces is not None and draw_coarsely not in shape.derived:
        shape.derived.clear()  # it may have been drawn in full meanwhile
        shape.derived[draw_coarsely] = Shape(shape.vertices, faces)


def drawn_mesh(shape: Shape) -> Shape:
    return shape.derived.get(draw_coarsely) or as_mesh(shape)


def take_survey(cloud: Shape, survey: Survey) -> None:
    """This process then need not find the cloud's surface for itself."""
    draw_coarsely(cloud, survey.faces)
    remember(cloud, drawn_area, survey.area)
    remember(cloud, find_floor, survey.floor)


def give_stand_in(shape: Shape, copy: WorkingCopy) -> None:
    """If it is large, and its working copy is not."""
    if len(copy.shape) <= _MOST_AT_ONCE < len(shape) and stand_in(shape) is None:
        faces = copy.shape.faces[: 0 if shape.is_cloud else None]
        small = Shape(copy.shape.vertices * copy.unit + copy.origin, faces, name=shape.name)
        if shape.is_cloud:
            floor = (own := find_floor(shape)) and replace(own, vertices=own.vertices[copy.to_file])
            take_survey(small, Survey(copy.shape.faces, drawn_area(shape), floor))
        small.derived[whole], shape.derived[stand_in] = shape, StandIn(small, copy.to_file, copy.from_file)


def stand_in(shape: Shape) -> StandIn | None:
    return shape.derived.get(stand_in)


def whole(shape: Shape) -> Shape:
    """The shape that this one stands in for; or else itself. The two must have one frame and one set of colours."""
    return shape.derived.get(whole, shape)


@per_shape
def drawn_area(shape: Shape) -> float:
    """The same for a shape and its stand-in."""
    if whole(shape) is not shape:
        return drawn_area(whole(shape))
    return area_of(shape if shape.is_cloud else drawn_mesh(shape))
