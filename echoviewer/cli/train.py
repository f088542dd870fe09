import json
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echoviewer.cli import options
from echoviewer.cli.console import progress_bars


def train(
    preset: Annotated[str, Argument(help="A bundled preset, such as fast, paper or finetune, or a YAML file.")],
    data: Annotated[Path, Option(help="A benchmark or its train split, or a folder of complete shapes.")],
    out: Annotated[Path, Option(help="The run folder. The same command resumes it.")],
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting, such as anchors.steps=2000. Repeatable."),
    ] = None,
    holdout: Annotated[
        list[str] | None, Option(metavar="NAME", help="A species or shape to validate on. Repeatable.")
    ] = None,
    start: Annotated[str | None, Option("--from", metavar="C", help="A checkpoint to start from.")] = None,
    keep_prepared: Annotated[
        bool, Option("--keep-prepared", help="Keep the prepared pieces, which take gigabytes.")
    ] = False,
    device: options.Device = None,
) -> None:
    """Train a checkpoint, or resume its run. Ctrl-C stops once the step is saved."""
    from echomatch_core.processes import ProcessGroup
    from echomatch_core.training.preset import load_preset
    from echomatch_core.training.run_folder import RunFolder
    from echomatch_core.training.validation import validation_summary

    named = {"holdout": holdout, "start_from": start}
    recipe = load_preset(
        preset, [*(changes or []), *(f"{key}={json.dumps(value)}" for key, value in named.items() if value)]
    )
    from echomatch_core.training.trainer import train as run_trainer

    run = RunFolder(out)

    def stop_gently(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once, which loses only the last seconds
        if not run.is_running():
            raise KeyboardInterrupt
        run.request_stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop_gently)
    with progress_bars() as progress:
        status = run_trainer(recipe, data, out, device, progress, keep_prepared)
    if not ProcessGroup.joined().leads:
        return
    if skipped := [str(line["step"]) for line in run.log() if "skipped" in line]:
        print(f"warning: the loss was NaN at step {', '.join(skipped[:10])}. Those steps were undone.", file=sys.stderr)
    if summary := validation_summary(run.log()):
        print(summary)
    if status.state == "finished":
        print(f"Finished. Use it with --checkpoint {out}")
    else:
        print(f"Stopped at step {status.step:,} of {recipe.steps:,}. The same command resumes it.")
