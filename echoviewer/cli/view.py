from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import many, options
from echoviewer.cli.console import progress_bars
from echoviewer.cli.figure import Trust, figure, report_doubts

if TYPE_CHECKING:
    from echoviewer.document.session import Session
    from echoviewer.panels.launch import Launch

Screenshot = Annotated[Path | None, Option(metavar="F.png", help="Write the opening view as a figure, and exit.")]


def view(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[A B ...]",
            help="Two meshes or more; or a folder of them, a session, saved match, collection, dataset, batch or run.",
        ),
    ] = None,
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    refine: options.Refine = None,
    mirror: options.Mirror = False,
    truth: options.TruthFile = None,
    truth_back: options.TruthBack = None,
    truth_base: options.TruthBase = None,
    scale: options.Scale = None,
    maps: options.Maps = None,
    map_back: options.MapsBack = None,
    mask: options.Masks = None,
    mask_back: options.MasksBack = None,
    map_base: options.MapBase = None,
    neighbours: options.Neighbours = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    crop_a: options.CropA = None,
    crop_b: options.CropB = None,
    features_a: options.FeaturesA = None,
    features_b: options.FeaturesB = None,
    device: options.Device = None,
    screenshot: Screenshot = None,
    trust: Trust = False,
    force: options.Force = False,
) -> None:
    """Open the window, with two shapes, with many, or empty. With no display, write a picture instead."""
    files = files or []
    window = launched(device, screenshot, for_a_pair=len(files) in (1, 2) and all(map(Path.is_file, files)))
    from echomatch_core.schema import validated
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.session import MOST_COLUMNS, Column, Many, Session

    if gone := [path for path in files if not path.exists()]:
        hint = "" if gone[0].suffix or gone[0] != files[0] else " Nor is it a command: see 'echoviewer --help'."
        raise InputError(f"{gone[0]}: does not exist.{hint}")
    columns = options.columns(
        checkpoint, maps, map_base, methods=method, refine=refine, map_back=map_back, mask=mask, mask_back=mask_back
    )
    if len(files) > 2 or any(path.is_dir() for path in files):
        from echoviewer.document.members import holds_shapes, members_of

        if len(files) > 1 or holds_shapes(files[0]):
            many.refuse("a collection", truth=truth, truth_back=truth_back, scale=scale, mirror=mirror)
            many.refuse("a collection", crop_a=crop_a, crop_b=crop_b, features_a=features_a, features_b=features_b)
            many.refuse("a collection", neighbours=neighbours, temperature=temperature, geodesic=geodesic)
            members = members_of(files, options.collection_method(columns, bool(checkpoint or method)))
            return show(Session(collection=Many(members=members)), None, window, screenshot, force)
    if len(files) == 1 and _is_saved_match(files[0]):
        columns = (Column(map=str(files[0]), label="saved match"), *(columns if checkpoint or method or maps else ()))
        files = files * 2
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"{len(columns)} checkpoints and maps were given, and {MOST_COLUMNS} columns fit.")

    paths = {"truth": truth, "truth_back": truth_back, "features_a": features_a, "features_b": features_b}
    given = {name: options.text(path) for name, path in paths.items()} | {"truth_base": truth_base, "scale": scale}
    inputs = None
    if len(files) == 2:
        crops = {"crop_a": options.packed_crop(files[0], crop_a), "crop_b": options.packed_crop(files[1], crop_b)}
        inputs = validated(
            Inputs, {"a": str(files[0]), "b": str(files[1]), "mirror": mirror} | given | crops, "The options"
        )
    elif any(value is not None for value in given.values()) or crop_a or crop_b or mirror:
        raise InputError("A truth, a scale, a crop, a mirror or features were given, so two meshes are needed.")
    session = Session(inputs=inputs, columns=columns, echo=options.echo_settings(neighbours, temperature, geodesic))
    if len(files) == 1 and files[0].suffix.lower() in (".yaml", ".yml") and session != Session():
        raise InputError(
            f"{files[0]}: a session has its own checkpoints and settings. Edit it, or change them in the window."
        )
    show(session, files[0] if len(files) == 1 else None, window, screenshot, force, trust)


def _is_saved_match(path: Path) -> bool:
    from echomatch_core.matching.match import is_saved_match  # slow, and the window has yet to appear

    return is_saved_match(path)


def launched(device: str | None, screenshot: Path | None, for_a_pair: bool) -> "Launch | None":
    """The window's processes, which start before anything slow is imported; None if a picture is asked for."""
    options.use_device(device)
    if screenshot:
        return None
    from echoviewer.panels.launch import Launch

    return Launch(for_a_pair)


def show(
    session: "Session",
    also: Path | None,
    window: "Launch | None",
    screenshot: Path | None,
    force: bool,
    trust: bool = False,
) -> None:
    if window:
        from echoviewer.scene.probe import NoDisplay

        try:
            return window.run(session, also, trust)
        except NoDisplay as reason:
            print(f"{reason}, so a picture takes the window's place.")
    from echoviewer.document.outputs import free_name

    if also and also.suffix.lower() in (".yaml", ".yml"):
        return figure(
            also, screenshot or free_name(Path(f"{also.name.partition('.')[0]}.png")), trust=trust, force=force
        )
    if session.collection:
        from echoviewer.figures.export import export_figure

        with progress_bars() as progress:
            written = export_figure(session, screenshot or free_name(Path("collection.png")), force, progress=progress)
        return print(f"Wrote {written[0].absolute()}")
    if session.inputs is None:
        raise InputError("A picture needs two meshes: echoviewer A B, or echoviewer demo.")
    stems = dict.fromkeys(Path(name).stem.partition(":")[0] for name in (session.inputs.a, session.inputs.b))
    _write_picture(session, screenshot or free_name(Path(f"{'_'.join(stems)}.png")), force)


def _write_picture(session: "Session", out: Path, force: bool) -> None:
    from echoviewer.compute.solved import Request
    from echoviewer.compute.solving import solve
    from echoviewer.document.files import input_paths
    from echoviewer.document.outputs import check_outputs
    from echoviewer.figures.export import export_figure

    assert session.inputs is not None
    check_outputs([out], input_paths(session), force)
    solved = solve(Request.of(session, session.inputs), Cache())
    print(f"Wrote {export_figure(session, out, force, solved)[0].absolute()}")
    report_doubts(solved.results)
