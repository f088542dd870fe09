from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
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
    from echomatch_core.io.tables import csv_text
    from echomatch_core.storage import write_text
    from echoviewer.compute.scoring import sweep_columns
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.outputs import check_outputs, free_name
    from echoviewer.figures.plots import plot_sweeps

    if len(files) > 2:
        raise InputError("Give one dataset folder, or two meshes.")
    out = out or free_name(Path("sweep.pdf"))
    out = out if out.suffix else out / "sweep.pdf"
    if out.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"{out}: the plot's name must end in .pdf or .png.")
    truths = {"truth": options.text(truth), "truth_back": options.text(truth_back), "truth_base": truth_base}
    over = Inputs(a=str(files[0]), b=str(files[1])).changed(**truths) if len(files) == 2 else str(files[0])
    columns, echo = options.columns(checkpoint, None, None), options.echo_settings(None, temperature, geodesic)
    read = [Path(given) for given in (*files, truth, truth_back, *(checkpoint or ())) if given]
    check_outputs([out, out.with_suffix(".csv")], read, force)
    options.use_device(device)
    with progress_bars() as progress:
        sweeps = sweep_columns(over, columns, echo, threshold, Cache(), progress)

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
