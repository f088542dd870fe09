"""Starting Polyscope, with one fixed orthographic camera."""

import ctypes
import sys

import numpy as np

from echomatch_core.errors import InputError

_FIELD_OF_VIEW = 45.0
_LIBRARIES = "On Debian or Ubuntu: sudo apt-get install libgl1 libegl1 libx11-6"


class NoDisplay(InputError):
    """There is no screen to open a window on."""


def start_polyscope(width: int, height: int, offscreen: bool) -> None:
    """Afterwards the view is two world units high, about the origin, and seen from +z."""
    try:
        if sys.platform == "linux":
            ctypes.CDLL("libGL.so.1")  # without it, opening a window crashes the process
        import polyscope as ps
    except (OSError, ImportError) as error:
        raise InputError(f"Drawing needs OpenGL, and a library is missing: {error}. {_LIBRARIES}") from error
    from echoviewer.scene.material import load_studio_material

    ps.set_program_name("echoviewer")
    ps.set_use_prefs_file(False)
    ps.set_verbosity(0)
    ps.set_errors_throw_exceptions(True)
    ps.set_build_default_gui_panels(False)
    ps.set_open_imgui_window_for_user_callback(False)
    ps.set_window_size(width, height)
    ps.set_allow_headless_backends(offscreen)
    try:
        ps.init()
    except RuntimeError as error:
        if offscreen:
            raise InputError(f"Drawing needs a display or EGL, and neither works. {_LIBRARIES}") from error
        raise NoDisplay("There is no display to open a window on.") from error

    load_studio_material()
    ps.set_ground_plane_mode("none")
    ps.set_frame_tick_limit_fps_mode("ignore_limits")
    ps.set_do_default_mouse_interaction(False)
    ps.set_background_color((1, 1, 1, 0 if offscreen else 1))
    ps.set_automatically_compute_scene_extents(False)
    ps.set_length_scale(0.5 / np.tan(np.radians(_FIELD_OF_VIEW / 2)))
    ps.set_bounding_box((-1, -1, -1), (1, 1, 1))
    ps.set_vertical_fov_degrees(_FIELD_OF_VIEW)
    ps.look_at((0, 0, 12), (0, 0, 0))
    ps.set_navigation_style("none")
    ps.set_view_projection_mode("orthographic")
