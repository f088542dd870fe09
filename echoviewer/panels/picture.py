"""A picture in a pane."""

import numpy as np
import polyscope as ps
import polyscope.imgui as im

from echoviewer.panels.theme import MUTED, packed
from echoviewer.views.placement import Rect


class Picture:
    def __init__(self, name: str) -> None:
        self._name = name
        self._uploaded: tuple[np.ndarray | None, tuple[int, int]] = (None, (0, 0))

    def draw(self, picture: np.ndarray, room: Rect, framed: bool = True) -> Rect:
        """RGB or RGBA, as large as it fits. Returns where that is."""
        from PIL import Image  # the window starts without it

        scale = min(room.width / picture.shape[1], room.height / picture.shape[0])
        size = max(1, int(picture.shape[1] * scale)), max(1, int(picture.shape[0] * scale))
        if self._uploaded[0] is not picture or self._uploaded[1] != size:
            self._uploaded = picture, size  # shrunk here, since the texture is not filtered
            fitted = np.asarray(Image.fromarray(picture).convert("RGBA").resize(size, Image.Resampling.HAMMING))
            ps.add_color_alpha_image_quantity(self._name, _over_checks(fitted), enabled=False)
        x, y = round(room.centre[0] - size[0] / 2), round(room.centre[1] - size[1] / 2)
        if framed:
            im.GetWindowDrawList().AddRect((x - 1, y - 1), (x + size[0] + 1, y + size[1] + 1), packed(MUTED, 0.5))
        im.SetCursorScreenPos((x, y))
        im.Image(im.ImTextureRef(ps.get_quantity_buffer(self._name, "colors").get_texture_native_id()), size)
        return Rect(x, y, *size)


def _over_checks(picture: np.ndarray) -> np.ndarray:
    """Opaque, with a checkerboard where the picture is clear."""
    if picture[..., 3].min() == 255:
        return picture * np.float32(1 / 255)
    rows, columns = np.indices(picture.shape[:2]) // 10
    ground, alpha = np.where((rows + columns) % 2, 0.88, 1.0)[..., None], picture[..., 3:] / 255
    colours = picture[..., :3] / 255 * alpha + ground * (1 - alpha)
    return np.dstack([colours, np.ones(picture.shape[:2])]).astype(np.float32)
