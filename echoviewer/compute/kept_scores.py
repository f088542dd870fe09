"""A dataset's scores, kept in the cache on disk by method, pair and settings, so that none is computed twice."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from echomatch_core.datasets.samples import Sample
from echomatch_core.errors import InputError
from echomatch_core.evaluation.harms import Harm
from echomatch_core.evaluation.metrics import Score
from echomatch_core.evaluation.predictions import by_shape_pair
from echomatch_core.evaluation.rows import REFERENCE, Row, scored_rows
from echomatch_core.matching.matcher import Matcher
from echomatch_core.methods.settings import EchoSettings
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.disk_cache import Arrays, key_of, looked_up, stored
from echoviewer.compute.kept import state_of_the_code
from echoviewer.compute.loading import truth_digest


def kept_rows(
    samples: Sequence[Sample],
    matchers: Mapping[str, Matcher],
    echo: EchoSettings,
    threshold: float,
    progress: Progress,
    fresh: bool = False,
    harm: Harm | None = None,
) -> Iterator[list[Row]]:
    """As `scored_rows`; but first all that are kept, and then those that are not. `fresh` scores all again."""
    code = state_of_the_code()
    asked = {
        name: (code, own.method.identity, own.refine, own.method.tuning(echo) and echo, threshold, harm)
        for name, own in matchers.items()
    }
    referenced: set[str] = set()

    def named(rows: list[Row], name: str) -> list[Row]:
        """Each method's entry has the reference's rows too, and they are wanted once."""
        new = [row for row in rows if row.method != REFERENCE or row.sample not in referenced]
        referenced.update(row.sample for row in rows)
        return [row if row.method == REFERENCE else replace(row, method=name) for row in new]

    def kept(key: str) -> list[Row]:
        return _unpacked(entry) if (entry := looked_up("scores", key)) and not fresh else []

    missing = []
    for group in tracked(by_shape_pair(samples), "Looking for kept scores", progress):
        keys = {name: key_of(asked[name], content) for name, content in _contents(group, matchers).items()}
        found = {name: named(kept(key), name) for name, key in keys.items()}
        yield [replace(row, kept=True) for rows in found.values() for row in rows]
        if wanted := {name: key for name, key in keys.items() if not found[name]}:
            missing.append((group, wanted))
    for group, wanted in tracked(missing, "Evaluating", progress):
        (scored,) = scored_rows(group, {name: matchers[name] for name in wanted}, echo, threshold, harm)
        found = {name: [row for row in scored if row.method in (name, REFERENCE)] for name in wanted}
        for name, rows in found.items():
            if not any(row.fault for row in rows):  # a fault may have been a passing one
                stored("scores", wanted[name], _packed(rows))
        yield [row for name, rows in found.items() for row in named(rows, name)]


def _contents(group: list[Sample], matchers: Mapping[str, Matcher]) -> dict[str, object]:
    """What each method sees of the samples, which may be the user's features too. Scoring names any fault."""
    contents: dict[str, object] = dict.fromkeys(matchers)
    with suppress(InputError):
        pairs = [sample.load() for sample in group]
        for name, own in matchers.items():
            with suppress(InputError):
                shapes = [(own.method.key(pair.a), own.method.key(pair.b), truth_digest(pair.truth)) for pair in pairs]
                contents[name] = group, shapes
    return contents


def _packed(rows: list[Row]) -> Arrays:
    text = json.dumps([asdict(row) for row in rows], default=lambda array: array.tolist())
    return {"rows": np.frombuffer(text.encode(), dtype=np.uint8)}


def _unpacked(arrays: Arrays) -> list[Row]:
    def score(stored: dict[str, Any]) -> Score:
        stored |= {key: np.array(value) for key, value in stored.items() if isinstance(value, list)}
        return Score(**stored)

    return [Row(**row | {"score": score(row["score"])}) for row in json.loads(arrays["rows"].tobytes())]
