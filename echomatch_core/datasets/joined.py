"""Complete bodies with one set of labels, recovered from PSMAL's cuts and the maps between them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.labelling import labelled
from echomatch_core.datasets.samples import Sample
from echomatch_core.errors import InputError
from echomatch_core.geometry.mesh import groups, half_edges
from echomatch_core.io.folders import entries
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.files import load_shape
from echomatch_core.shapes.shape import Shape, submesh

_CUT_NAME = re.compile(r"cuts_\d+_(.+_\d+)")


def body_name(cut: Path) -> str:
    if not (found := _CUT_NAME.fullmatch(cut.stem)):
        raise InputError(
            f"{cut}: is not named as PSMAL's cuts are, cuts_<i>_<species>_<nn>.off. This preset trains on "
            "complete bodies: give PSMAL or a folder of complete shapes, or use the 'paper' preset."
        )
    return found[1]


def labelled_bodies(samples: Sequence[Sample], progress: Progress) -> list[Body]:
    """The bodies that these samples' maps connect. The first is the template."""
    named = {body_name(path) for sample in samples for path in (sample.a, sample.b)}
    files = defaultdict(list)
    for path in entries(samples[0].a.parent, ".off"):
        if (found := _CUT_NAME.fullmatch(path.stem)) and found[1] in named:
            files[found[1]].append(path)

    shapes: list[Shape] = []
    places: dict[Path, Indices] = {}  # each cut's vertices, numbered through all the bodies
    for name in tracked(sorted(files), "Joining the cuts", progress):
        shape, found_at = join_cuts([load_shape(path) for path in files[name]])
        start = sum(map(len, shapes))
        places |= {path: np.where(at < 0, -1, start + at) for path, at in zip(files[name], found_at, strict=True)}
        shapes.append(shape)
    mapped = []
    for sample in tracked(samples, "Reading the maps", progress):
        truth = sample.load().truth.a
        mapped.append(np.stack([places[sample.a][truth.sources], places[sample.b][truth.targets]], axis=1))
    links = np.concatenate(mapped)
    return labelled(shapes, links[(links >= 0).all(axis=1)], progress)


def join_cuts(cuts: Sequence[Shape]) -> tuple[Shape, list[Indices]]:
    """The largest piece of the cuts' union, and each cut's vertices in it, or -1.

    Cuts of one body share its coordinates exactly. Of coincident vertices, the k-th joins the k-th.
    """
    keyed = []
    for cut in cuts:
        place = np.unique(cut.vertices, axis=0, return_inverse=True)[1].ravel()
        order = np.argsort(place, kind="stable")
        copy = np.empty(len(cut))
        copy[order] = np.arange(len(cut)) - np.searchsorted(place[order], place[order])
        keyed.append(np.column_stack([cut.vertices, copy]))
    points, inverse = np.unique(np.concatenate(keyed), axis=0, return_inverse=True)
    places = np.split(inverse.ravel(), np.cumsum([len(cut) for cut in cuts])[:-1])
    faces = np.concatenate([at[cut.faces] for cut, at in zip(cuts, places, strict=True)])
    faces = faces[np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1]]
    piece = groups(len(points), half_edges(faces))[faces[:, 0]]
    whole, kept = submesh(Shape(points[:, :3], faces), faces[piece == np.bincount(piece).argmax()])
    renumbered = np.full(len(points), -1)
    renumbered[kept] = np.arange(len(kept))
    return whole, [renumbered[at] for at in places]
