"""A saved match with its meshes and features: all that a window needs, with no checkpoint at hand."""

import io
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.matching.match import Match, is_saved_match, read_saved
from echomatch_core.shapes.crop import crop
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape


def save_match(path: Path, match: Match, shapes: tuple[Shape, Shape], meshes: bool = True) -> None:
    """`Match.save`, with where the uncropped `shapes` lie; with `meshes`, those and any embeddings too."""
    match.save(path, _extras(path, shapes, meshes), features=meshes)


def saved_bytes(path: Path, match: Match, shapes: tuple[Shape, Shape], meshes: bool = True) -> bytes:
    """What `save_match` would write there."""
    match.write(content := io.BytesIO(), _extras(path, shapes, meshes), features=meshes)
    return content.getvalue()


def _extras(path: Path, shapes: tuple[Shape, Shape], meshes: bool) -> dict[str, np.ndarray]:
    if path.exists() and not is_saved_match(path):
        raise InputError(f"{path}: exists, and is not an earlier match. Choose another name.")
    extras: dict[str, np.ndarray] = {}
    for side, shape in zip("ab", shapes, strict=True):
        file = Path(shape.name).absolute()
        places = (
            [str(file), os.path.relpath(file, path.absolute().parent)] if file.drive == path.absolute().drive else []
        )
        extras[f"file_{side}"] = np.array(places or [str(file)])
        if meshes:
            extras |= {f"vertices_{side}": shape.rows, f"faces_{side}": shape.faces}
    return extras


def saved_shape(path: Path, side: str) -> Shape:
    """Shape "a" or "b" of a saved match, cropped as it was: from within it, or else from its own file."""
    stored = read_saved(path)
    name = json.loads(str(stored["provenance"])).get("shapes", [{}, {}])["ab".index(side)].get("name", side)
    if f"vertices_{side}" in stored:
        shape = Shape(stored[f"vertices_{side}"], stored[f"faces_{side}"], name=name)
    else:
        places = [path.parent / place for place in stored.get(f"file_{side}", [name])]
        places.append(path.parent / Path(name).name)
        if not (found := [place for place in places if place.is_file()]):
            raise InputError(
                f"{path}: its shape {name} is not on this machine. Put it beside the match, or match with "
                "--features, which stores the meshes too."
            )
        shape = load_shape(found[0])
    return _as_cropped(shape, Match.load(path), "ab".index(side))


def _as_cropped(shape: Shape, match: Match, side: int) -> Shape:
    """A shape of another count is left for its checksum to refuse."""
    removed = match.cropped(side)
    return crop(shape, removed) if len(removed) == len(shape) else shape


def as_matched(match: Match, a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """Two whole shapes, cropped as they were in the match. Its checksums tell which was which."""
    for sides in ((0, 1), (1, 0)):
        with suppress(InputError):  # the other shape's crop may leave nothing
            shapes = _as_cropped(a, match, sides[0]), _as_cropped(b, match, sides[1])
            if all(map(match.is_of, sides, shapes)):
                return shapes
    return a, b
