import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import many, options


def transfer(
    a: Annotated[Path, Argument(help="The shape that has the labels, landmarks, colours or texture.")],
    b: Annotated[Path, Argument(help="The shape that receives them, or a folder of such shapes.")],
    out: Annotated[Path, Option(help="A folder for the files.")],
    labels: Annotated[Path | None, Option(help="A number or a word for each vertex of A.")] = None,
    landmarks: Annotated[Path | None, Option(help="Of A: a table, .mrk.json, .fcsv, .pp or .pts.")] = None,
    base: Annotated[int | None, Option(min=0, max=1, help="The number of the first vertex in the landmarks.")] = None,
    colours: Annotated[bool, Option("--colours", "--colors", help="The vertex colours in A's file.")] = False,
    texture: Annotated[bool, Option("--texture", help="The texture coordinates in A's file.")] = False,
    registered: Annotated[bool, Option("--registered", help="Also write A, bent onto B.")] = False,
    saved: Annotated[Path | None, Option("--match", help="A saved match of the two, in place of matching.")] = None,
    checkpoint: options.Checkpoint = "default",
    refine: options.Refine = None,
    fix: options.Fix = None,
    mirror: options.Mirror = False,
    crop_a: options.CropA = None,
    crop_b: options.CropB = None,
    threshold: Annotated[float | None, Option(min=0, max=1, help="Of the overlap: 0.5, or the saved match's.")] = None,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Carry labels, landmarks, colours or texture coordinates from A to B. What lies outside the overlap is marked."""
    from dataclasses import replace

    from echomatch_core.datasets.clicks import read_clicks
    from echomatch_core.matching.match import Match
    from echomatch_core.matching.saved import as_matched
    from echoviewer.compute.loading import load_attribute, load_inputs
    from echoviewer.compute.solved import Request
    from echoviewer.compute.solving import solve
    from echoviewer.document.inputs import Inputs, pack_mask
    from echoviewer.document.session import Column
    from echoviewer.exports.carried import carried_files, registered_files, write_files

    wanted = {"labels": labels, "landmarks": landmarks, "colours": colours and a, "texture": texture and a}
    if not (registered or any(wanted.values())):
        raise InputError("Say what to carry: --labels, --landmarks, --colours, --texture or --registered.")
    options.use_device(device)
    if b.is_dir():
        many.refuse("a folder", match=saved, fix=fix, mirror=mirror, crop_a=crop_a, crop_b=crop_b)
        asked = [
            Inputs(a=str(a), b=str(b)).changed(attribute=kind, attribute_file=str(file), attribute_base=base)
            for kind, file in wanted.items()
            if file
        ]
        (method,) = options.columns([checkpoint], None, None, refine=refine)
        return many.transfer_to_folder(
            asked, a, b, method, registered, 0.5 if threshold is None else threshold, out, force
        )
    inputs = Inputs(a=str(a), b=str(b), crop_a=options.packed_crop(a, crop_a), crop_b=options.packed_crop(b, crop_b))
    cache = Cache()
    shapes, usual = load_inputs(inputs, cache).files, 0.5
    if saved and (fix or mirror or crop_a or crop_b or refine is not None):
        raise InputError(f"{saved}: a saved match keeps the crops, fixes and refinement that it was made with.")
    if saved:
        stored = Match.load(saved)
        masks = ["" if own.cropped is None else pack_mask(own.cropped) for own in as_matched(stored, *shapes)]
        inputs, usual = inputs.changed(crop_a=masks[0], crop_b=masks[1]), stored.threshold
    inputs = inputs.changed(fixes=tuple(read_clicks(fix, *shapes)) if fix else (), mirror=mirror)
    threshold = usual if threshold is None else threshold
    each = [
        inputs.changed(attribute=kind, attribute_file=str(file), attribute_base=base)
        for kind, file in wanted.items()
        if file
    ]
    attributes = [load_attribute(own, load_inputs(inputs, cache), cache) for own in each]
    columns = (Column(map=str(saved)),) if saved else options.columns([checkpoint], None, None, refine=refine)
    solved = solve(Request(inputs, columns, options.echo_settings(None, None, False)), cache)

    (result,) = solved.results
    if result.fault:
        raise InputError(result.fault)
    files: dict[str, bytes] = {}
    for attribute in attributes:
        files |= carried_files(replace(solved, attribute=attribute), result, threshold)
    files |= registered_files(solved, result, 0, threshold) if registered else {}
    write_files(
        files, [Path(given) for given in (a, b, saved, checkpoint, labels, landmarks, fix) if given], out, force
    )
    side = int(result.match.b.has_overlap)
    share = replace(result.match, threshold=threshold).overlap_share(side)
    print(f"{share:.0%} of {'AB'[side]} is in the overlap. Wrote {', '.join(files)} to {out}")
    if result.match.warning:
        print(f"warning: {result.match.warning}", file=sys.stderr)
