"""The result of matching two shapes."""

import json
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.errors import InputError
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.embedding import Embedding
from echomatch_core.maps.finding import Finding
from echomatch_core.maps.quality import Quality, quality
from echomatch_core.nesting import parse_json
from echomatch_core.schema import check_version
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import WorkingCopy, working_copy
from echomatch_core.storage import replacing

FORMAT = 1
_MOST_COMPRESSED = 200_000  # vertices; beyond, compressing takes seconds and saves little
_EMBEDDING_NAMES = ("working_vertices", "working_faces", "from_file", "to_file", "working_features")
ARRAY_NAMES = (
    *("a_to_b", "b_to_a", "nearest_a_to_b", "nearest_b_to_a"),
    *("overlap_a", "overlap_b", "echo_a", "echo_b"),
)


@dataclass(frozen=True, eq=False)
class Match:
    a: Correspondence  # from A to B, with an entry for each vertex of A's file
    b: Correspondence
    threshold: float = 0.5
    provenance: dict[str, Any] = field(default_factory=dict)  # the checkpoint and the settings
    confidence: float = np.nan  # from 0 to 1; NaN until it is `judged`, and for a map in one direction
    warning: str | None = None  # a sentence that names the cause and the remedy
    finding: Finding | None = None
    quality: Quality | None = None
    embeddings: tuple[Embedding, Embedding] | None = None  # this pair's features, which any echo came from
    crops: tuple[Mask, Mask] | None = None  # the vertices that were cropped; None until it is `judged`

    @property
    def a_to_b(self) -> Indices:
        """Each vertex's match, 0-based; -1 outside the predicted overlap."""
        return self.a.masked(self.threshold)

    @property
    def b_to_a(self) -> Indices:
        return self.b.masked(self.threshold)

    @property
    def nearest_a_to_b(self) -> Indices:
        """Each vertex's match, whatever the predicted overlap."""
        return self.a.nearest

    @property
    def nearest_b_to_a(self) -> Indices:
        return self.b.nearest

    @property
    def overlap_a(self) -> Floats:
        """The refined probability that each vertex has a partner."""
        return self.a.overlap

    @property
    def overlap_b(self) -> Floats:
        return self.b.overlap

    @property
    def echo_a(self) -> Floats:
        """The raw echo of each vertex, summed over its neighbourhood."""
        return self.a.echo_or_nan

    @property
    def echo_b(self) -> Floats:
        return self.b.echo_or_nan

    @property
    def is_mirrored(self) -> bool:
        """Whether one shape was matched with the other's mirror image, as the user asked."""
        return bool(self.provenance.get("hints", {}).get("mirror"))

    @property
    def transform(self) -> Floats | None:
        """(4, 4) from A's file's frame to B's, if the method has found one."""
        return self.finding.transform if self.finding else None

    @property
    def ups(self) -> tuple[Floats, Floats] | None:
        """(3,) the direction in each file in which the shape stands up, if the method could tell."""
        up_a, up_b = (shape.get("up") for shape in self.provenance.get("shapes", [{}, {}]))
        return (np.array(up_a), np.array(up_b)) if up_a and up_b else None

    @property
    def verdict(self) -> dict[str, Any]:
        """What a table says of it. `found` and `scale` are blank unless the method tells how it was found."""
        found, scale = (self.finding.kind, float(self.finding.scale)) if self.finding else ("", np.nan)
        return {"confidence": self.confidence, "warning": self.warning or "", "found": found, "scale": scale}

    def cropped(self, side: int) -> Mask:
        """Of A for 0, and of B for 1. Where no crop is recorded, those with no match were cropped."""
        return self.crops[side] if self.crops else (self.a, self.b)[side].nearest < 0

    def overlap_share(self, side: int) -> float:
        """Of that shape's uncropped vertices; NaN if the method says nothing of them."""
        own = (self.a, self.b)[side]
        return float(own.inside(self.threshold)[~self.cropped(side)].mean()) if own.has_overlap else np.nan

    def judged(self, a: Shape, b: Shape) -> "Match":
        """With its quality; and with the confidence and the warning of its finding, or else of that quality."""
        measured = quality(working_copy(a, "centred"), working_copy(b, "centred"), self.a, self.b, self.is_mirrored)
        verdict = self.finding or measured
        of_a, of_b = (np.zeros(len(own), dtype=bool) if own.cropped is None else own.cropped for own in (a, b))
        confidence = float(verdict.confidence)
        return replace(self, quality=measured, confidence=confidence, warning=verdict.warning, crops=(of_a, of_b))

    def swapped(self) -> "Match":
        """The same match, from B to A."""
        provenance = dict(self.provenance)
        if "shapes" in provenance:
            provenance["shapes"] = provenance["shapes"][::-1]
        if hints := provenance.get("hints"):
            provenance["hints"] = hints | {"pairs": [pair[::-1] for pair in hints["pairs"]]}
        finding, embeddings = self.finding and self.finding.swapped(), self.embeddings and self.embeddings[::-1]
        exchanged = replace(self, a=self.b, b=self.a, crops=self.crops and self.crops[::-1])
        return replace(exchanged, provenance=provenance, finding=finding, embeddings=embeddings)

    def save(self, path: str | Path, extras: dict[str, np.ndarray] | None = None, features: bool = False) -> None:
        """Write it as an .npz file; with `features`, any embeddings too."""
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            self.write(file, extras, features)

    def write(self, file: BinaryIO, extras: dict[str, np.ndarray] | None = None, features: bool = False) -> None:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ARRAY_NAMES} | (extras or {})
        for index, (side, own) in enumerate(zip("ab", (self.a, self.b), strict=True)):
            optional = {"landings": own.points, "bent": own.bent, "cropped": self.crops[index] if self.crops else None}
            if features and self.embeddings:
                optional |= _embedding_arrays(self.embeddings[index])
            arrays |= {f"{name}_{side}": array for name, array in optional.items() if array is not None}
        arrays |= {"threshold": self.threshold, "format": FORMAT, "provenance": json.dumps(self.provenance)}
        if self.warning or not np.isnan(self.confidence):
            arrays |= {"confidence": self.confidence, "warning": self.warning or ""}
        if self.finding:
            arrays["finding"] = self.finding.to_json()
        write = np.savez_compressed if len(self.a.nearest) + len(self.b.nearest) < _MOST_COMPRESSED else np.savez
        write(file, **arrays)

    @classmethod
    def load(cls, path: str | Path, a: Shape | None = None, b: Shape | None = None) -> "Match":
        """Read what `save` wrote. If the shapes are given, they must be those that were matched, in either order.

        A match that was saved with no confidence gets one if they are given.
        """
        stored = read_saved(Path(path))
        match = cls(
            _correspondence(stored, "a", "b"),
            _correspondence(stored, "b", "a"),
            float(stored["threshold"]),
            json.loads(str(stored["provenance"])),
            finding=Finding.from_json(str(stored["finding"])) if "finding" in stored else None,
            embeddings=(_embedding(stored, "a"), _embedding(stored, "b")) if "working_features_a" in stored else None,
            crops=(stored["cropped_a"], stored["cropped_b"]) if "cropped_a" in stored else None,
        )
        if a is not None and b is not None:
            match = match._of(a, b, path).judged(a, b)
        if "confidence" in stored:
            return replace(match, confidence=float(stored["confidence"]), warning=str(stored["warning"]) or None)
        return match

    def is_of(self, side: int, shape: Shape) -> bool:
        """Whether that is the shape that was matched, by its checksum; by its count, if none is recorded."""
        recorded = self.provenance.get("shapes")
        return len((self.a, self.b)[side].nearest) == len(shape) and (
            not recorded or recorded[side]["digest"] == shape.digest
        )

    def _of(self, a: Shape, b: Shape, path: str | Path) -> "Match":
        for match in (self, self.swapped()):
            if match.is_of(0, a) and match.is_of(1, b):
                return match
        other = b if self.is_of(0, a) or self.is_of(1, a) else a
        raise InputError(f"{path}: is not a match of {other.name} as that is now. Match the shapes again.")


