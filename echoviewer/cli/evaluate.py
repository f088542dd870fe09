from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import options
from echoviewer.cli.console import exit_on_faults, print_table, progress_bars

if TYPE_CHECKING:
    from echomatch_core.evaluation.report import Report
    from echomatch_core.methods.settings import EchoSettings
    from echoviewer.document.session import Column


def evaluate(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="One split of a benchmark; or several, for one table.")
    ],
    out: Annotated[
        Path | None, Option(help="A folder for summary.json, pairs.csv, the tables and the PCK plot.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(help="A .png or .pdf: a contact sheet of the first method's worst 12 pairs.")
    ] = None,
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    refine: options.Refine = None,
    maps: options.Maps = None,
    map_base: options.MapBase = None,
    by_category: Annotated[bool, Option("--by-category", help="A block of rows for each kind of shape A.")] = False,
    categories: Annotated[
        Path | None, Option(help="The same, from a CSV file: a mesh or a sample, and its category.")
    ] = None,
    fresh: options.Fresh = False,
    neighbours: options.Neighbours = None,
    temperature: options.Temperature = None,
    geodesic: options.Geodesic = False,
    threshold: options.Threshold = 0.5,
    device: options.Device = None,
    force: options.Force = False,
) -> None:
    """Score checkpoints, other methods and folders of maps on benchmarks by the authors' protocol."""
    from echomatch_core.datasets.layouts import open_dataset
    from echomatch_core.evaluation.groups import grouped, read_categories
    from echomatch_core.evaluation.report import check_report_folder
    from echomatch_core.processes import ProcessGroup
    from echomatch_core.progress import silent
    from echoviewer.compute.scoring import evaluation

    if out:
        check_report_folder(out)
    if sheet:
        _check_sheet(sheet, force)
    options.use_device(device)
    columns = options.columns(checkpoint, maps, map_base, methods=method, refine=refine)
    if loose := next((column.map for column in columns if column.is_for_one_pair), None):
        cause = "is one pair's map, which cannot be scored on a dataset" if Path(loose).exists() else "does not exist"
        raise InputError(f"{loose}: {cause}. Give a folder of maps.")
    folders = list({folder.resolve(): folder for folder in folders}.values())
    samples = [sample for folder in folders for sample in open_dataset(folder).samples]
    names = {name for sample in samples for name in (sample.name, sample.a.stem)}
    listed = read_categories(categories, names) if categories else None
    echo, processes = options.echo_settings(neighbours, temperature, geodesic), ProcessGroup.joined()
    reports, cache = [], Cache()
    with progress_bars() as progress:
        shown = progress if processes.leads else silent
        for folder in folders:
            report, batches = evaluation(str(folder), columns, echo, threshold, cache, shown, processes, fresh)
            own = [row for rows in batches for row in rows]
            reports.append(report.with_rows(row for share in processes.gathered(own) for row in share))
    if not processes.leads:
        return
    report = grouped(reports, by_category or bool(listed), listed)
    _print_tables(report)
    _print_remarks(report)
    if out:
        from echoviewer.figures.plots import write_report

        write_report(report, out)
        print(f"Wrote the report to {out}")
    if sheet:
        _draw_sheet(report, columns[0], echo, threshold, sheet, force)
    exit_on_faults(row.fault for row in report.rows)


def _check_sheet(out: Path, force: bool) -> None:
    from echoviewer.document.outputs import check_outputs

    if out.suffix.lower() not in (".png", ".pdf"):
        raise InputError(f"{out}: a contact sheet's name must end in .png or .pdf.")
    check_outputs([out, Path(f"{out}.yaml")], [], force)


def _draw_sheet(
    report: "Report", column: "Column", echo: "EchoSettings", threshold: float, out: Path, force: bool
) -> None:
    from echomatch_core.evaluation.worst import worst_pairs
    from echoviewer.document.session import Display, Session
    from echoviewer.figures.contact_sheet import sheet_session
    from echoviewer.figures.export import export_figure

    pairs = worst_pairs(report.rows_of(next(iter(report.methods))))
    display = Display(view="hits" if all(pair.iou >= 0 for pair in pairs) else "error", threshold=threshold)
    session = Session(dataset=str(report.dataset.folder), echo=echo, display=display)
    with progress_bars() as progress:
        written = export_figure(sheet_session(session, column, pairs), out, force, progress=progress)
    print(f"Wrote {' and '.join(map(str, written))}")


def _print_tables(report: "Report") -> None:
    from echomatch_core.evaluation.map_quality import IDEAL, MEASURES
    from echomatch_core.evaluation.tables import COLUMNS, figure_text

    for dataset in report.datasets:
        print(
            f"{dataset.folder}: {dataset.layout} layout, {len(dataset.samples)} samples. "
            f"Errors are divided by {dataset.normalisation}."
        )
    print("Figures are times 100. Left out: the share of the true pairs that the error does not count.")
    blocks = report.blocks()
    width = max(map(len, blocks)) + 2 if report.grouped_by else 0
    rows = [
        [group.ljust(width) + title, *(figure_text(figures[key]) for key in COLUMNS)]
        for group, block in blocks.items()
        for title, figures in block.titled_table().items()
    ]
    print_table(["", *COLUMNS.values()], rows)
    print("The maps' quality over the predicted overlap, which needs no truth:")
    rows = [
        [
            report.title(name),
            *map(figure_text, (*report.measures(name).values(), trust["confidence"])),
            str(trust["warned_samples"]),
        ]
        for name, trust in ((name, report.trust(name)) for name in report.methods)
    ]
    for title, figures in (("(the true maps)", report.true_measures()), ("(an isometry)", IDEAL)):
        rows.append([title, *map(figure_text, figures.values()), "-", "-", "-"])
    print_table(["", *(title for title, _ in MEASURES.values()), "Seconds a pair", "Confidence", "Warned"], rows)


def _print_remarks(report: "Report") -> None:
    from echomatch_core.evaluation.tables import COLUMNS, LEFT_OUT, figure_text

    first, *others = report.methods
    left_out = {name: report.figures(name)[LEFT_OUT] for name in report.methods}
    for name in report.methods:
        ends = {metric: " to ".join(map(figure_text, both)) for metric, both in report.intervals(name).items()}
        print(f"{name}, 95% intervals: mIoU {ends['miou']}; error {ends['geodesic_error']}.")
        if causes := report.causes(name):
            print(f"{name}, samples that fail: {'; '.join(f'{cause} {count}' for cause, count in causes.items())}.")
        rows = report.rows_of(name)
        if kept := sum(row.kept for row in rows):
            print(f"{name}: {kept} of {len(rows)} scores are kept from an earlier run. --fresh scores them again.")
        if unread := sum(row.score is None for row in rows):
            print(f"{name}: {unread} of {len(rows)} samples cannot be read, and are not in these figures.")
        if left_out[name] > 0:
            print(f"{name}: {left_out[name]:.1f}% of the true pairs have no finite error: only the AUCs count them.")
    for name in others:
        for metric in ("miou", "geodesic_error"):
            if d := report.difference(first, name, metric):
                uneven = metric == "geodesic_error" and (left_out[name] or left_out[first])
                print(
                    f"{name} minus {first}, {COLUMNS[metric]}: {d.mean:+.2f} "
                    f"(95%: {d.low:+.2f} to {d.high:+.2f}); "
                    f"better on {d.wins} and worse on {d.losses} of {d.pairs} pairs of shapes"
                    + f", leaving out {left_out[name]:.1f}% against {left_out[first]:.1f}%" * bool(uneven)
                    + "."
                )
