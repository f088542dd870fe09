"""Computing a session's collection. Its matches are kept on disk, so each worker and each command finds them."""

from collections.abc import Callable
from pathlib import Path

from echomatch_core.collection.collection import Collection
from echomatch_core.collection.fusion import FusedShape
from echomatch_core.collection.gathering import Gathering
from echomatch_core.collection.store import Store, check_count, read_manifest, shape_file
from echomatch_core.collection.variation import Variation, variation
from echomatch_core.errors import InputError
from echomatch_core.io.folders import absolute, stamp
from echomatch_core.matching.checkpoints import own_method_digest
from echomatch_core.matching.match import Match
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.crop import crop
from echoviewer.compute.gathered import CollectionRequest, Gathered
from echoviewer.compute.loading import load_file
from echoviewer.compute.methods import matcher_of
from echoviewer.compute.upright import compass_ups
from echoviewer.document.inputs import Inputs, unpack_mask

_MOST_COMPASSED = 4  # groups


def collection_of(
    request: CollectionRequest, cache: Cache, progress: Progress, early: Callable[[Gathered], None] | None = None
) -> Collection:
    """`early` is given the shapes, before they are matched."""
    members = request.members
    check_count(len(members.files))

    def make() -> Collection:
        if members.folder and _is_as_saved(request, Path(members.folder)):
            progress("Reading the collection", 0, 0)
            return Collection.load(members.folder)
        shapes = [load_file(name, cache) for name in tracked(members.files, "Reading the shapes", progress)]
        for index, mask in request.crops:
            shapes[index] = crop(shapes[index], unpack_mask(mask, len(shapes[index]), shapes[index].name))
        if early:
            early(Gathered(request, tuple(shapes)))
        progress("Loading the method", 0, 0)
        store = Store(Path(members.folder) if members.folder else None, in_cache=True)
        work = Gathering(shapes, matcher_of(members.method, cache), store, progress, dict(request.fixes))
        also = [(0, index) for index in range(1, len(shapes))] * members.template
        return work.collection(members.arrivals or [0] * len(shapes), also=also)

    return cache.get(_key(request), make)


def _key(request: CollectionRequest) -> tuple[object, ...]:
    method = request.members.method
    return request, stamp(*request.paths), method.runs_code and own_method_digest(method.checkpoint or "")


def _is_as_saved(request: CollectionRequest, folder: Path) -> bool:
    """A saved collection opens as it is, whatever has become of its method."""
    saved = [shape_file(own, folder) for own in read_manifest(folder).shapes]
    return not (request.fixes or request.crops) and saved == [absolute(Path(name)) for name in request.members.files]


def gather(
    request: CollectionRequest, cache: Cache, progress: Progress, early: Callable[[Gathered], None] | None = None
) -> Gathered:
    """With which way its people and animals stand."""
    collection, ups = collection_of(request, cache, progress, early), {}
    for group in collection.groups[: 0 if request.members.method.runs_code else _MOST_COMPASSED]:
        progress("Finding which way is up", 0, 0)
        reference = int(collection.layout.references[group[0]])
        if found := compass_ups((collection.shapes[reference],) * 2, cache):
            ups[reference] = found[0]
    return Gathered(request, collection.shapes, collection, ups)


def derived(
    request: CollectionRequest, view: str, pose: int | None, cache: Cache, progress: Progress
) -> FusedShape | Variation:
    """What the view "fused" or "variation" shows."""
    collection = collection_of(request, cache, progress)
    progress("Fusing the pieces" if view == "fused" else "Finding the modes of variation", 0, 0)
    if view == "fused":
        return cache.get((view, pose, _key(request)), lambda: collection.fused(pose, progress))
    return cache.get((view, _key(request)), lambda: variation(collection))


def pair_of(request: CollectionRequest | None, inputs: Inputs, cache: Cache, progress: Progress) -> Match:
    if request is None or not {inputs.a, inputs.b} <= set(files := request.members.files):
        raise InputError("A column shows the collection's match, and this pair is in no collection. Remove the column.")
    return collection_of(request, cache, progress)[files.index(inputs.a), files.index(inputs.b)]
