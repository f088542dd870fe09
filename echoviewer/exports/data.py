"""One column's maps, masks, meshes and features, in the files' own vertex order."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from echomatch_core.errors import InputError
from echomatch_core.io.writing import ply_bytes
from echomatch_core.matching.imported import DETAILS_FILE
from echomatch_core.matching.saved import saved_bytes
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import write_together
from echoviewer.compute.solved import Result, Solved
from echoviewer.document.outputs import check_outputs
from echoviewer.document.session import Display
from echoviewer.exports.kinds import KINDS, lack
from echoviewer.views.boards import shown_view
from echoviewer.views.colours import GAMMA
from echoviewer.views.paintings import paint
from echoviewer.views.subject import Subject
from echoviewer.views.wording import transform_text, verdict


def export_data(
    solved: Solved, display: Display, column: int, out: Path, kinds: Sequence[str], base: int, force: bool = False
) -> list[Path]:
    """Write each kind for both shapes into the folder `out`. `base` is the number of a first vertex."""
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"'{unknown[0]}' is not a kind of export. Choose from {', '.join(KINDS)}.")
    subject, result = Subject(solved, display), solved.results[column]
    if reason := next(filter(None, (lack(kind, result) for kind in kinds)), None):
        raise InputError(f"{result.label}: {reason}")
    files: dict[Path, bytes] = {}
    for side in (0, 1):
        for kind in (kind for kind in kinds if kind != "match"):
            files |= {out / name: content for name, content in _WRITERS[kind](subject, result, side, base).items()}
    saved = [out / "match.npz"] * ("match" in kinds) + [out / DETAILS_FILE] * (
        "map" in kinds and not lack("match", result)
    )
    check_outputs([*files, *saved], solved.request.paths, force)
    for path in saved:
        files[path] = saved_bytes(path, subject.match(result), solved.files, meshes=path.name != DETAILS_FILE)
    write_together(files)
    return list(files)


def _direction(side: int) -> str:
    return ("a_to_b", "b_to_a")[side]


def _first_line(meaning: str, result: Result) -> str:
    return " ".join("; ".join(filter(None, (meaning, verdict(result.match)))).split())


def _table(rows: np.ndarray, formats: str, meaning: str, result: Result) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, rows, formats, header=_first_line(meaning, result), encoding="utf-8")
    return text.getvalue()


def _map(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    if not result.side(side).has_map:
        return {}
    header = f"{base}-based: for each vertex of {'AB'[side]}, its vertex of {'BA'[side]}, or {base - 1} if it has none"
    matches = result.side(side).masked(subject.display.threshold) + base
    return {f"{_direction(side)}.txt": _table(matches, "%d", header, result)}


def _barycentric(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    if not result.side(side).has_map:
        return {}
    target, whole = subject.solved.shapes[1 - side], subject.solved.files[1 - side]
    if target.is_cloud:
        return {}
    points = result.side(side).on_surface(target, subject.display.threshold)
    kept = (
        np.arange(len(whole.faces))
        if target.cropped is None
        else np.flatnonzero(~target.cropped[whole.faces].any(axis=1))
    )
    faces = np.append(kept, -1)[points.faces] + base
    header = (
        f"{base}-based: for each vertex of {'AB'[side]}, a triangle of {'BA'[side]} ({base - 1} if it has none) "
        "and the "
        "weights of its three corners. Polygons count as fans of triangles"
    )
    return {
        f"{_direction(side)}_barycentric.txt": _table(
            np.column_stack([faces, points.weights]), "%d %.6f %.6f %.6f", header, result
        )
    }


def _mask(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    if not result.side(side).has_overlap:
        return {}
    header = f"for each vertex of {'AB'[side]}, 1 if it is in the overlap, at threshold {subject.display.threshold:g}"
    return {f"overlap_{'ab'[side]}.txt": _table(subject.inside(result, side).astype(int), "%d", header, result)}


def _transform(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    header = _first_line(f"from (x, y, z, 1) of {'AB'[side]}, as a column, to its place on {'BA'[side]}", result)
    rows = transform_text(result.match.swapped() if side else result.match)
    return {f"{_direction(side)}_transform.txt": f"# {header}\n{rows}".encode()}


def _features(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    assert result.match.embeddings is not None
    embedding = result.match.embeddings[side]
    arrays = {"features": embedding.working.on_file(embedding.features), "overlap": result.side(side).overlap[:, None]}
    files = {}
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array)
        files[f"{name}_{'ab'[side]}.npy"] = content.getvalue()
    return files


def _vertex_colours(subject: Subject, result: Result, side: int) -> tuple[Shape, np.ndarray]:
    view, shape = shown_view(subject), subject.solved.files[side]
    view = "overlap" if view == "both" else "colour" if view in ("fmap", "lines", "morph") else view
    return shape, paint(view, subject, result, side).vertex_colours(len(shape))


def _ply(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    return {f"{'ab'[side]}_coloured.ply": ply_bytes(*_vertex_colours(subject, result, side))}


def _glb(subject: Subject, result: Result, side: int, base: int) -> dict[str, bytes]:
    """glTF holds linear colours, and float32 points, so the offset goes into the node's transform."""
    import trimesh

    shape, colours = _vertex_colours(subject, result, side)
    middle, linear = shape.vertices.mean(axis=0), np.round(255 * colours**GAMMA).astype(np.uint8)
    scene = trimesh.Scene()
    mesh: trimesh.Geometry = trimesh.PointCloud(shape.vertices - middle, linear)
    if not shape.is_cloud:
        mesh = trimesh.Trimesh(shape.vertices - middle, shape.faces, vertex_colors=linear, process=False)
    scene.add_geometry(mesh, node_name="AB"[side], transform=trimesh.transformations.translation_matrix(middle))
    return {f"{'ab'[side]}_coloured.glb": trimesh.exchange.gltf.export_glb(scene)}


_WRITERS: dict[str, Callable[[Subject, Result, int, int], dict[str, bytes]]] = {
    "map": _map,
    "barycentric": _barycentric,
    "mask": _mask,
    "ply": _ply,
    "glb": _glb,
    "transform": _transform,
    "features": _features,
}
