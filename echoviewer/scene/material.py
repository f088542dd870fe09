"""A soft studio light. Polyscope's own materials wash colours out, so that they no longer match a legend."""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polyscope as ps

from echomatch_core.arrays import Floats

STUDIO = "studio"
_SIZE = 128


def load_studio_material() -> None:
    """A blendable matcap is four pictures of a lit ball: red, green, blue and black."""
    x, y = np.meshgrid(np.linspace(-1, 1, _SIZE), np.linspace(1, -1, _SIZE))
    normals = np.stack([x, y, np.sqrt((1 - x**2 - y**2).clip(min=0))], axis=-1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)

    def facing(*direction: float) -> Floats:
        return normals @ direction / np.linalg.norm(direction)

    key, fill = ((facing(-0.45, 0.65, 0.7) + 0.2) / 1.2).clip(min=0), facing(0.8, -0.1, 0.5).clip(min=0)
    diffuse = (0.2 + 0.72 * key**1.25 + 0.16 * fill + 0.1 * normals[..., 2]) * (0.72 + 0.28 * normals[..., 2] ** 0.6)
    gloss = 0.05 * facing(-0.25, 0.36, 0.93).clip(min=0) ** 28
    # On Windows, Polyscope opens no path that is not ASCII, and the temporary folder's holds the user's name.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        files = [Path(f"{name}.hdr") for name in "rgbk"]
        for file, tint in zip(files, (*np.eye(3), np.zeros(3)), strict=True):
            file.write_bytes(_radiance(diffuse[..., None] * tint + gloss[..., None]))
        ps.load_blendable_material(STUDIO, filenames=[str(file) for file in files])


def _radiance(picture: Floats) -> bytes:
    """The flat form of the RGBE format, whose range lets a colour be lit past its own brightness."""
    exponents = np.frexp(picture.max(axis=-1, keepdims=True).clip(min=1e-6))[1]
    pixels = np.concatenate([picture * 256 / np.exp2(exponents), exponents + 128], axis=-1)
    return f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y {_SIZE} +X {_SIZE}\n".encode() + pixels.astype(np.uint8).tobytes()
