"""A collection's files for other programs: its landmarks, its fused surface and its variation."""

from collections.abc import Sequence
from pathlib import Path

from echomatch_core.collection.collection import Collection
from echomatch_core.collection.fusion import FusedShape
from echomatch_core.collection.landmarks import Landmarks, carry_landmarks, landmark_rows
from echomatch_core.collection.store import check_folder
from echomatch_core.collection.variation import Variation
from echomatch_core.errors import InputError
from echomatch_core.io.landmark_files import landmark_file_like
from echomatch_core.io.landmark_tables import LandmarkFile
from echomatch_core.io.tables import csv_text
from echomatch_core.io.tps import tps_text
from echomatch_core.io.writing import ply_bytes
from echomatch_core.progress import Progress
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.files import stated_space
from echomatch_core.storage import staged
from echoviewer.compute.gathered import CollectionRequest
from echoviewer.compute.gathering import collection_of, derived
from echoviewer.document.outputs import check_outputs
from echoviewer.document.session import Many
from echoviewer.exports.kinds import COLLECTION_KINDS
from echoviewer.views.colours import ramp

_MODES_AS_MESHES, _SWING = 3, 2


def export_collection(
    request: CollectionRequest,
    many: Many,
    out: Path,
    kinds: Sequence[str],
    base: int,
    force: bool,
    cache: Cache,
    progress: Progress,
) -> list[Path]:
    """Write each kind into the folder `out`. `base` is the number of a first vertex."""
    if unknown := [kind for kind in kinds if kind not in COLLECTION_KINDS]:
        raise InputError(f"'{unknown[0]}' is not an export of a collection. Choose from {', '.join(COLLECTION_KINDS)}.")
    if "landmarks" in kinds and not many.landmarks:
        raise InputError("The collection has no landmarks. Place some in the window, and save its session.")
    saved = [out / "collection" / "collection.json"] * ("collection" in kinds)
    for manifest in saved:
        check_folder(manifest.parent)
        check_outputs([manifest], [], force)
    collection = collection_of(request, cache, progress)
    files: dict[str, bytes] = {}
    if "landmarks" in kinds:
        found = carry_landmarks(collection, {own.name: dict(own.placed) for own in many.landmarks})
        files |= landmark_files(found, collection, base)
    for view in (view for view in ("fused", "variation") if view in kinds):
        made = derived(request, view, many.display.fused_as, cache, progress)
        files |= _variation_files(made, collection) if isinstance(made, Variation) else _fused_files(made)
    written = {out / name: content for name, content in files.items()}
    check_outputs(written, request.paths, force)
    with staged(written):
        for manifest in saved:
            collection.save(manifest.parent)
    return [*written, *(manifest.parent for manifest in saved)]


def file_stems(collection: Collection) -> list[str]:
    """For the shapes' own files and folders. No two are alike, even where case is not told apart."""
    stems = [name.replace("/", "-") for name in collection.names]
    lower = [stem.lower() for stem in stems]
    return [stem if lower.count(stem.lower()) == 1 else f"{stem}-{number}" for number, stem in enumerate(stems, 1)]


def landmark_files(found: Landmarks, collection: Collection, base: int) -> dict[str, bytes]:
    files = {
        "landmarks.csv": csv_text(landmark_rows(found, collection.names, base), digits=17),
        "landmarks.tps": tps_text(found.positions, collection.names),
    }
    written = {name: text.encode() for name, text in files.items()}
    each = zip(file_stems(collection), collection.shapes, found.positions, found.confidences, strict=True)
    for stem, shape, positions, confidences in each:
        markups = LandmarkFile("mrk.json", found.names, positions, stated_space(shape.name) or "LPS")
        (content,) = landmark_file_like(markups, positions, confidences).values()
        written[f"slicer/{stem}.mrk.json"] = content
    return written


def _fused_files(surface: FusedShape) -> dict[str, bytes]:
    tints = ramp("seen", (surface.seen - 1) / max(int(surface.seen.max()) - 1, 1))
    return {"fused.ply": ply_bytes(surface, tints, seen=surface.seen)}


def _variation_files(found: Variation, collection: Collection) -> dict[str, bytes]:
    modes = zip(found.shares.tolist(), found.deviations.tolist(), strict=True)
    rows = [{"mode": f"PC{k}", "share_of_variance": share, "sd": sd} for k, (share, sd) in enumerate(modes, 1)]
    files = {"scores.csv": csv_text(found.rows(collection.names)).encode(), "modes.csv": csv_text(rows).encode()}
    for mode in range(min(_MODES_AS_MESHES, len(found.modes))):
        for word, sign in (("minus", -1), ("plus", 1)):
            files[f"PC{mode + 1}_{word}_{_SWING}sd.ply"] = ply_bytes(found.shape(*[0] * mode, sign * _SWING))
    return files | {"mean.ply": ply_bytes(found.mean)}
