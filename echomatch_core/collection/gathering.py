"""`match_all`: choose pairs, match them, and make the maps agree."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from echomatch_core.collection.bridges import bend_of, bridges
from echomatch_core.collection.collection import Collection, Origin
from echomatch_core.collection.cycles import trusts
from echomatch_core.collection.layout import Layout, connected
from echomatch_core.collection.links import Fix, Link, Pair
from echomatch_core.collection.pairing import ALL_PAIRS_UP_TO, first_pairs, further_pairs, unlikeness
from echomatch_core.collection.store import FORMAT, Store, arrivals_in, check_count, check_folder, fixes_in
from echomatch_core.errors import InputError
from echomatch_core.matching.hints import Hints
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.on_files import OnFiles
from echomatch_core.processes import ProcessGroup
from echomatch_core.progress import Progress, silent, tracked
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.disk_cache import Arrays, key_of
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy

T = TypeVar("T")
_PREPARED_BYTES = 1_200_000_000
_FURTHER_ROUNDS = 2


def match_all(
    shapes: Iterable[Shape],
    matcher: Matcher | str | Path | Callable[..., Any] | None = None,
    pairs: Iterable[Pair] | None = None,
    progress: Progress | None = None,
    *,
    fixes: Mapping[Pair, Sequence[tuple[int, int]] | Fix] | None = None,
    folder: str | Path | None = None,
) -> Collection:
    """Match many shapes, so that the maps agree around cycles.

    Args:
        matcher: a `Matcher`, or what makes one. None is "default".
        pairs: the (i, j) to match. None is all of up to a dozen shapes, and beyond that a few for each.
        progress: is called with what is being done, the parts that are finished, and the parts in all.
        fixes: for any (i, j), true pairs of a vertex of i and one of j. That match then overrules others.
        folder: where the collection is saved, as it is made. A later call matches only what is new there.
    """
    listed, store = list(shapes), Store(None if folder is None else Path(folder))
    if wrong := [own for own in listed if not isinstance(own, Shape)]:
        raise InputError(f"match_all takes shapes, and not {type(wrong[0]).__name__}. Read a file with load_shape.")
    check_count(len(listed))
    if store.folder:
        check_folder(store.folder)
    made = matcher if isinstance(matcher, Matcher) else Matcher(matcher)
    told = {
        pair: fix if isinstance(fix, Fix) else Fix(tuple((int(a), int(b)) for a, b in fix))
        for pair, fix in (fixes or {}).items()
    }
    arrivals = arrivals_in(store.folder, listed) if store.folder else [0] * len(listed)
    collection = Gathering(listed, made, store, progress or silent, told).collection(arrivals, pairs)
    if store.folder:
        collection.save(store.folder)
    return collection


class _PairCache(Cache):
    """For one match. What it makes of a shape alone goes to a cache that lasts, where no pair's work pushes it out."""

    def __init__(self, lasting: Cache) -> None:
        super().__init__()
        self._lasting = lasting

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        is_of_one_shape = isinstance(key, tuple) and key[0] == "prepared"
        return self._lasting.get(key, make) if is_of_one_shape else super().get(key, make)


