"""What the commands `match`, `export` and `transfer` do when they are given many shapes."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from echomatch_core.errors import InputError
from echomatch_core.shapes.cache import Cache
from echoviewer.cli.console import progress_bars

if TYPE_CHECKING:
    from echomatch_core.collection.collection import Collection
    from echomatch_core.shapes.shape import Shape
    from echoviewer.compute.gathered import CollectionRequest
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.session import Column, Many


def refuse(where: str, **given: object) -> None:
    """Options that are of one pair."""
    if named := [f"--{name.replace('_', '-')}" for name, value in given.items() if value not in (None, False, [], ())]:
        raise InputError(f"{named[0]}: is for one pair, and not for {where}.")


def match_folder(folder: Path, out: Path, method: str, device: str | None, refine: bool | None, simplify: bool) -> None:
    from echomatch_core import Matcher
    from echomatch_core.collection.gathering import Gathering
    from echomatch_core.collection.store import Store, arrivals_in, check_count, check_folder
    from echomatch_core.processes import ProcessGroup
    from echomatch_core.progress import silent
    from echomatch_core.shapes.files import mesh_files

    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. With --all, give a folder of meshes.")
    check_count(len(files := mesh_files(folder)))
    check_folder(out)
    processes, (shapes, faults) = ProcessGroup.joined(), _readable(files)
    for fault in faults if processes.leads else ():
        print(f"error: {fault}", file=sys.stderr)
    check_count(len(shapes))
    with progress_bars() as bars:
        matcher, progress = Matcher(method, device, refine, simplify), bars if processes.leads else silent
        arrivals = processes.gathered(arrivals_in(out, shapes))[0]
        collection = Gathering(shapes, matcher, Store(out), progress, processes=processes).collection(arrivals)
    processes.wait()
    if processes.leads:
        collection.save(out)
        print(f"{summary(collection)} Wrote {out}")
        report(collection)
        if faults or collection.origin.faults:
            raise Exit(1)


def _readable(files: Sequence[Path]) -> "tuple[list[Shape], list[str]]":
    """One bad file does not stop the rest."""
    from echomatch_core import load_shape
    from echomatch_core.shapes.working import working_copy

    shapes, faults = [], []
    for file in files:
        try:
            working_copy(shape := load_shape(file), "centred")
            shapes.append(shape)
        except InputError as error:
            faults.append(str(error))
    return shapes, faults


def summary(collection: "Collection") -> str:
    count, groups = len(collection), len(collection.groups)
    return (
        f"Matched {len(collection.links):,} of the {count * (count - 1) // 2:,} pairs of {count} shapes, and dropped "
        f"{len(collection.dropped)}. {count - len(collection.alone)} shapes form {groups} group{'s' * (groups != 1)}."
    )


def report(collection: "Collection") -> None:
    for warning in collection.warnings:
        print(f"warning: {warning}", file=sys.stderr)


def export_many(
    request: "CollectionRequest", many: "Many", out: Path, kinds: str | None, base: int, force: bool
) -> None:
    """By default its fused surface, and any landmarks; with "all", all that it has."""
    from echoviewer.compute.gathering import collection_of, derived
    from echoviewer.exports.collection import export_collection

    cache, usual = Cache(), ["landmarks"] * bool(many.landmarks) + ["fused"]
    chosen = usual if kinds in (None, "all") else [kind.strip() for kind in (kinds or "").split(",")]
    with progress_bars() as progress:
        if kinds == "all":
            try:
                derived(request, "variation", None, cache, progress)
                chosen += ["variation", "collection"]
            except InputError:  # they are views, and not specimens
                chosen += ["collection"]
        written = export_collection(request, many, out, chosen, base, force, cache, progress)
        print(f"Wrote {', '.join(dict.fromkeys(path.relative_to(out).parts[0] for path in written))} to {out}")
        report(collection_of(request, cache, progress))


def transfer_to_folder(
    each: "Sequence[Inputs]",
    source: Path,
    folder: Path,
    method: "Column",
    registered: bool,
    threshold: float,
    out: Path,
    force: bool,
) -> None:
    """`each` says one thing to carry from the source. The targets form a collection with it, and get a folder each."""
    from echomatch_core.collection.landmarks import carry_landmarks
    from echomatch_core.matching.checkpoints import unique_names
    from echoviewer.compute.gathered import CollectionRequest
    from echoviewer.compute.gathering import collection_of
    from echoviewer.compute.loading import load_attribute, load_inputs
    from echoviewer.compute.solved import Request
    from echoviewer.compute.solving import solve
    from echoviewer.document.inputs import Inputs
    from echoviewer.document.members import members_of
    from echoviewer.document.session import COLLECTION, Column
    from echoviewer.exports.carried import carried_files, registered_files, write_files
    from echoviewer.exports.collection import file_stems, landmark_files

    cache, request = Cache(), CollectionRequest(members_of([source, folder], method).changed(template=True))
    first, *targets = request.members.files
    loaded = load_inputs(Inputs(a=first, b=targets[0]), cache)
    attributes = [own for inputs in each if (own := load_attribute(inputs, loaded, cache))]
    with progress_bars() as progress:
        collection = collection_of(request, cache, progress)
    files: dict[str, bytes] = {}
    for marks in (own.landmarks for own in attributes if own.landmarks):
        placed = {name: {0: int(at)} for name, at in zip(unique_names(marks.names), marks.vertices, strict=True)}
        files |= landmark_files(found := carry_landmarks(collection, placed), collection, marks.base)
        for index, stem in list(enumerate(file_stems(collection)))[1:] if marks.file.kind != "table" else ():
            as_given = marks.files_on(collection.shapes[index], found.vertices[index], found.confidences[index])
            files |= {f"{stem}/{name}": content for name, content in as_given.items()}
    others = [own for own in attributes if own.kind != "landmarks"]
    reached = [index for index in collection.group_of(0) if index]
    for index in reached if others or registered else ():
        asked = Request(Inputs(a=first, b=targets[index - 1]), (Column(map=COLLECTION),), collection=request)
        solved = solve(asked, cache, posed=False)
        made: dict[str, bytes] = {}
        for own in others:
            made |= carried_files(replace(solved, attribute=own), solved.results[0], threshold)
        if registered and solved.results[0].match.overlap_share(0) > 0.01:
            made |= registered_files(solved, solved.results[0], 0, threshold)
        files |= {f"{file_stems(collection)[index]}/{name}": content for name, content in made.items()}
    report(collection)
    if not reached:
        raise InputError(f"{source}: was matched with none of the shapes in {folder}, so nothing was written.")
    write_files(files, [*request.paths, *(Path(own.attribute_file or "") for own in each)], out, force)
    print(f"Reached {len(reached)} of {len(targets)} shapes. Wrote {len(files)} files to {out}")
