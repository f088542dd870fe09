import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from echoviewer.cli import options
from echoviewer.cli.console import print_table, progress_bars

if TYPE_CHECKING:
    from echomatch_core.evaluation.report import Report


def evaluate(
    folder: Annotated[Path, Argument(metavar="DIR", help="One split of a benchmark.")],
    out: Annotated[
        Path | None, Option(help="A folder for summary.json, pairs.csv, the tables and the PCK plot.")
    ] = None,
    checkpoint: options.Checkpoints = None,
    maps: options.Maps = None,
    map_base: options.MapBase = None,
    neighbours: options.Neighbours = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    device: options.Device = None,
) -> None:
    """Score checkpoints, and folders of other methods' maps, on a benchmark by the authors' protocol."""
    from echomatch_core.evaluation.report import Report, check_report_folder
    from echoviewer.figures.plots import write_report
    from echoviewer.session.document import Session
    from echoviewer.worker.jobs import Evaluate

    if out:
        check_report_folder(out)
    options.use_device(device)
    session = Session().changed(
        dataset=str(folder),
        columns=options.columns(checkpoint, maps, map_base),
        echo=options.echo_settings(neighbours, temperature, geodesic),
        display=Session().display.changed(threshold=threshold),
    )
    parts: list = []
    with progress_bars() as progress:
        Evaluate(session).run(progress, parts.append)
    report: Report = parts[0]
    report.rows = [row for rows in parts[1:] for row in rows]
    _print(report)
    if out:
        write_report(report, out)
        print(f"Wrote the report to {out}")
    if faults := dict.fromkeys(row.fault for row in report.rows if row.fault):
        for fault in faults:
            print(f"error: {fault}", file=sys.stderr)
        print(
            "A sample that a method failed on is scored as unmatched; one that cannot be read is left out.",
            file=sys.stderr,
        )
        raise Exit(1)


def _print(report: "Report") -> None:
    from echomatch_core.evaluation.tables import HEADLINES, figure_text

    dataset, table = report.dataset, report.table()
    print(f"{dataset.folder}: {dataset.layout} layout, {len(dataset.samples)} samples.")
    print(f"Figures are times 100. Errors are divided by {dataset.normalisation}.")
    rows = [[name, *(figure_text(figures[key]) for key in HEADLINES)] for name, figures in table.items()]
    print_table(["", *(title for title, _ in HEADLINES.values())], rows)
    first, *others = report.methods
    for name in report.methods:
        if (share := table[name]["unmeasured_share"]) > 0:
            print(f"{name}: {share:.1f}% of the true pairs have no finite error: only the AUCs count them.")
    for name in others:
        for metric in ("miou", "geodesic_error"):
            if d := report.difference(first, name, metric):
                print(
                    f"{name} minus {first}, {HEADLINES[metric][0]}: {d.mean:+.2f} "
                    f"(95%: {d.low:+.2f} to {d.high:+.2f}); "
                    f"better on {d.wins} and worse on {d.losses} of {d.pairs} pairs of shapes."
                )
