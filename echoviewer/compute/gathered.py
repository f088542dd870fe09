"""What a worker is asked of a collection, and what it has computed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from echomatch_core.arrays import Floats
from echomatch_core.collection.links import Fix, Pair
from echomatch_core.shapes.shape import Shape
from echoviewer.document.files import is_built_in, paths_of
from echoviewer.document.session import Members, Session, column_names

if TYPE_CHECKING:  # slow to import, and a window may never open a collection
    from echomatch_core.collection.collection import Collection


@dataclass(frozen=True)
class CollectionRequest:
    members: Members
    fixes: tuple[tuple[Pair, Fix], ...] = ()
    crops: tuple[tuple[int, str], ...] = ()  # a shape and a packed mask; it loses what any of its pairs has cropped

    @classmethod
    def of(cls, session: Session) -> "CollectionRequest":
        """With the fixes, hypotheses and crops of those of its pairs that have been edited."""
        assert session.collection is not None
        members, fixes = session.collection.members, {}
        files, (method,) = members.files, column_names([members.method])
        pairs = list(filter(None, (*session.edited, session.inputs)))
        cropped = [side for own in pairs for side in ((own.a, own.crop_a), (own.b, own.crop_b))]
        crops = sorted({(files.index(name), mask) for name, mask in cropped if mask and name in files})
        for own in pairs:
            if own.a != own.b and {own.a, own.b} <= set(files) and not own.mirror:
                i, j, fix = files.index(own.a), files.index(own.b), Fix(own.fixes, dict(own.ranks).get(method, 0))
                fixes[min(i, j), max(i, j)] = fix if i < j else fix.swapped()
        return cls(members, tuple((pair, fixes[pair]) for pair in sorted(fixes) if fixes[pair]), tuple(crops))

    @property
    def paths(self) -> list[Path]:
        """Every file that is read for it."""
        return [*(Path(name) for name in self.members.files if not is_built_in(name)), *paths_of(self.members.method)]


@dataclass(frozen=True, eq=False)
class Gathered:
    request: CollectionRequest
    shapes: tuple[Shape, ...]
    collection: "Collection | None" = None  # None while they are being matched
    ups: dict[int, Floats] = field(default_factory=dict)  # of those of the groups' references that are bodies
