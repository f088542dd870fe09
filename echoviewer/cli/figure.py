import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from echomatch_core.errors import InputError
from echoviewer.cli import options
from echoviewer.cli.console import progress_bars

if TYPE_CHECKING:
    from echoviewer.compute.solved import Result
    from echoviewer.document.session import Session

SessionFile = Annotated[Path, Argument(metavar="SESSION.yaml", help="A saved session, or the one beside a figure.")]
AllowChanged = Annotated[
    bool, Option("--allow-changed", help="Go on although an input has changed since it was saved.")
]
Trust = Annotated[bool, Option("--trust", help="Run the Python files that the session names as methods.")]


def figure(
    file: SessionFile,
    out: Annotated[Path, Option(help="A .png or .pdf; a video as .mp4, .gif, .webp or a folder of frames; or a .glb.")],
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    width: Annotated[int | None, Option(help="In pixels, up to 7680. A video has 1920.")] = None,
    inches: Annotated[float | None, Option(help="The width on paper, such as 3.25 or 6.875.")] = None,
    dpi: Annotated[int | None, Option(help="With --inches.")] = None,
    style: Annotated[str | None, Option(help="paper, flat, slides or dark.")] = None,
    look: Annotated[str | None, Option(help="soft, glossy, matte or sunny.")] = None,
    light: Annotated[
        tuple[float, float] | None, Option(metavar="AROUND ABOVE", help="The lamp's direction, in degrees.")
    ] = None,
    palette: Annotated[str | None, Option(help="spectrum, pastel, vivid, dusk or xyz.")] = None,
    ghost: Annotated[bool | None, Option("--ghost/--no-ghost", help="The complete shape behind each piece.")] = None,
    body_a: Annotated[Path | None, Option(help="The complete shape of A, for its ghost.")] = None,
    body_b: Annotated[Path | None, Option(help="The complete shape of B.")] = None,
    view: Annotated[str | None, Option(help="Such as colour, checker, lines, overlap or error.")] = None,
    texture: Annotated[str | None, Option(help="In place of the checker: a picture's file, or 'numbers'.")] = None,
    motion: Annotated[str | None, Option(help="Of a video: turntable, morph, trip or sweep.")] = None,
    seconds: Annotated[float | None, Option(help="Of a video, at 30 frames a second.")] = None,
    transparent: Annotated[bool | None, Option("--transparent/--opaque")] = None,
    cells: Annotated[bool | None, Option("--cells/--no-cells", help="Also write each cell as its own PNG.")] = None,
    allow_changed: AllowChanged = False,
    trust: Trust = False,
    force: options.Force = False,
) -> None:
    """Draw a session's figure or video, with no display. Options replace the session's own settings."""
    from echomatch_core.schema import validated
    from echoviewer.document.files import code_in
    from echoviewer.document.outputs import is_video
    from echoviewer.document.session import Session
    from echoviewer.figures.export import export_figure

    stored = checked_session(file, allow_changed, trust or bool(checkpoint or method))
    given: dict[str, object] = {"look": look}
    given |= {"inches": inches, "dpi": dpi, "style": style, "transparent": transparent, "cells": cells}
    given |= {"light": light, "ghost": ghost, "texture": texture, "motion": motion, "seconds": seconds}
    if bodies := [{"side": side, "file": str(own)} for side, own in (("a", body_a), ("b", body_b)) if own]:
        given |= {"bodies": (*stored.figure.bodies, *bodies), "ghost": ghost is not False}
    size = {} if width is None else {"video_width": width} if is_video(out) else {"width": width, "inches": None}
    settings = vars(stored.figure) | size | {key: value for key, value in given.items() if value is not None}
    view = view or ("checker" if texture and stored.display.view != "carried" else None)
    display = vars(stored.display) | {key: value for key, value in (("palette", palette), ("view", view)) if value}
    columns = options.columns(checkpoint, None, None, methods=method) if checkpoint or method else stored.columns
    session = validated(
        Session, vars(stored) | {"figure": settings, "display": display, "columns": columns}, "The options"
    )
    if (own := session.shown_collection) and (checkpoint or method):
        members = own.members.changed(method=options.collection_method(columns, True), folder=None)
        session = session.changed(collection=own.changed(members=members))
    elif not trust and code_in(session.changed(columns=())):
        raise InputError(f"{file}: would run its collection's method. If you trust that code, give --trust.")
    drawn: list[Result] = []
    with progress_bars() as progress:
        as_stored = session == stored
        written = export_figure(
            session, out, force, None, progress, source=file, as_stored=as_stored, tell=drawn.append
        )
    more = sum(path.suffix == ".png" for path in written[1:])
    named, kind = written[: len(written) - more], "frames" if is_video(out) else "cells"
    print(f"Wrote {', '.join(map(str, named))}" + (f" and {more} {kind}" if more else ""))
    report_doubts(drawn)


def report_doubts(results: "Iterable[Result]") -> None:
    """Each match's warning. If a method of the user's has failed, so does the command, now that the rest is done."""
    said = [
        ("error", own.label, own.fault) if own.fault else ("warning", own.label, own.match.warning) for own in results
    ]
    for kind, label, words in dict.fromkeys(said):
        if words:
            print(f"{kind}: {label}: {words}", file=sys.stderr)
    if any(kind == "error" for kind, *_ in said):
        raise Exit(1)


def checked_session(file: Path, allow_changed: bool, trust: bool) -> "Session":
    """A bundled checkpoint changes with the release, which is no reason to refuse a session."""
    from echoviewer.document.files import code_in, is_built_in, load_session

    session, changed = load_session(file)
    if (code := code_in(session)) and not trust:
        raise InputError(f"{file}: would run {' and '.join(code)}. If you trust that code, give --trust.")
    if (own := [name for name in changed if not is_built_in(name)]) and not allow_changed:
        raise InputError(
            f"{', '.join(own)}: changed since {file} was saved. To go on all the same, give --allow-changed."
        )
    for name in changed:
        print(f"warning: {name} has changed since {file} was saved.", file=sys.stderr)
    return session
