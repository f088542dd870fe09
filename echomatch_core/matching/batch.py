"""Matching many pairs into a folder: one file each, and `pairs.csv`. It resumes where it was stopped."""

import hashlib
import json
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echomatch_core.errors import InputError, WriteError, explained
from echomatch_core.io.tables import Table, csv_text, table_rows
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.match import Match, is_saved_match
from echomatch_core.matching.saved import save_match
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.crop import crop_by_rules
from echomatch_core.shapes.files import MESH_SUFFIXES, is_shape_file, load_shape, mesh_files, shape_files
from echomatch_core.shapes.shape import Shape
from echomatch_core.storage import file_digest, move, read_text, write_text, writing

if TYPE_CHECKING:
    from echomatch_core.matching.matcher import Matcher

Notes = tuple[tuple[str, ...], tuple[str, ...]]  # of each working copy
FORMAT = 1
_COLUMNS = (
    "pair",
    "a",
    "b",
    "overlap_a",
    "overlap_b",
    "confidence",
    "warning",
    "mended_a",
    "mended_b",
    "seconds",
    "error",
)
_ADDED = ("found", "scale")  # a table of release 0.2.0 lacks these
_HEADINGS = {"a": "a", "source": "a", "scan": "a", "b": "b", "target": "b", "template": "b"}


@dataclass(frozen=True)
class MatchOptions:
    settings: EchoSettings = EchoSettings()  # noqa: RUF009 (it is frozen)
    threshold: float = 0.5
    crop_a: tuple[str, ...] = ()  # rules for `crop_by_rules`
    crop_b: tuple[str, ...] = ()
    features: bool = False  # store the meshes and their features too
    hints: Hints = Hints()  # noqa: RUF009


@dataclass(frozen=True)
class BatchRow:
    name: str
    file: Path
    confidence: float
    warning: str
    fault: str


def match_to_file(
    matcher: "Matcher", a: Shape, b: Shape, out: Path, options: MatchOptions, key: str = ""
) -> dict[str, Any]:
    """Match, save, and return the pair's figures, which the file holds too."""

    def find(a: Shape, b: Shape) -> tuple[Match, Notes]:
        match = matcher.match(a, b, options.settings, options.hints)
        return match, (matcher.encode(a).working.notes, matcher.encode(b).working.notes)

    return save_found(find, a, b, out, options, key)


def save_found(
    find: Callable[[Shape, Shape], tuple[Match, Notes]],
    a: Shape,
    b: Shape,
    out: Path,
    options: MatchOptions,
    key: str = "",
) -> dict[str, Any]:
    """As `match_to_file`, for a match that may be had without a `Matcher`. `find` is given the cropped shapes."""
    started = time.perf_counter()
    match, notes = find(crop_by_rules(a, options.crop_a), crop_by_rules(b, options.crop_b))
    match = replace(match, threshold=options.threshold)
    figures = {
        "overlap_a": match.overlap_share(0),
        "overlap_b": match.overlap_share(1),
        **match.verdict,
        "mended_a": "; ".join(notes[0]),
        "mended_b": "; ".join(notes[1]),
        "seconds": round(time.perf_counter() - started, 3),
    }
    match = replace(match, provenance=match.provenance | {"figures": figures, "key": key})
    save_match(out, match, (a, b), meshes=options.features)
    return figures


def folder_pairs(folder: Path, template: Path) -> list[tuple[Path, Path]]:
    """Each mesh of the folder against the template, which may lie among them."""
    load_shape(template)
    if not (pairs := [(path, template) for path in mesh_files(folder) if path.resolve() != template.resolve()]):
        raise InputError(f"{folder}: holds no meshes to match: no {', '.join(MESH_SUFFIXES)} files.")
    return pairs


def listed_pairs(file: Path) -> list[tuple[Path, Path]]:
    """A CSV file with two meshes in each row, relative to itself: A first, unless a heading says otherwise."""
    order = 1
    pairs: list[tuple[Path, Path]] = []
    for line, row in Table.read(file, wide=True).rows:
        cells = [cell.replace("\\", "/") for cell in row if cell]
        meshes = [cell for cell in cells if Path(cell).suffix.lower() in MESH_SUFFIXES]
        if len(meshes) > 2:  # beside a column of maps or of pictures
            meshes = [cell for cell in meshes if is_shape_file(file.parent / Path(cell).expanduser())]
        if not cells or cells[0].startswith("#"):
            continue
        if not meshes and not pairs:
            sides = [_HEADINGS[cell.lower()] for cell in cells if cell.lower() in _HEADINGS]
            order = -1 if sides == ["b", "a"] else order
            continue
        if len(meshes) != 2:
            raise InputError(f"{file}: line {line} names {len(meshes)} mesh files, where a pair needs two.")
        a, b = (file.parent / Path(mesh).expanduser() for mesh in meshes[::order])
        pairs.append((a, b))
    if not pairs:
        raise InputError(
            f"{file}: lists no pairs. Each line needs two mesh files, parted by a comma. Save it as UTF-8."
        )
    return list(dict.fromkeys(pairs))


