import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from echomatch_core.errors import InputError
from echoviewer.cli import options


def check(
    files: Annotated[list[Path], Argument(metavar="MESH...", help="Meshes or point clouds.")],
    out: Annotated[Path | None, Option(help="A folder for a copy of each, coloured by what was mended.")] = None,
    force: options.Force = False,
) -> None:
    """Say what each file holds and what matching would mend in it. No file is changed."""
    from echomatch_core.shapes.files import load_shape
    from echomatch_core.shapes.inspection import inspected

    refused = False
    for file in files:
        try:
            found = inspected(shape := load_shape(file))
            print(f"{file}: {'; '.join(found.facts)}.")
            print(f"  Working copy: {'; '.join(found.mended)}." if found.mended else "  Nothing needs mending.")
            for caution in found.cautions:
                print(f"  {caution}")
            if out:
                from echoviewer.exports.mends import write_mends

                print(f"  {write_mends(shape, files, out, force)}")
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            refused = True
    if refused:
        raise Exit(2)
