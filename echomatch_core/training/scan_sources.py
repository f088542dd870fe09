"""The subjects of a preset's sources, for a model of scans, and random pairs of their scans."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from echomatch_core.datasets.complete import held_out
from echomatch_core.datasets.joined import labelled_bodies
from echomatch_core.datasets.scan_pairs import RELATIONS, PlacedScan, scan_pair
from echomatch_core.datasets.subjects import Generated, Meshes, Subject, subjects_in
from echomatch_core.errors import InputError
from echomatch_core.training.objective import Context
from echomatch_core.training.preset import Source
from echomatch_core.training.sources import procedural_bodies

_MIRROR = np.diag([-1.0, 1, 1])


@dataclass(frozen=True, eq=False)
class ScanSources:
    groups: list[tuple[Source, list[Subject]]]

    @classmethod
    def generated(cls, share: float = 1) -> "ScanSources":
        return cls([(Source(share=share), [Generated()])])

    def rehearsing(self) -> "ScanSources":
        """With generated subjects in half of the pairs."""
        return ScanSources(self.groups + self.generated(sum(source.share for source, _ in self.groups)).groups)

    @classmethod
    def of(cls, context: Context, calibrating: bool = False) -> "ScanSources":
        """Those that train; or those that are kept for calibration, with newly generated ones."""
        preset, groups = context.preset, []
        kept = preset.calibration.subjects if preset.calibration else ()
        for source in preset.sources:
            subjects: list[Subject] = []
            if source.generated:
                subjects = [Generated()]
            elif source.folder in context.data.shapes and not source.procedural:
                files = context.data.shapes[source.folder]
                chosen: set[Path] = (
                    held_out(files, kept) if calibrating else set(files) - held_out(files, [*kept, *preset.holdout])
                )
                subjects = subjects_in(files, chosen, source.map_base, source.crop)
            elif source.procedural and not calibrating:
                animals = groupby(procedural_bodies(source.procedural, context.progress), lambda body: body.family)
                subjects = [Meshes(list(poses)) for _, poses in animals]
            elif not calibrating:
                subjects = [Meshes(labelled_bodies(context.data.samples[source.folder], context.progress))]
            if subjects:
                groups.append((source, subjects))
        if not groups:
            raise InputError(
                "calibration.subjects: names no shape."
                if calibrating
                else "holdout: it takes all the shapes. Name fewer."
            )
        return cls(groups)

    def subject(self, rng: np.random.Generator) -> Subject:
        shares = np.array([source.share for source, _ in self.groups])
        subjects = self.groups[rng.choice(len(shares), p=shares / shares.sum())][1]
        return subjects[rng.integers(len(subjects))]

    def pair(
        self, rng: np.random.Generator, unrelated: float, strength: float = 1.0, floors: bool = False
    ) -> tuple[str, PlacedScan, PlacedScan]:
        """One of the `RELATIONS`, or "unrelated" with that chance, and two scans. Half of them are mirrored."""
        relation, subject = str(rng.choice(list(RELATIONS), p=list(RELATIONS.values()))), self.subject(rng)
        a, b = scan_pair(subject, relation, rng, strength, floors)
        if rng.random() < unrelated:
            strangers = ScanSources([group for group in self.groups if group[0].stranger] or self.generated().groups)
            stranger = strangers.subject(rng)
            b = scan_pair(Generated() if stranger is subject else stranger, "rigid", rng, floors=floors)[0]
            relation, b = "unrelated", replace(b, places=b.places + np.array([50, 0, 0, 0, 0, 0]))
        return (relation, a.turned(_MIRROR), b.turned(_MIRROR)) if rng.random() < 0.5 else (relation, a, b)