def match_batch(
    matcher: "Matcher",
    pairs: Sequence[tuple[Path, Path]],
    out: Path,
    options: MatchOptions = MatchOptions(),
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """The rows of `pairs.csv`. A pair is matched again only if a file, the checkpoint or an option has changed.

    A pair's own fault goes into its row. A failed write stops the batch, and leaves the earlier results as they are.
    """
    if out.is_file() or ((out / "pairs.csv").exists() and not is_batch(out)):
        raise InputError(f"{out}: is a file, or holds a pairs.csv that no batch wrote. Choose another folder.")
    rows: list[dict[str, Any]] = []
    try:
        for (a, b), name in tracked(list(zip(pairs, _names(pairs), strict=True)), "Matching", progress):
            file, row = (
                out / f"{name}.npz",
                dict.fromkeys((*_COLUMNS, *_ADDED), "") | {"pair": name, "a": str(a), "b": str(b)},
            )
            try:
                rows.append(row | _figures(matcher, a, b, file, options) | {"format": FORMAT})
            except Exception as error:
                if (fault := explained(error)) is None:
                    raise
                if isinstance(fault, WriteError):
                    raise WriteError(f"{fault} The batch has stopped, and the same command resumes it.") from error
                rows.append(row | {"error": str(fault), "format": FORMAT})
                if is_saved_match(file):  # it is of the mesh as that used to be, and must not pass for current
                    _set_aside(file, "outdated")
    except BaseException:
        if rows and not is_batch(out):
            with suppress(WriteError):  # the first fault is the one to tell
                write_text(out / "pairs.csv", csv_text(rows))
        raise
    write_text(out / "pairs.csv", csv_text(rows))
    return rows


def _set_aside(file: Path, why: str) -> None:
    with writing(file):
        move(file, file.with_suffix(f".npz.{why}"))


def _names(pairs: Sequence[tuple[Path, Path]]) -> list[str]:
    """The first mesh's stem, against one template; else both stems. Names that clash get a mark of their paths."""
    one_template = len({b for _, b in pairs}) == 1
    names = [a.stem if one_template else f"{a.stem}_{b.stem}" for a, b in pairs]
    uses = Counter(name.lower() for name in names)
    return [
        name if uses[name.lower()] == 1 else f"{name}-{hashlib.sha256(repr(pair).encode()).hexdigest()[:6]}"
        for name, pair in zip(names, pairs, strict=True)
    ]


def _figures(matcher: "Matcher", a: Path, b: Path, file: Path, options: MatchOptions) -> dict[str, Any]:
    masks = [Path(rule) for rule in (*options.crop_a, *options.crop_b) if Path(rule).is_file()]
    parts = [FORMAT, *matcher.signature, repr(options)]
    parts += map(file_digest, (*shape_files(a), *shape_files(b), *masks))
    if matcher.model and isinstance(matcher.model.config.inputs, int):  # the user's features may have changed
        parts += [matcher.method.key(load_shape(path)) for path in (a, b)]
    key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    with suppress(InputError):
        if (earlier := Match.load(file).provenance).get("key") == key:
            return dict(earlier["figures"])
    if file.is_file() and not is_saved_match(file):
        _set_aside(file, "damaged")
    return match_to_file(matcher, load_shape(a), load_shape(b), file, options, key)


def _table(folder: Path) -> list[dict[str, str]]:
    rows = [row for _, row in table_rows(read_text(folder / "pairs.csv"), comments=False)]
    return [dict(zip_longest(rows[0], row, fillvalue="")) for row in rows[1:]]


def is_batch(folder: Path) -> bool:
    return (folder / "pairs.csv").is_file() and all(
        {*_COLUMNS, "format"} <= row.keys() for row in _table(folder) or [{}]
    )


def read_batch(folder: Path) -> list[BatchRow]:
    if not is_batch(folder):
        raise InputError(f"{folder}: is not the output of a batch: it has no pairs.csv that 'echoviewer match' wrote.")
    rows = []
    for row in _table(folder):
        if row["format"] != str(FORMAT):
            raise InputError(f"{folder}: is a batch of format {row['format']}, not {FORMAT}. Upgrade echoviewer.")
        name = row["pair"] if (folder / f"{row['pair']}.npz").exists() else row["pair"].removeprefix("'")
        confidence = float(row["confidence"].replace(",", ".") or math.nan)
        rows.append(BatchRow(name, folder / f"{name}.npz", confidence, row["warning"], row["error"]))
    return rows
