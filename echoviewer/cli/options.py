"""Options that several commands share."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from echomatch_core.errors import InputError

if TYPE_CHECKING:
    from echomatch_core.methods.settings import EchoSettings
    from echoviewer.document.session import Column

Checkpoint = Annotated[
    str, Option("--checkpoint", "--method", metavar="C", help="A name, a checkpoint file, a run, or FILE.py:FUNCTION.")
]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="M",
        help="dpfm, sm-comb, gc-ppsm, fmap, assignment, icp, or your own FILE.py:FUNCTION. NAME=M labels it. "
        "Repeatable.",
    ),
]
Refine = Annotated[
    bool | None,
    Option(
        "--refine/--no-refine",
        help="Smooth the map. Without either, only 'default', 'bodies' and their fine-tunes are.",
    ),
]
Fix = Annotated[Path | None, Option(help="A file of clicked pairs, which the map is bent to agree with.")]
Mirror = Annotated[bool, Option("--mirror", help="Match A with B's mirror image, which exchanges left and right.")]
Checkpoints = Annotated[
    list[str] | None,
    Option(
        metavar="C", help="A bundled name, a checkpoint file or a run folder. NAME=C labels it. Repeat it to compare."
    ),
]
Maps = Annotated[
    list[Path] | None,
    Option(
        "--map",
        help="A map from A to B, or a folder of maps or of the authors' results. NAME=PATH labels it. Repeatable.",
    ),
]
MapsBack = Annotated[list[Path] | None, Option("--map-back", help="The map from B to A; one for each --map.")]
Masks = Annotated[list[Path] | None, Option("--mask", help="The overlap on A; one for each --map.")]
MasksBack = Annotated[list[Path] | None, Option("--mask-back", help="The overlap on B; one for each --map.")]
MapBase = Annotated[
    int | None, Option(min=0, max=1, help="The number of the first vertex in the maps, where it is in doubt.")
]
TruthFile = Annotated[Path | None, Option(help="The true map from A to B, or a file of clicked pairs.")]
TruthBack = Annotated[Path | None, Option(help="The true map from B to A.")]
TruthBase = Annotated[
    int | None, Option(min=0, max=1, help="The number of the first vertex in the truth, where it is in doubt.")
]
Scale = Annotated[
    float | None, Option(help="What errors are divided by. For loose files: the root of the target's area.")
]
Neighbours = Annotated[
    int | None, Option("--neighbours", "-l", min=1, max=1024, help="l, if not the checkpoint's own.")
]
Temperature = Annotated[float | None, Option(help="Of the soft maps, if not the checkpoint's own.")]
Geodesic = Annotated[bool, Option("--geodesic", help="Find neighbourhoods along the surface, not through space.")]
Threshold = Annotated[float, Option(min=0, max=1, help="The probability above which a vertex is in the overlap.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps. Without it: CUDA if it works, else MPS, else the CPU.")]
Fresh = Annotated[bool, Option("--fresh", help="Score again what an earlier run has scored.")]
Force = Annotated[bool, Option("--force", help="Replace an earlier export. An input is never replaced.")]
CropA = Annotated[
    list[str] | None,
    Option(
        "--crop-a",
        metavar="RULE",
        help="Remove from A: 'z<0.02', 'floor', 'pieces' (all but the largest) or a mask file. Repeatable.",
    ),
]
CropB = Annotated[list[str] | None, Option("--crop-b", metavar="RULE", help="The same for B.")]
FeaturesA = Annotated[
    Path | None, Option("--features-a", help="A's own per-vertex .npy features, for a model that takes them.")
]
FeaturesB = Annotated[Path | None, Option("--features-b", help="The same for B.")]


def echo_settings(neighbours: int | None, temperature: float | None, geodesic: bool) -> "EchoSettings":
    from echomatch_core.methods.settings import EchoSettings
    from echomatch_core.schema import validated

    given = {
        "neighbours": neighbours,
        "temperature": temperature,
        "neighbourhood": "geodesic" if geodesic else "euclidean",
    }
    return validated(EchoSettings, given, "The options")


def columns(
    checkpoints: list[str] | None,
    maps: list[Path] | None,
    base: int | None,
    *,
    methods: list[str] | None = None,
    refine: bool | None = None,
    **beside: list[Path] | None,
) -> "tuple[Column, ...]":
    """The checkpoints, the methods and the maps; `default` if there are none. `beside` holds each map's other files."""
    from echomatch_core.matching.checkpoints import check_method
    from echoviewer.document.session import Column

    made = []
    for given in [*(checkpoints or []), *(methods or [])] or ([] if maps else ["default"]):
        label, name = _labelled(given)
        check_method(name)
        made.append(Column(checkpoint=name, refine=refine, label=label))
    for option, files in beside.items():
        if files and len(files) != len(maps or []):
            raise InputError(
                f"--{option.replace('_', '-')} must be given once for each --map, in the same order, or not at all."
            )
    for index, path in enumerate(maps or []):
        extras: dict[str, Any] = {option: str(files[index]) for option, files in beside.items() if files}
        label, name = _labelled(str(path))
        made.append(Column.model_validate({"map": name, "base": base, "refine": refine, "label": label} | extras))
    return tuple(made)


def collection_method(columns: "tuple[Column, ...]", is_named: bool) -> "Column | None":
    """Of those that the options make; None if they say nothing of it."""
    if len(columns) > 1 or columns[0].checkpoint is None:
        raise InputError("A collection is matched by one checkpoint or method, and takes no maps.")
    return columns[0] if is_named or columns[0].refine is not None else None


def _labelled(given: str) -> tuple[str | None, str]:
    """From `NAME=what`, or `what` alone. Either may hold `=` itself, so it is parted where the rest exists."""
    from echomatch_core.matching.checkpoints import parts_of

    for at in (-1, *(at for at, letter in enumerate(given) if letter == "=")):
        rest = given[at + 1 :]
        with suppress(OSError, RuntimeError):  # the text is no path at all
            rest = str(Path(rest).expanduser()) if rest.startswith("~") else rest
            if rest and (not (file := parts_of(rest)[1]) or Path(file).exists()):
                return given[: max(at, 0)].strip() or None, rest
    return None, given


def packed_crop(file: Path, rules: list[str] | None) -> str:
    if not rules:
        return ""
    from echomatch_core.shapes.crop import crop_by_rules
    from echomatch_core.shapes.files import load_shape
    from echoviewer.document.inputs import pack_mask

    cropped = crop_by_rules(load_shape(file), rules).cropped
    return "" if cropped is None else pack_mask(cropped)


def text(path: Path | None) -> str | None:
    return None if path is None else str(path)


def use_device(device: str | None) -> None:
    """For every model that this process and its workers load."""
    if device:
        os.environ["ECHOVIEWER_DEVICE"] = device
