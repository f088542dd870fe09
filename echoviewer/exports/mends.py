"""A shape in the colours of its mends, for any viewer."""

from collections.abc import Sequence
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.io.writing import ply_bytes
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy
from echoviewer.exports.carried import write_files
from echoviewer.views.mends import mend_colours

_KEY = "yellow is smoothed, green is welded, orange has cut faces, blue is hidden, red is stray and purple invalid"


def write_mends(shape: Shape, inputs: Sequence[Path], out: Path, force: bool) -> str:
    """Says where it went, and what its colours mean."""
    name = Path(shape.name).name
    if len({file.resolve() for file in inputs if file.name == name}) > 1:
        raise InputError(f"{shape.name}: another of the files has its name. Check them into different folders.")
    content = ply_bytes(shape, mend_colours(working_copy(shape, "centred")))
    (file,) = write_files({f"{name}.mends.ply": content}, inputs, out, force)
    return f"Wrote {file}: {_KEY}."
