"""Progress bars and tables in the terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from typer import Exit

from echomatch_core.progress import Progress


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """On stderr. Where that is no terminal, a line for each task and each tenth of it."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _lines()
        return
    parts = (rich.TextColumn("{task.description}", markup=False), rich.BarColumn(), rich.MofNCompleteColumn())
    with rich.Progress(*parts, rich.TimeRemainingColumn(elapsed_when_finished=True), console=console) as bars:
        tasks: dict[str, rich.TaskID] = {}

        def report(task: str, done: int, total: int) -> None:
            if total:
                if task not in tasks:
                    tasks[task] = bars.add_task(task, total=total, completed=done)
                elif done == 0:
                    bars.reset(tasks[task])
                bars.update(tasks[task], completed=done, total=total)

        yield report


def _lines() -> Progress:
    last = ("", -1)

    def report(task: str, done: int, total: int) -> None:
        nonlocal last
        if total >= 20 and (task, 10 * done // total) != last:
            last = (task, 10 * done // total)
            print(f"{task}: {done}/{total}", file=sys.stderr, flush=True)

    return report


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column to the left, the others to the right. Never wrapped or cut, so that it can be parsed."""
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for first, *others in (titles, *rows):
        print("  ".join([first.ljust(widths[0]), *(cell.rjust(w) for cell, w in zip(others, widths[1:], strict=True))]))


def exit_on_faults(of_samples: Iterable[str]) -> None:
    """Once all else is done. An empty text is no fault."""
    if faults := dict.fromkeys(filter(None, of_samples)):
        lines = [f"error: {fault}" for fault in faults]
        lines.append("A sample that a method failed on is scored as unmatched; one that cannot be read is left out.")
        print("\n".join(lines), file=sys.stderr)
        raise Exit(1)
