from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.evaluation.stress_plan import HARMS, StressPlan
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import options
from echoviewer.cli.console import exit_on_faults, print_table, progress_bars

if TYPE_CHECKING:
    from echomatch_core.evaluation.stress import Point
    from echomatch_core.evaluation.sweep import Sweep


def sweep(
    files: Annotated[list[Path], Argument(metavar="DIR | A B", help="One split of a benchmark, or two meshes.")],
    out: Annotated[Path | None, Option(help="The plot, as .pdf or .png. Its figures go beside it, as .csv.")] = None,
    vary: Annotated[
        list[str] | None, Option(metavar="HARM", help=f"{', '.join(HARMS)} or all, in place of l. Repeatable.")
    ] = None,
    levels: Annotated[str | None, Option(metavar="A,B,...", help="Of one harm, in place of the usual five.")] = None,
    pairs: Annotated[int | None, Option(min=1, help="Harm only so many of the dataset's pairs.")] = None,
    draws: Annotated[int | None, Option(min=1, max=100, help="Do each harm so many times, at random.")] = None,
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    refine: options.Refine = None,
    truth: options.TruthFile = None,
    truth_back: options.TruthBack = None,
    truth_base: options.TruthBase = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    fresh: options.Fresh = False,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Plot mIoU against the neighbourhood's size l; or with --vary, each method's scores against a harm."""
    from echoviewer.compute.scoring import sweep_columns
    from echoviewer.compute.stressing import stress_points
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.outputs import check_outputs, free_name
    from echoviewer.figures.sweeps import sweep_files

    if len(files) > 2:
        raise InputError("Give one dataset folder, or two meshes.")
    if vary and (len(files) > 1 or truth or truth_back):
        raise InputError("--vary takes one dataset folder, which holds its own truth.")
    if not vary and (levels or pairs or draws):
        raise InputError(f"--levels, --pairs and --draws go with --vary, which takes {', '.join(HARMS)} or all.")
    plan = _plan(vary, levels, pairs, draws) if vary else None
    out = out or free_name(Path("sweep.pdf"))
    written = sweep_files(out if out.suffix else out / "sweep.pdf")
    truths = {"truth": options.text(truth), "truth_back": options.text(truth_back), "truth_base": truth_base}
    over = Inputs(a=str(files[0]), b=str(files[1])).changed(**truths) if len(files) == 2 else str(files[0])
    columns = options.columns(checkpoint, None, None, methods=method, refine=refine)
    echo = options.echo_settings(None, temperature, geodesic)
    check_outputs(written, [Path(given) for given in (*files, truth, truth_back, *(checkpoint or ())) if given], force)
    options.use_device(device)
    with progress_bars() as progress:
        if plan:
            found = stress_points(str(over), columns, plan, echo, threshold, Cache(), progress, fresh)
            points = [point for level in found for point in level]
        else:
            sweeps = sweep_columns(over, columns, echo, threshold, Cache(), progress)
    _report_stress(points, written[0]) if plan else _report_sizes(sweeps, written[0])


def _plan(vary: list[str], levels: str | None, pairs: int | None, draws: int | None) -> StressPlan:
    named = [word.strip() for given in vary for word in given.split(",")]
    try:
        numbers = tuple(map(float, levels.split(","))) if levels else ()
    except ValueError:
        raise InputError(f"--levels {levels}: must be numbers with commas between them, such as 0,10,20.") from None
    kinds = dict.fromkeys(kind for word in named for kind in (HARMS if word == "all" else [word]))
    return StressPlan(tuple(kinds), numbers, pairs, draws or 1)


def _report_sizes(sweeps: "dict[str, Sweep]", out: Path) -> None:
    from echomatch_core.evaluation.sweep import SIZES
    from echoviewer.figures.sweeps import write_sizes

    curves = {f"{name}, {kind}": getattr(s, kind) for name, s in sweeps.items() for kind in ("refined", "raw")}
    print_table(
        ["l", *curves], [[str(size), *(f"{c[i]:.2f}" for c in curves.values())] for i, size in enumerate(SIZES)]
    )
    print("Wrote {} and {}".format(*write_sizes(sweeps, out)))


def _report_stress(points: "list[Point]", out: Path) -> None:
    from echomatch_core.evaluation.stress import PLOTTED, curves
    from echomatch_core.evaluation.tables import figure_text
    from echoviewer.figures.sweeps import write_stress

    for harm in dict.fromkeys(point.harm for point in points):
        for metric, title in PLOTTED.items():
            found = curves(points, harm, metric)
            rows = [
                [
                    name,
                    *(
                        figure_text(mean) + f" ± {spread:.2f}" * (spread > 0)
                        for _, mean, _, _, spread in own.T.tolist()
                    ),
                ]
                for name, own in found.items()
            ]
            print(f"{title}, by {HARMS[harm].axis.lower()}:")
            print_table(["", *(f"{level:g}" for level in next(iter(found.values()))[0])], rows)
    print("Wrote {} and {}".format(*write_stress(points, out)))
    exit_on_faults(fault for point in points for fault in point.faults)
