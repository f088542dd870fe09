from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from echoviewer.cli import options
from echoviewer.cli.console import progress_bars


def make_pairs(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Complete shapes that share a vertex order, or have maps/; any, to scan.")
    ],
    out: Annotated[Path, Option(help="A new folder for the dataset.")],
    count: Annotated[int, Option("--count", "--pairs", min=1, help="Pairs of shapes; each gives two samples.")] = 50,
    overlap: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="Of each piece, from 0 to 1.")] = (
        0.1,
        0.9,
    ),
    cuts: Annotated[
        str, Option(help="Any of plane, view, patch, holes and full, parted by commas.")
    ] = "plane,view,patch,holes",
    second_cuts: Annotated[str | None, Option(help="The cuts of each pair's second shape, if they differ.")] = None,
    remeshed: Annotated[float, Option(min=0, max=1, help="The share of pieces that are remeshed.")] = 0.5,
    rough: Annotated[float, Option(min=0, max=1, help="The share with noise and ragged borders.")] = 0.3,
    scans: Annotated[
        str | None, Option(help="Scan the shapes, in place of cutting: any of rigid, posed and kind, parted by commas.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    map_base: options.MapBase = None,
) -> None:
    """Cut or scan complete shapes into a partial-to-partial dataset with its truth."""
    from echomatch_core.datasets.complete import complete_bodies
    from echomatch_core.datasets.made_pairs import make_pairs as write_pairs
    from echomatch_core.datasets.made_pairs import scan_pairs_into
    from echomatch_core.datasets.pieces import CutMix
    from echomatch_core.datasets.subjects import subjects_of
    from echomatch_core.schema import validated

    def mix(kinds: str) -> CutMix:
        weights = {kind.strip(): 1.0 for kind in kinds.split(",")}
        return validated(CutMix, weights | {"remeshed": remeshed, "rough": rough}, "--cuts")

    with progress_bars() as progress:
        if scans is not None:
            relations = [name.strip() for name in scans.split(",")]
            scan_pairs_into(out, subjects_of(folder, map_base), relations, count, overlap, seed, progress)
        else:
            first, second = mix(cuts), mix(second_cuts or cuts)
            bodies = list(complete_bodies(folder, map_base).values())
            write_pairs(bodies, bodies, out, count, first, overlap, seed, second, progress)
    print(f"Wrote {count} pairs to {out}. Score a checkpoint on them with: echoviewer evaluate {out}")
