"""What the echo's settings change, against the checkpoint's own."""

from dataclasses import dataclass

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.geometry.mesh import lengths, surface_area
from echomatch_core.maps.embedding import neighbourhood_of
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Result
from echoviewer.views import colours
from echoviewer.views.painting import PLAIN, Painting
from echoviewer.views.regions import region_field
from echoviewer.views.subject import Subject


@dataclass(frozen=True)
class Effect:
    """Over both shapes. Each pair is at the chosen settings, and then at the checkpoint's own."""

    overlap: tuple[float, float]  # the share of the vertices
    echo: tuple[float, float]  # the mean, over the overlap at the checkpoint's own settings
    gained: int  # vertices
    lost: int


def _masks(subject: Subject, result: Result, side: int) -> tuple[Mask, Mask]:
    now = subject.inside(result, side)
    return now, result.usual.sides[side].inside(subject.display.threshold) if result.usual else now


def effect(subject: Subject, result: Result) -> Effect:
    now, usual = map(np.concatenate, zip(*(_masks(subject, result, side) for side in (0, 1)), strict=True))
    count, sides = sum(shape.used.sum() for shape in subject.solved.shapes), (result.match.a, result.match.b)
    echo, usual_echo = (
        float(np.concatenate([own.echo_or_nan for own in both])[usual].mean()) if usual.any() else np.nan
        for both in (sides, result.usual.sides if result.usual else sides)
    )
    gained, lost = int((now & ~usual).sum()), int((usual & ~now).sum())
    return Effect((now.sum() / count, usual.sum() / count), (echo, usual_echo), gained, lost)


def _neighbourhood(subject: Subject, result: Result, side: int) -> Mask | None:
    """(m,) that of the clicked vertex; or else of one that is in plain sight."""
    if result.match.embeddings is None or (tuning := result.tuning) is None:
        return None
    working, poses = result.match.embeddings[side].working, subject.display.poses
    points = working.shape.vertices
    if subject.picked and subject.picked[0] == side:
        home = working.from_file[subject.picked[1]]
    else:
        turned = (points - points.mean(axis=0)) @ (np.array(poses[side]).T if poses else np.eye(3))
        home = (2 * lengths(turned * (1, 1, 0)) - turned[:, 2]).argmin()
    near = neighbourhood_of(working.shape, int(home), tuning.neighbours, tuning.neighbourhood)
    return working.on_file(np.isin(np.arange(len(points)), near))


def reach(subject: Subject, result: Result) -> tuple[float, float] | None:
    """The share of A's vertices that a neighbourhood holds, and the radius of a disc of that share, in A's units."""
    if result.match.embeddings is None or result.tuning is None:
        return None
    working = result.match.embeddings[0].working
    share = min(1.0, result.tuning.neighbours / len(working.shape))
    area = surface_area(Shape(subject.solved.shapes[0].vertices[working.to_file], working.shape.faces))
    return share, float(np.sqrt(share * area / np.pi))


def tuned_painting(subject: Subject, result: Result, side: int) -> Painting:
    if not result.side(side).has_overlap:
        return PLAIN
    shape, near = subject.solved.shapes[side], _neighbourhood(subject, result, side)
    ring = None if near is None else region_field(shape, near)
    fields = tuple(region_field(shape, mask) for mask in _masks(subject, result, side))
    return Painting((colours.OUTSIDE, colours.GAINED, colours.LOST, colours.KEPT), fields, ring)
