"""Which triangles stand for a shape on the screen: fewer for a very large mesh, and some for a cloud."""

from echomatch_core.arrays import Indices
from echomatch_core.shapes.clouds import as_mesh
from echomatch_core.shapes.shape import Shape


def draw_coarsely(shape: Shape, faces: Indices | None) -> None:
    """From now on this process draws the shape with those triangles, if it has any. Figures never do."""
    if faces is not None and draw_coarsely not in shape.derived:
        shape.derived[draw_coarsely] = Shape(shape.vertices, faces)


def drawn_mesh(shape: Shape) -> Shape:
    return shape.derived.get(draw_coarsely) or as_mesh(shape)
