"""From the paths that a user gives to the members of a collection."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from echomatch_core.collection.store import check_count, is_collection, read_manifest, shape_file
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute
from echomatch_core.matching.checkpoints import is_own_method, parts_of
from echomatch_core.shapes.files import MESH_SUFFIXES, mesh_files
from echoviewer.document.session import Column, Members


def holds_shapes(folder: Path) -> bool:
    """Whether it is a saved collection, or has meshes of its own and is neither a dataset nor a batch."""
    from echomatch_core.datasets.layouts import open_dataset  # slow, and the window may have yet to appear
    from echomatch_core.matching.batch import is_batch

    if is_collection(folder) or not folder.is_dir() or len(mesh_files(folder)) < 2 or is_batch(folder):
        return is_collection(folder)
    with suppress(InputError):
        return open_dataset(folder).folder != folder  # a split that lies among its meshes is not the folder itself
    return True


def members_of(paths: Sequence[Path], method: Column | None = None) -> Members:
    """Meshes, and folders of them; or one saved collection, with its own method unless another is given."""
    if len(paths) == 1 and is_collection(paths[0]):
        return _saved(paths[0], method)
    files = files_in(paths)
    check_count(len(files))
    return Members(files=files, method=method or Column(checkpoint="default"))


def files_in(paths: Sequence[Path]) -> tuple[str, ...]:
    """Each once."""
    files = [file for path in paths for file in (mesh_files(path) if path.is_dir() else [path])]
    if wrong := [file for file in files if file.suffix.lower() not in MESH_SUFFIXES]:
        raise InputError(f"{wrong[0]}: is not a mesh, so it cannot be in a collection: use {', '.join(MESH_SUFFIXES)}.")
    return tuple(dict.fromkeys(str(absolute(file)) for file in files))


def _saved(folder: Path, method: Column | None) -> Members:
    """A function of the user's is not taken from the folder, so that opening one never runs code."""
    manifest = read_manifest(folder)
    files = tuple(str(shape_file(own, folder)) for own in manifest.shapes)
    members = Members(files=files, arrivals=tuple(own.arrival for own in manifest.shapes))
    if method:
        return members.changed(method=method)
    name = manifest.method.get("checkpoint") or manifest.method.get("method")
    if isinstance(name, str) and not is_own_method(name) and (not (file := parts_of(name)[1]) or Path(file).exists()):
        members = members.changed(method=Column(checkpoint=name, refine=bool(manifest.method.get("refined"))))
    return members.changed(folder=str(absolute(folder)))
