"""The files of a transfer: what was carried to the other shape, and a registered mesh."""

from pathlib import Path

import numpy as np

from echomatch_core.datasets.annotations import outside_label
from echomatch_core.errors import InputError
from echomatch_core.evaluation.tables import csv_text
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.writing import obj_bytes, ply_bytes
from echomatch_core.storage import write_bytes
from echoviewer.exports.guards import check_outputs
from echoviewer.session.document import Session
from echoviewer.session.files import input_paths
from echoviewer.session.solved import Result
from echoviewer.views.colours import OUTSIDE
from echoviewer.views.subject import Subject


def carried_files(subject: Subject, result: Result) -> dict[str, bytes]:
    """By name. Each is of the receiving shape, in its file's vertex order."""
    if (cargo := subject.solved.cargo) is None:
        raise InputError("Choose what to carry first.")
    transfer, target = subject.transfer(result, cargo.side), subject.solved.files[1 - cargo.side]
    if cargo.kind == "labels":
        outside = outside_label(cargo.values)
        lines = [f"# A label for each vertex; {outside} outside the overlap", *transfer.labels(cargo.values, outside)]
        return {"labels.txt": "".join(f"{line}\n" for line in lines).encode()}
    if cargo.kind == "landmarks":
        rows = [
            {"name": name, "overlap": int(end >= 0), f"vertex_from_{cargo.base}": end + cargo.base if end >= 0 else ""}
            | {axis: value if end >= 0 else "" for axis, value in zip("xyz", target.vertices[end], strict=True)}
            for name, end in zip(cargo.names, transfer.landmarks(cargo.values).tolist(), strict=True)
        ]
        return {"landmarks.csv": csv_text(rows, digits=17).encode()}
    if cargo.kind == "colours":
        colours = np.where(transfer.inside[:, None], transfer.values(cargo.values), OUTSIDE)
        return {"colours.ply": ply_bytes(target, colours, transfer.inside)}
    texture = np.full((len(target.faces), 3, 2), np.nan)
    texture[transfer.b.used[target.faces].all(axis=1)] = transfer.texture(cargo.values)
    return {"texture.obj": obj_bytes(target, texture)}


def registered_files(subject: Subject, result: Result) -> dict[str, bytes]:
    faces = subject.solved.shapes[subject.source].faces
    moved = Shape(subject.registered(result), faces[:, ::-1] if result.match.is_mirrored else faces)
    return {"registered.ply": ply_bytes(moved, overlap=subject.inside(result, subject.source))}


def write_files(files: dict[str, bytes], session: Session, out: Path, force: bool) -> list[Path]:
    check_outputs([out / name for name in files], input_paths(session), force)
    for name, content in files.items():
        write_bytes(out / name, content)
    return [out / name for name in files]
