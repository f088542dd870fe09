"""A picture in place of the checkerboard: the user's own, or a numbered grid."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from echomatch_core.errors import InputError
from echomatch_core.shapes.clouds import area_of
from echoviewer.document.figure import NUMBERS, Palette
from echoviewer.document.session import USUAL_CHECKS
from echoviewer.figures.render.model import textured
from echoviewer.views.attributes import attribute_values
from echoviewer.views.boards import Cell
from echoviewer.views.colours import wheel_colours
from echoviewer.views.paintings import carried_points
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import form

_SQUARES, _SQUARE = 10, 160  # of the numbered grid, along a side; and the pixels of each
_NUMBERED = 1.35  # checks across a numbered square, which must be large enough to read
_LARGEST = 4096  # pixels


def texture_picture(name: str, palette: Palette) -> np.ndarray:
    """RGB bytes. What is clear in a file is white."""
    if name == NUMBERS:
        return _numbered_grid(palette)
    try:
        with Image.open(name) as file:
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip
                picture = Image.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
            picture = picture.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{name}: cannot be read as a picture, so it is no texture. Give a PNG or a JPEG.") from error
    picture.thumbnail((_LARGEST, _LARGEST))
    return np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB"))


@cache
def _numbered_grid(palette: Palette) -> np.ndarray:
    picture = Image.new("RGB", (_SQUARES * _SQUARE,) * 2)
    pen = ImageDraw.Draw(picture)
    font = ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans-Bold.ttf", 0.5 * _SQUARE)
    for row, column in np.ndindex(_SQUARES, _SQUARES):
        along, across = (np.array([column, -row]) / (_SQUARES - 1) * 2 + (-1, 1)) * 0.95
        colour = wheel_colours(np.array([along, across, 0]), palette)
        red, green, blue = (255 * (0.62 + 0.38 * colour if (row + column) % 2 else colour)).astype(int)
        x, y = column * _SQUARE, row * _SQUARE
        pen.rectangle((x, y, x + _SQUARE, y + _SQUARE), (red, green, blue))
        pen.text((x + _SQUARE / 2, y + _SQUARE / 2), f"{row}{column}", "#15171c", font, "mm")
    return np.asarray(picture)


def with_texture(cell: Cell, subject: Subject, picture: np.ndarray, is_numbered: bool) -> Cell:
    """A checker's picture is thrown on the target from the camera, so that it is upright there and can be read."""
    result = subject.truth if cell.is_truth else cell.result
    attribute, poses = subject.solved.attribute, subject.display.poses
    if cell.view == "carried" and attribute and attribute.kind == "texture" and result and not result.fault:
        carried = attribute_values(subject, result, cell.side)
        return replace(cell, painting=textured(cell.shape, *carried), texture=picture) if carried else cell
    if cell.view != "checker" or poses is None or (result and result.fault):
        return cell
    found = carried_points(subject, result, cell.side) if result else (cell.shape.used, cell.shape, cell.shape.vertices)
    if found is None:
        return cell
    (inside, target, points), pose = found, np.array(poses[1 - subject.source])[:2]
    flat = target.vertices[form(target).used] @ pose.T
    aspect = np.array([picture.shape[1] / picture.shape[0], 1])
    side = (
        _SQUARES * _NUMBERED * np.sqrt(area_of(target))
        if is_numbered
        else USUAL_CHECKS * (np.ptp(flat, axis=0) / aspect).max()
    )
    places = (
        0.5 + (points @ pose.T - (flat.min(axis=0) + flat.max(axis=0)) / 2) / aspect * subject.display.checks / side
    )
    return replace(cell, painting=textured(cell.shape, inside, places), texture=picture)
