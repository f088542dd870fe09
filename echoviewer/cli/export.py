from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import many, options
from echoviewer.cli.figure import AllowChanged, Trust, checked_session, report_doubts
from echoviewer.exports.kinds import COLLECTION_KINDS, KINDS, USUAL_KINDS, lack

_KINDS = (
    f"Any of {', '.join(KINDS)}, parted by commas; or all that the match has. Without it: {', '.join(USUAL_KINDS)}. "
    f"Of a collection: {', '.join(COLLECTION_KINDS)}."
)


def export(
    files: Annotated[list[Path], Argument(metavar="A B | SESSION.yaml | MATCH.npz | COLLECTION")],
    out: Annotated[Path, Option(help="A folder for the files.")],
    kinds: Annotated[str | None, Option(help=_KINDS)] = None,
    base: Annotated[int, Option(min=0, max=1, help="The number of the first vertex: 0 for NumPy, 1 for MATLAB.")] = 0,
    checkpoint: Annotated[
        str | None,
        Option("--checkpoint", "--method", metavar="C", help="In place of the default, or of the session's."),
    ] = None,
    refine: options.Refine = None,
    column: Annotated[int, Option(min=1, max=4, help="Which of a session's columns.")] = 1,
    allow_changed: AllowChanged = False,
    trust: Trust = False,
    force: options.Force = False,
) -> None:
    """Write maps, masks, coloured meshes and features for other programs, in the files' own vertex order."""
    from echomatch_core.matching.match import is_saved_match
    from echoviewer.compute.gathered import CollectionRequest
    from echoviewer.compute.solved import Request
    from echoviewer.compute.solving import solve
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.members import members_of
    from echoviewer.document.session import Column, Display, Many
    from echoviewer.exports.data import export_data
    from echoviewer.views.wording import confidence_words

    if len(files) > 2 or files[0].is_dir():
        members = members_of(
            files,
            options.collection_method(
                options.columns([checkpoint] if checkpoint else None, None, None, refine=refine), bool(checkpoint)
            ),
        )
        return many.export_many(CollectionRequest(members), Many(members=members), out, kinds, base, force)
    if len(files) == 2 or is_saved_match(files[0]):
        only = Column(checkpoint="default") if len(files) == 2 else Column(map=str(files[0]))
        request, display = Request(Inputs(a=str(files[0]), b=str(files[-1])), (only,)), Display()
    elif (session := checked_session(files[0], allow_changed, trust or bool(checkpoint))).inputs:
        request, display = Request.of(session, session.inputs), session.display
    elif session.collection:
        many.refuse("a session's collection", checkpoint=checkpoint, refine=refine is not None, column=column != 1)
        return many.export_many(CollectionRequest.of(session), session.collection, out, kinds, base, force)
    else:
        raise InputError(f"{files[0]}: has no pair.")
    columns = options.columns([checkpoint], None, None) if checkpoint else request.columns
    if column > len(columns):
        raise InputError(f"{files[0]}: has no column {column}.")
    columns = columns if refine is None else tuple(own.changed(refine=refine) for own in columns)
    solved = solve(replace(request, columns=columns), Cache(), posed=False)
    result, chosen = solved.results[column - 1], [kind.strip() for kind in (kinds or ",".join(USUAL_KINDS)).split(",")]
    if kinds == "all":
        chosen = [kind for kind in KINDS if result.fault or not lack(kind, result)]
    written = export_data(solved, display, column - 1, out, chosen, base, force)
    print(
        "; ".join(
            filter(None, (f"Wrote {', '.join(path.name for path in written)} to {out}", confidence_words(result.match)))
        )
    )
    report_doubts([result])