@dataclass(eq=False)
class Gathering:
    """The work of one `match_all`, which several processes may share."""

    shapes: Sequence[Shape]
    matcher: Matcher
    store: Store
    progress: Progress
    fixes: Mapping[Pair, Fix] = field(default_factory=dict)
    processes: ProcessGroup = field(default_factory=ProcessGroup)

    def __post_init__(self) -> None:
        given = [*(fixes_in(self.store.folder, self.shapes) if self.store.folder else {}).items(), *self.fixes.items()]
        told = {self._checked(pair): fix if pair[0] < pair[1] else fix.swapped() for pair, fix in given}
        self.fixes, self._prepared = {pair: fix for pair, fix in told.items() if fix}, Cache(_PREPARED_BYTES)
        for (i, j), fix in self.fixes.items():
            Hints(fix.pairs).shapes(self.shapes[i], self.shapes[j])
        self._copies = [working_copy(own, "centred") for own in tracked(self.shapes, "Preparing", self.progress)]
        self._meshes = [copy.shape for copy in self._copies]
        self._links: dict[Pair, Link] = {}
        self._faults: dict[Pair, str] = {}

    def collection(
        self, arrivals: Sequence[int], pairs: Iterable[Pair] | None = None, also: Sequence[Pair] = ()
    ) -> Collection:
        """Shapes choose their partners among those that have arrived by then, so adding one matches only that one."""
        if pairs is None:
            self._match_chosen(np.array(arrivals))
        self._match([*map(self._checked, () if pairs is None else pairs), *also, *self.fixes])
        if self._faults and not self._links:
            raise InputError(next(iter(self._faults.values())))
        links = dict(sorted(self._links.items()))
        keys = {pair: self._key(*pair) for pair in links}
        can_bridge = pairs is None and not isinstance(self.matcher.method, OnFiles)  # those know only their files
        key = key_of("layout", FORMAT, [mesh.digest for mesh in self._meshes], keys, can_bridge)
        arrays = self.store.get(key, lambda: self._layout(links, can_bridge).arrays())
        origin = Origin(
            self.matcher.provenance, tuple(arrivals), keys, key, dict(self.fixes), tuple(self._faults.values())
        )
        return Collection(Layout.from_arrays(arrays, self.shapes), links, origin)

    def _checked(self, pair: Pair) -> Pair:
        if len(pair) != 2 or pair[0] == pair[1] or not all(index in range(len(self.shapes)) for index in pair):
            raise InputError(f"{pair} is no pair of two of the shapes, which are numbered 0 to {len(self.shapes) - 1}.")
        return int(min(pair)), int(max(pair))

    def _match_chosen(self, arrivals: np.ndarray) -> None:
        count = len(self.shapes)
        apart = unlikeness(self._meshes) if count > ALL_PAIRS_UP_TO else np.zeros((count, count))
        for arrival in np.unique(arrivals):
            new, present = np.flatnonzero(arrivals == arrival).tolist(), np.flatnonzero(arrivals <= arrival).tolist()
            self._match(first_pairs(new, present, apart))
            for _ in range(_FURTHER_ROUNDS if len(present) > ALL_PAIRS_UP_TO else 0):
                label = connected(count, trusts(self._links, self._meshes))
                if not (further := further_pairs(new, present, apart, label, {*self._links, *self._faults})):
                    break
                self._match(further)

    def _match(self, wanted: Iterable[Pair]) -> None:
        pairs, found = sorted(set(wanted) - self._links.keys() - self._faults.keys()), {}
        own = pairs[self.processes.rank :: self.processes.size]
        for i, j in tracked(own, "Matching pairs", self.progress) if own else ():
            try:
                found[i, j] = self.store.get(self._key(i, j), partial(self._link, i, j))
            except _Unmatched as fault:
                found[i, j] = {"fault": np.array(str(fault))}
        shares = {pair: arrays for share in self.processes.gathered(found) for pair, arrays in share.items()}
        for pair in pairs:
            if "fault" in shares[pair]:
                self._faults[pair] = str(shares[pair]["fault"])
            else:
                self._links[pair] = Link.from_arrays(shares[pair])

    def _key(self, i: int, j: int) -> str:
        shapes = [(self.matcher.method.key(self.shapes[index]), self._meshes[index].digest) for index in (i, j)]
        return key_of("link", FORMAT, self.matcher.signature, shapes, self.fixes.get((i, j)))

    def _link(self, i: int, j: int) -> Arrays:
        a, b, fix = self.shapes[i], self.shapes[j], self.fixes.get((i, j), Fix())
        try:
            match = self.matcher.caching(_PairCache(self._prepared)).match(a, b, hints=Hints(fix.pairs), rank=fix.rank)
        except InputError as error:
            raise _Unmatched(f"{Path(a.name).name} and {Path(b.name).name} were not matched: {error}") from error
        return Link.of(match, a, b, fix).arrays()

    def _layout(self, links: dict[Pair, Link], can_bridge: bool) -> Layout:
        members = list(zip(self.shapes, self._copies, strict=True))
        layout = Layout.of(members, links, self.progress)
        found = bridges(layout, links, self._bend, self.progress) if can_bridge else {}
        if found and len(set(connected(len(members), trusts(links | found, self._meshes)))) < len(layout.groups):
            layout = Layout.of(members, links | found, self.progress)
        return replace(layout, bridges=found)

    def _bend(self, a: Shape, b: Shape) -> Arrays:
        def make() -> Arrays:
            try:
                return bend_of(self.matcher.caching(Cache()).match(a, b), a, b)
            except InputError:  # it needs the user's features, which a fused surface lacks
                return {}

        return self.store.get(key_of("bend", FORMAT, self.matcher.signature, a.digest, b.digest), make)


class _Unmatched(Exception):
    """The method has failed on one pair. The others go on, where a full disk would stop them."""
