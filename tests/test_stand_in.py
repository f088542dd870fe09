"""A large shape is sketched on its working copy first, and the sketch must look like what follows it."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from echomatch_core.datasets.truth import SideTruth, Truth
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.maps.embedding import Embedding
from echomatch_core.matching.match import Match
from echomatch_core.methods.settings import Tuning
from echomatch_core.shapes.remeshing import subdivided
from echomatch_core.shapes.shape import Shape
from echomatch_core.shapes.working import working_copy
from echoviewer.compute.solved import Attribute, Request, Result, Solved
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Display, View
from echoviewer.views.boards import current_board
from echoviewer.views.coarse import give_stand_in, stand_in
from echoviewer.views.colours import MARK
from echoviewer.views.painting import masked
from echoviewer.views.placement import Placement, Rect
from echoviewer.views.sketches import Sketcher, sketched
from echoviewer.views.subject import Subject
from echoviewer.views.surfaces import form, painted_surface


@pytest.fixture(scope="module")
def solved(small_pair):
    """One mesh in two frames and two orders, with a map that is true where x is large."""
    a = subdivided(small_pair.a)
    a = subdivided(a) if len(a) <= 6000 else a
    order = np.random.default_rng(0).permutation(len(a))
    b = Shape(a.vertices[order] * 3 + 10, np.argsort(order)[a.faces], name="b")
    shapes, maps, copies = (a, b), (np.argsort(order), order), (working_copy(a, "centred"), working_copy(b, "centred"))
    ranks = [np.argsort(np.argsort(shape.vertices[:, 0])).astype(np.float32) / len(a) for shape in shapes]
    sides = [Correspondence(maps[s], ranks[s], ranks[s], bent=shapes[1 - s].vertices[maps[s]]) for s in (0, 1)]
    match = Match(*sides, embeddings=tuple(Embedding(copy, 3 * copy.shape.vertices) for copy in copies))
    truth = Truth(*(SideTruth.from_map(np.where(ranks[s] > 0.3, maps[s], -1), 1.0) for s in (0, 1)), "1")
    errors = tuple(0.2 * ranks[side][own.sources] for side, own in enumerate((truth.a, truth.b)))
    result = Result("m", match, errors, tuning=Tuning(32, 0.03, "euclidean"))
    for shape, copy in zip(shapes, copies, strict=True):
        give_stand_in(shape, copy)
    request, parts = (
        Request(Inputs(a="a", b="b"), (Column(map="m"),) * 2),
        Attribute("labels", 0, (3 * ranks[0]).astype(int)),
    )
    return Solved(request, shapes, shapes, truth, copies, (result, replace(result, label="n")), attribute=parts)


@pytest.mark.parametrize("view", sorted(set(get_args(View)) - {"fmap"}))
def test_a_sketch_has_the_colours_and_the_words_of_its_finished_painting(solved, view):
    subject = Subject(
        solved, Display(view=view, picked=("b", 77), only=None if view in ("colour", "difference") else 0)
    )
    quick, full = current_board(subject, Sketcher(solved).painter(subject)), current_board(subject)
    assert quick.links == full.links
    for place, cell in quick.cells.items():
        small, wanted = stand_in(cell.shape), full.cells[place]
        finished, caption = cell.painting.finished()
        colours = wanted.painting.vertex_colours(len(cell.shape))
        assert np.array_equal(finished.vertex_colours(len(cell.shape)), colours) and caption == wanted.caption
        assert cell.caption == ("" if view == "bent" else caption)
        gaps = np.abs(cell.painting.vertex_colours(len(small.shape)) - colours[small.rows]).max(axis=1)
        assert np.quantile(gaps, 0.75) < 0.06
        assert len(painted_surface(cell.shape, cell.painting).faces) < len(cell.shape.faces)


def test_a_stand_in_lies_where_its_shape_does(solved):
    shape = solved.shapes[1]
    small, inside = stand_in(shape), shape.vertices[:, 0] > np.median(shape.vertices[:, 0])
    assert np.abs(form(small.shape).points - form(shape).points[small.rows]).max() < 0.05
    sketch = sketched(shape, masked(shape, inside, MARK))
    assert np.array_equal(sketch.vertex_colours(len(small.shape))[:, 0] < 0.5, inside[small.rows])

    placed, every = Placement(shape, Rect(0, 0, 900, 900), np.eye(3), 400, (450, 450)), np.arange(0, len(shape), 97)
    seen = every[placed.visible(every)]
    assert 0.25 < len(seen) / len(every) < 0.8
    assert np.mean([placed.vertex_at(*pixel) for pixel in placed.pixels(seen)] == seen) > 0.8
