from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echoviewer.cli import options
from echoviewer.cli.console import print_table, progress_bars


def sweep(
    files: Annotated[list[Path], Argument(metavar="DIR | A B", help="One split of a benchmark, or two meshes.")],
    out: Annotated[Path | None, Option(help="The plot, as .pdf or .png. Its figures go beside it, as .csv.")] = None,
    checkpoint: options.Checkpoints = None,
    truth: options.TruthFile = None,
    truth_back: options.TruthBack = None,
    truth_base: options.TruthBase = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Plot mIoU against the neighbourhood's size l, for a pair or a dataset."""
    from echomatch_core.evaluation.sweep import SIZES
    from echomatch_core.evaluation.tables import csv_text
    from echomatch_core.storage import write_text
    from echoviewer.exports.guards import check_outputs, free_name
    from echoviewer.figures.plots import plot_sweeps
    from echoviewer.session.document import Inputs, Session
    from echoviewer.session.files import input_paths
    from echoviewer.worker.jobs import SweepSizes

    if len(files) > 2:
        raise InputError("Give one dataset folder, or two meshes.")
    out = out or free_name(Path("sweep.pdf"))
    out = out if out.suffix else out / "sweep.pdf"
    if out.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{out}: the plot's name must end in .pdf or .png.")
    truths = {"truth": options.text(truth), "truth_back": options.text(truth_back), "truth_base": truth_base}
    session = Session().changed(
        inputs=Inputs(a=str(files[0]), b=str(files[1])).changed(**truths) if len(files) == 2 else None,
        dataset=str(files[0]) if len(files) == 1 else None,
        columns=options.columns(checkpoint, None, None),
        echo=options.echo_settings(None, temperature, geodesic),
        display=Session().display.changed(threshold=threshold),
    )
    check_outputs([out, out.with_suffix(".csv")], input_paths(session), force)
    options.use_device(device)
    with progress_bars() as progress:
        sweeps = SweepSizes(session, over_dataset=len(files) == 1).run(progress, print)

    curves = {f"{name}, {kind}": getattr(s, kind) for name, s in sweeps.items() for kind in ("refined", "raw")}
    print_table(
        ["l", *curves], [[str(size), *(f"{c[i]:.2f}" for c in curves.values())] for i, size in enumerate(SIZES)]
    )
    plot_sweeps(sweeps, out)
    rows = [
        {"checkpoint": name, "l": size, "miou": s.refined[i], "raw_echo_miou": s.raw[i]}
        for name, s in sweeps.items()
        for i, size in enumerate(SIZES)
    ]
    write_text(out.with_suffix(".csv"), csv_text(rows))
    print(f"Wrote {out} and {out.with_suffix('.csv')}")
