import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from echomatch_core.shapes.cache import Cache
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
    method: options.Methods = None,
    refine: options.Refine = None,
    maps: options.Maps = None,
    map_base: options.MapBase = None,
    neighbours: options.Neighbours = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    device: options.Device = None,
) -> None:
    """Score checkpoints, other methods and folders of maps on a benchmark by the authors' protocol."""
    from echomatch_core.evaluation.report import check_report_folder
    from echomatch_core.processes import ProcessGroup
    from echomatch_core.progress import silent
    from echoviewer.compute.scoring import evaluation

    if out:
        check_report_folder(out)
    options.use_device(device)
    columns = options.columns(checkpoint, maps, map_base, methods=method, refine=refine)
    echo, processes = options.echo_settings(neighbours, temperature, geodesic), ProcessGroup.joined()
    with progress_bars() as progress:
        shown = progress if processes.leads else silent
        report, batches = evaluation(str(folder), columns, echo, threshold, Cache(), shown, processes)
        own = [row for rows in batches for row in rows]
    report.rows = [row for share in processes.gathered(own) for row in share]
    if not processes.leads:
        return
    _print(report)
    if out:
        from echoviewer.figures.plots import write_report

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
    from echomatch_core.evaluation.map_quality import MEASURES
    from echomatch_core.evaluation.tables import HEADLINES, figure_text

    dataset, table = report.dataset, report.table()
    print(f"{dataset.folder}: {dataset.layout} layout, {len(dataset.samples)} samples.")
    print(f"Figures are times 100. Errors are divided by {dataset.normalisation}.")
    rows = [[report.title(name), *(figure_text(figures[key]) for key in HEADLINES)] for name, figures in table.items()]
    print_table(["", *(title for title, _ in HEADLINES.values())], rows)
    print("The maps' quality over the predicted overlap, which needs no truth:")
    rows = [[report.title(name), *map(figure_text, report.measures(name).values())] for name in report.methods]
    print_table(["", *(title for title, _ in MEASURES.values()), "Seconds a pair"], rows)
    first, *others = report.methods
    for name in report.methods:
        ends = {metric: " to ".join(map(figure_text, both)) for metric, both in report.intervals(name).items()}
        print(f"{name}, 95% intervals: mIoU {ends['miou']}; error {ends['geodesic_error']}.")
        if unread := sum(row.score is None for row in report.rows_of(name)):
            print(f"{name}: {unread} of {len(dataset.samples)} samples cannot be read, and are not in these figures.")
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
