import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from echomatch_core.errors import InputError


def check(files: Annotated[list[Path], Argument(metavar="MESH...", help="Meshes or point clouds.")]) -> None:
    """Say what each file holds and what matching would mend in it. No file is changed."""
    from echomatch_core.shapes.files import load_shape
    from echomatch_core.shapes.inspection import inspected

    refused = False
    for file in files:
        try:
            found = inspected(load_shape(file))
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            refused = True
            continue
        print(f"{file}: {'; '.join(found.facts)}.")
        print(f"  Working copy: {'; '.join(found.mended)}." if found.mended else "  Nothing needs mending.")
        for caution in found.cautions:
            print(f"  {caution}")
    if refused:
        raise Exit(2)
