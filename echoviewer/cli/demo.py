from pathlib import Path
from typing import Annotated

from typer import Option

from echoviewer.cli import options
from echoviewer.cli.view import Screenshot, show


def demo(
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    refine: options.Refine = None,
    screenshot: Screenshot = None,
    save: Annotated[
        Path | None, Option(metavar="DIR", help="Write the two meshes and their true maps there, and exit.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Open a generated animal, posed and cut in two ways, with its true map."""
    from echomatch_core.schema import validated
    from echoviewer.document.session import DEMO, Inputs, Session

    if save:
        return _save(save, force)
    given = {
        "inputs": Inputs(a=DEMO[0], b=DEMO[1]),
        "columns": options.columns(checkpoint, None, None, methods=method, refine=refine),
    }
    show(validated(Session, given, "The options"), None, screenshot, force)


def _save(folder: Path, force: bool) -> None:
    from echomatch_core.datasets.demo import demo_pair
    from echomatch_core.shapes.files import save_off
    from echomatch_core.storage import write_text
    from echoviewer.document.outputs import check_outputs

    pair, files = demo_pair(), [folder / name for name in ("a.off", "a_to_b.txt", "b.off", "b_to_a.txt")]
    check_outputs(files, [], force)
    for shape, truth, (mesh, matches) in ((pair.a, pair.truth.a, files[:2]), (pair.b, pair.truth.b, files[2:])):
        save_off(shape, mesh)
        write_text(matches, "".join(f"{match}\n" for match in truth.as_map(len(shape))))
    print(f"Wrote {', '.join(file.name for file in files)} to {folder}")
