"""The files of a transfer: what was carried to the other shape, and a registered mesh."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.labels import outside_label
from echomatch_core.io.writing import obj_bytes, ply_bytes
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_together
from echoviewer.compute.solved import Result, Solved
from echoviewer.document.outputs import check_outputs
from echoviewer.views.colours import OUTSIDE


def carried_files(solved: Solved, result: Result, threshold: float) -> dict[str, bytes]:
    """By name. Each is of the receiving shape, in its file's vertex order."""
    if (attribute := solved.attribute) is None:
        raise InputError("Choose what to carry first.")
    transfer, target = solved.transfer(result, attribute.side, threshold), solved.files[1 - attribute.side]
    if attribute.kind == "labels":
        outside = outside_label(attribute.values)
        lines = [
            f"# A label for each vertex; {outside} outside the overlap",
            *transfer.labels(attribute.values, outside),
        ]
        return {"labels.txt": "".join(f"{line}\n" for line in lines).encode()}
    if attribute.landmarks:
        ends, confidences = transfer.landmarks(attribute.values), transfer.confidences(attribute.values)
        return attribute.landmarks.files_on(target, ends, confidences)
    if attribute.kind == "colours":
        colours = np.where(transfer.inside[:, None], transfer.values(attribute.values), OUTSIDE)
        return {"colours.ply": ply_bytes(target, colours, transfer.inside)}
    texture = np.full((len(target.faces), 3, 2), np.nan)
    texture[transfer.b.used[target.faces].all(axis=1)] = transfer.texture(attribute.values)
    return {"texture.obj": obj_bytes(target, texture)}


def registered_files(solved: Solved, result: Result, side: int, threshold: float) -> dict[str, bytes]:
    faces = solved.shapes[side].faces
    moved = Shape(solved.registered(result, side, threshold), faces[:, ::-1] if result.match.is_mirrored else faces)
    return {"registered.ply": ply_bytes(moved, overlap=result.side(side).inside(threshold))}


def write_files(files: dict[str, bytes], inputs: Iterable[Path], out: Path, force: bool) -> list[Path]:
    check_outputs([out / name for name in files], inputs, force)
    write_together({out / name: content for name, content in files.items()})
    return [out / name for name in files]
