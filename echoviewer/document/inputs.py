"""A pair's files, and what the user has done to them."""

import base64
import zlib
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from echomatch_core.arrays import Mask
from echomatch_core.errors import InputError
from echoviewer.document.part import Part

SideName = Literal["a", "b"]
AttributeKind = Literal["labels", "landmarks", "colours", "texture"]
Ranks = tuple[tuple[str, Annotated[int, Field(ge=0)]], ...]  # the chosen hypotheses, by `column_names`


class Brushed(Part):
    """The vertices that were painted into one shape's overlap, and out of it. Each is from `pack_mask`."""

    added: str = ""
    removed: str = ""


class Fixes(Part):
    """The keys of `Inputs` that change a match and leave its shapes as they are."""

    fixes: tuple[tuple[int, int], ...] = ()
    mirror: bool = False
    ranks: Ranks = ()
    overlap_a: Brushed = Brushed()
    overlap_b: Brushed = Brushed()


class Inputs(Part):
    """A pair. All but `swapped` speak of the shapes in the order in which they were opened."""

    model_config = ConfigDict(populate_by_name=True)  # an alias is the key in a session's file

    a: str  # a mesh file, a saved match, or "demo:a"
    b: str
    truth: str | None = None
    truth_back: str | None = None
    truth_base: Literal[0, 1] | None = None
    scale: float | None = Field(default=None, gt=0)
    clicks: tuple[tuple[int, int], ...] = ()  # true pairs, which take the place of any other truth
    crop_a: str = ""  # from `pack_mask`
    crop_b: str = ""
    features_a: str | None = None  # .npy files, for a checkpoint that takes the user's own features
    features_b: str | None = None
    swapped: bool = False
    fixes: tuple[tuple[int, int], ...] = ()  # true pairs that every method's map is bent to
    mirror: bool = False  # A is matched with B's mirror image
    ranks: Ranks = ()
    overlap_a: Brushed = Brushed()  # it overrules every column's overlap
    overlap_b: Brushed = Brushed()
    before: Fixes | None = None  # each column is also shown as it is with these
    attribute: Annotated[AttributeKind | None, Field(alias="cargo")] = None  # what is carried across the map
    attribute_from: Annotated[SideName, Field(alias="cargo_from")] = "a"
    attribute_file: Annotated[str | None, Field(alias="cargo_file")] = None  # of labels or landmarks
    attribute_base: Annotated[Literal[0, 1] | None, Field(alias="cargo_base")] = None

    @property
    def files_only(self) -> "Inputs":
        """Without what changes neither the shapes nor their truth."""
        return Inputs(**{name: getattr(self, name) for name in _READ})

    @property
    def all_fixes(self) -> Fixes:
        return Fixes(**{name: getattr(self, name) for name in Fixes.model_fields})

    @property
    def shown(self) -> tuple[str, str]:
        """The shapes that are shown as A and as B."""
        return (self.b, self.a) if self.swapped else (self.a, self.b)

    @property
    def is_edited(self) -> bool:
        """Whether it holds more than its two shapes, and their order."""
        return self != Inputs(a=self.a, b=self.b, swapped=self.swapped)


_READ = (
    "a",
    "b",
    "truth",
    "truth_back",
    "truth_base",
    "scale",
    "clicks",
    "crop_a",
    "crop_b",
    "features_a",
    "features_b",
)


def pack_mask(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode() if mask.any() else ""


def unpack_mask(text: str, count: int, name: str, what: str = "crop") -> Mask:
    if not text:
        return np.zeros(count, dtype=bool)
    try:
        packed = np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype=np.uint8)
    except (ValueError, zlib.error) as error:
        raise InputError(f"{name}: its {what} in the session is damaged.") from error
    if len(packed) != (count + 7) // 8:
        raise InputError(f"{name}: its {what} in the session was made for a mesh with another number of vertices.")
    return np.unpackbits(packed, count=count).astype(bool)
