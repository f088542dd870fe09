"""Which triangles stand for a shape on the screen: fewer for a very large mesh, and some for a cloud."""

from echomatch_core.arrays import Indices
from echomatch_core.shapes.clouds import as_mesh
from echomatch_core.shapes.shape import Shape

_coarse: dict[Shape, Shape] = {}


def draw_coarsely(shapes: tuple[Shape, ...], faces: tuple[Indices | None, ...]) -> None:
    """From now on this process draws the shapes with those triangles, if they have any. Figures never do."""
    for shape, own in zip(shapes, faces, strict=True):
        if own is not None and shape not in _coarse:
            _coarse[shape] = Shape(shape.vertices, own)
    for shape in [known for known in _coarse if known not in shapes]:
        del _coarse[shape]


def drawn_mesh(shape: Shape) -> Shape:
    return _coarse.get(shape) or as_mesh(shape)