def _correspondence(stored: dict[str, np.ndarray], source: str, target: str) -> Correspondence:
    echo, points, bent = stored[f"echo_{source}"], stored.get(f"landings_{source}"), stored.get(f"bent_{source}")
    nearest, overlap = stored[f"nearest_{source}_to_{target}"], stored[f"overlap_{source}"]
    return Correspondence(nearest, overlap, None if np.isnan(echo[0]) else echo, points, bent)


def _embedding_arrays(embedding: Embedding) -> dict[str, np.ndarray]:
    working = embedding.working
    arrays = (working.shape.vertices, working.shape.faces, working.from_file, working.to_file, embedding.features)
    return dict(zip(_EMBEDDING_NAMES, arrays, strict=True))


def _embedding(stored: dict[str, np.ndarray], side: str) -> Embedding:
    vertices, faces, from_file, to_file, features = (stored[f"{name}_{side}"] for name in _EMBEDDING_NAMES)
    return Embedding(WorkingCopy(Shape(vertices, faces), from_file, to_file), features)


def is_saved_match(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"format.npy", "provenance.npy", "nearest_a_to_b.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False


def read_saved(path: Path) -> dict[str, np.ndarray]:
    """All the arrays of a saved match."""
    if not is_saved_match(path):
        cause = "is not a match that echoviewer saved, or is damaged" if path.exists() else "does not exist"
        raise InputError(f"{path}: {cause}.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            stored = dict(archive)
    except Exception as error:  # a damaged file fails in zipfile, zlib or NumPy itself
        raise InputError(f"{path}: is damaged ({error}).") from error
    check_version(stored["format"].item(), FORMAT, path, "a saved match")
    if missing := [name for name in (*ARRAY_NAMES, "threshold") if name not in stored]:
        raise InputError(f"{path}: is not a whole saved match: it lacks '{missing[0]}'.")
    for name in ("provenance", "finding"):
        try:
            parse_json(str(stored.get(name, "{}")), path)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}: is damaged: its {name} is not JSON ({error}).") from error
    return stored
