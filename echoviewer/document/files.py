"""Session files: paths that survive moving the folder, and checksums that name a changed input."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import yaml

from echomatch_core.errors import InputError, a_few
from echomatch_core.matching.checkpoints import has_weights, parts_of, weights_of
from echomatch_core.schema import check_version, read_yaml, validated
from echomatch_core.storage import file_digest, write_text
from echoviewer.document.inputs import Inputs
from echoviewer.document.migration import migrated
from echoviewer.document.session import COLLECTION, DEMO, DEMO_SPECIMENS, DEMO_VIEWS, FORMAT, Column, Many, Session

SESSION_SUFFIXES = (".yaml", ".yml")
_INPUT_PATHS = ("a", "b", "truth", "truth_back", "features_a", "features_b", "attribute_file")
_COLUMN_PATHS = ("checkpoint", "map", "map_back", "mask", "mask_back")
_MOST_STEPS_UP = 2  # a file further from the session than this does not travel with it


def is_built_in(name: str) -> bool:
    return name in (*DEMO, *DEMO_VIEWS, *DEMO_SPECIMENS, COLLECTION) or not parts_of(name)[1]


def _named(part: Inputs | Column) -> dict[str, str]:
    """Its keys that name a file, or a function in one."""
    keys = _INPUT_PATHS if isinstance(part, Inputs) else _COLUMN_PATHS
    return {key: name for key in keys if (name := getattr(part, key)) and not is_built_in(name)}


def paths_of(*parts: Inputs | Column) -> list[Path]:
    names = (name for part in parts for name in _named(part).values())
    return [Path(parts_of(name)[1]) for name in names]


def with_paths(session: Session, change: Callable[[str], str]) -> Session:
    """With `change` applied to every path in it."""

    def changed(name: str) -> str:
        before, path, after = parts_of(name)
        return before + change(path) + after

    def changes(part: Inputs | Column) -> dict[str, str]:
        return {key: changed(name) for key, name in _named(part).items()}

    def inputs(old: Inputs) -> Inputs:
        return old.changed(**changes(old))

    def many(old: Many) -> Many:
        own = old.members
        files = tuple(name if is_built_in(name) else change(name) for name in own.files)
        method, folder = own.method.changed(**changes(own.method)), own.folder and change(own.folder)
        return old.changed(members=own.changed(files=files, method=method, folder=folder))

    pairs = tuple(pair.changed(inputs=inputs(pair.inputs)) for pair in session.figure.pairs)
    return session.changed(
        inputs=session.inputs and inputs(session.inputs),
        edited=tuple(map(inputs, session.edited)),
        columns=tuple(column.changed(**changes(column)) for column in session.columns),
        dataset=session.dataset and change(session.dataset),
        batch=session.batch and change(session.batch),
        figure=session.figure.with_paths(change).changed(pairs=pairs),
        collection=session.collection and many(session.collection),
        checksums={path if is_built_in(path) else change(path): digest for path, digest in session.checksums.items()},
    )


def column_file(column: Column) -> Path:
    """The weights that a checkpoint's column stands for."""
    from echomatch_core.training.run_folder import RunFolder

    assert column.checkpoint is not None
    if column.step is None or not Path(column.checkpoint).is_dir():
        return weights_of(column.checkpoint)
    run = RunFolder(Path(column.checkpoint))
    return run.last if column.step == "last" else run.step_file(column.step)


def input_paths(session: Session) -> list[Path]:
    """Every file and folder that the session reads."""
    found: list[str] = []

    def note(path: str) -> str:
        found.append(path)
        return path

    with_paths(session.changed(checksums={}, edited=()), note)
    return [Path(path) for path in dict.fromkeys(found)]


def checksums(session: Session) -> dict[str, str]:
    """Of its files, its folders of maps and its checkpoints' weights."""
    digests = {str(path): file_digest(path) for path in input_paths(session) if path.is_file()}
    for column in session.methods:
        name = column.checkpoint
        if name and (is_built_in(name) or paths_of(column)[0].is_dir()) and has_weights(name):
            file = column_file(column)
            digests[name if is_built_in(name) else str(file)] = file_digest(file)
        elif column.map and Path(column.map).is_dir():
            each = (file_digest(path) for path in sorted(Path(column.map).glob("[!.]*")) if path.is_file())
            digests[column.map] = hashlib.sha256("".join(each).encode()).hexdigest()
    return digests


def code_in(session: Session) -> list[str]:
    """The user's own methods that it names. Nobody may compute with a loaded session until these are trusted."""
    return list(dict.fromkeys(str(column.checkpoint) for column in session.methods if column.runs_code))


def is_session_file(path: Path) -> bool:
    try:
        return {"format", "columns"} <= read_yaml(path).keys()
    except InputError:
        return False


def save_session(session: Session, path: Path) -> None:
    if path.exists() and not is_session_file(path):
        raise InputError(f"{path}: exists, and is not a session. Choose another name.")
    home = path.parent.resolve()

    def nearby(text: str) -> str:
        file = Path(text).parent.resolve() / Path(text).name
        relative = Path(os.path.relpath(file, home)) if file.drive == home.drive else file
        if relative.parts.count("..") > _MOST_STEPS_UP:
            return file.as_posix()
        return f"./{relative}" if is_built_in(str(relative)) else relative.as_posix()

    stored = with_paths(session.changed(checksums=checksums(session)), nearby).model_dump(mode="json", by_alias=True)
    stored["columns"] = [{key: value for key, value in c.items() if value is not None} for c in stored["columns"]]
    if stored["collection"] is None:
        del stored["collection"]
    write_text(path, yaml.safe_dump(stored, sort_keys=False, allow_unicode=True, default_flow_style=None))


def load_session(path: Path) -> tuple[Session, list[str]]:
    """The session, and its inputs that have changed since it was saved. One that has gone is an error."""
    content = read_yaml(path)
    check_version(content.get("format"), FORMAT, path, "a session")
    home = path.parent.resolve()
    stored = migrated(validated(Session, content, path))
    session = with_paths(stored, lambda text: os.path.normpath(home / Path(text).expanduser()))
    for table in ("dataset", "batch"):  # nothing that is drawn depends on them
        if (folder := getattr(session, table)) and not Path(folder).exists():
            session = session.changed(**{table: None})
    if (many := session.collection) and many.members.folder and not Path(many.members.folder).exists():
        session = session.changed(collection=many.changed(members=many.members.changed(folder=None)))  # a shortcut
    if gone := [str(file) for file in input_paths(session) if not file.exists()]:
        raise InputError(f"{path}: needs {a_few(gone)}, moved or deleted since. Put it back, or edit its path.")
    now = checksums(session)
    changed = [name for name, digest in session.checksums.items() if now.get(name, digest) != digest]
    return session.changed(checksums={}), changed
