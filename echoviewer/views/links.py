"""A board's lines and dots, in pixels."""

from collections import defaultdict

import numpy as np

from echomatch_core.arrays import Floats
from echoviewer.views.boards import Board, Link, Place
from echoviewer.views.placement import Placement


def placed_links(board: Board, placements: dict[Place, Placement]) -> list[tuple[Link, Floats, list[bool]]]:
    """Each link, the (1 or 2, 2) pixels of its ends, and whether each is in sight. None reaches out of its cells."""
    wanted = defaultdict(list)
    for link in board.links:
        for place, vertex in filter(None, (link.start, link.end)):
            wanted[place].append(vertex)
    found: dict[tuple[Place, int], tuple[Floats, bool]] = {}
    for place, vertices in wanted.items():
        pixels, seen = placements[place].pixels(np.array(vertices)), placements[place].visible(np.array(vertices))
        found |= {(place, v): (pixel, bool(s)) for v, pixel, s in zip(vertices, pixels, seen, strict=True)}
    placed = []
    for link in board.links:
        ends = [end for end in (link.start, link.end) if end]
        if all(placements[end[0]].rect.contains(*found[end][0]) for end in ends):
            placed.append((link, np.array([found[end][0] for end in ends]), [found[end][1] for end in ends]))
    return placed
