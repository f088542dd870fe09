from pathlib import Path
from typing import Annotated

from typer import Option

from echoviewer.cli import options
from echoviewer.cli.view import Screenshot, launched, show


def demo(
    views: Annotated[bool, Option("--views", help="A collection: six scans of it, each in another pose.")] = False,
    specimens: Annotated[bool, Option("--specimens", help="A collection: six animals of other proportions.")] = False,
    checkpoint: options.Checkpoints = None,
    method: options.Methods = None,
    refine: options.Refine = None,
    device: options.Device = None,
    screenshot: Screenshot = None,
    save: Annotated[
        Path | None, Option(metavar="DIR", help="Write the meshes, and a pair's true maps, there, and exit.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Open a generated animal, posed and cut in two ways, with its true map; or a collection."""
    window = launched(device, screenshot or save, for_a_pair=not (views or specimens))
    from echomatch_core.schema import validated
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.session import DEMO, DEMO_SPECIMENS, DEMO_VIEWS, Many, Members, Session

    files = DEMO_VIEWS * views + DEMO_SPECIMENS * specimens
    if save:
        return _save_many(files, save, force) if files else _save(save, force)
    columns = options.columns(checkpoint, None, None, methods=method, refine=refine)
    given: dict[str, object] = {"inputs": Inputs(a=DEMO[0], b=DEMO[1]), "columns": columns}
    if files:
        given = {
            "collection": Many(
                members=Members(files=files, method=options.collection_method(columns, True) or columns[0])
            )
        }
    show(validated(Session, given, "The options"), None, window, screenshot, force)


def _save_many(names: tuple[str, ...], folder: Path, force: bool) -> None:
    from echomatch_core.shapes.cache import Cache
    from echomatch_core.shapes.files import save_off
    from echoviewer.compute.loading import load_file
    from echoviewer.document.outputs import check_outputs

    cache, files = Cache(), [folder / f"{name.removeprefix('demo:').replace(' ', '-')}.off" for name in names]
    check_outputs(files, [], force)
    for name, file in zip(names, files, strict=True):
        save_off(load_file(name, cache), file)
    print(f"Wrote {len(files)} meshes to {folder}")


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
