"""Opening Polyscope's window, with one fixed orthographic camera."""

import math

from echoviewer.scene.probe import NoDisplay, Probe

SIZE = (1366, 768)  # that the panels are laid out for, at a scale of 1
_LOWEST = 640  # that they can do with
_MARGINS = (40, 70)  # for its frame and title, and for the corner at which Polyscope puts it
_FIELD_OF_VIEW = 45.0


def fitted(scale: float, room: tuple[int, int] | None) -> tuple[tuple[int, int], float]:
    """The window's size, and the scale of its panels: the display's own, as far as the screen has room."""
    width, height = (
        wanted if wanted <= most else most - margin
        for wanted, most, margin in zip(
            (round(own * scale) for own in SIZE), room or (1 << 30,) * 2, _MARGINS, strict=True
        )
    )
    return (width, height), min(scale, max(1.0, min(width / SIZE[0], height / _LOWEST)))


def open_window(probe: Probe) -> None:
    """Afterwards the view is two world units high, about the origin, and seen from +z."""
    if not probe.has_display:
        raise NoDisplay("There is no display")
    try:
        import polyscope as ps
    except ImportError as error:
        raise NoDisplay(f"The window needs a library that is missing ({error})") from error
    from echoviewer.scene.material import load_studio_material

    room = probe.room()
    ps.set_program_name("echoviewer")
    ps.set_use_prefs_file(False)
    ps.set_verbosity(0)
    ps.set_errors_throw_exceptions(True)
    ps.set_build_default_gui_panels(False)
    ps.set_open_imgui_window_for_user_callback(False)
    ps.set_window_size(*fitted(1, room)[0])
    ps.init("openGL3_glfw")
    probe.close()
    size, scale = fitted(ps.get_ui_scale(), room)
    ps.set_ui_scale(scale)
    if size != tuple(ps.get_window_size()):  # to set the same one hangs
        ps.set_window_size(*size)

    load_studio_material()
    ps.set_ground_plane_mode("none")
    ps.set_frame_tick_limit_fps_mode("ignore_limits")
    ps.set_do_default_mouse_interaction(False)
    ps.set_background_color((1, 1, 1, 1))
    ps.set_automatically_compute_scene_extents(False)
    ps.set_length_scale(0.5 / math.tan(math.radians(_FIELD_OF_VIEW / 2)))
    ps.set_bounding_box((-1, -1, -1), (1, 1, 1))
    ps.set_vertical_fov_degrees(_FIELD_OF_VIEW)
    ps.look_at((0, 0, 12), (0, 0, 0))
    ps.set_navigation_style("none")
    ps.set_view_projection_mode("orthographic")
