"""The bodies of all of a preset's sources, labelled on one template: the body plans side by side."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echomatch_core.datasets.bodies import Body, at_unit_area, mirror_images
from echomatch_core.datasets.complete import held_out, inverse_map
from echomatch_core.datasets.joined import labelled_bodies
from echomatch_core.datasets.maps import read_map
from echomatch_core.datasets.procedural import animal
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import Axis, axis_vector, upright
from echomatch_core.progress import Progress, tracked
from echomatch_core.shapes.shape import Shape
from echomatch_core.training.data import TrainingData, source_bodies
from echomatch_core.training.model_labels import model_labelled, place_features
from echomatch_core.training.prepared import Arrays, prepared
from echomatch_core.training.preset import Preset, Source
from echomatch_core.training.starting import body_model

_FIELDS = ("labels", "reliable", "from_template")
_PROCEDURAL_POSES = 6
_FIRST_PROCEDURAL_SEED = 100  # the demo and the tests use lower ones


@dataclass(frozen=True, eq=False)
class Group:
    source: Source
    plan: int  # groups of one plan share a template
    bodies: list[Body]


def load_groups(preset: Preset, data: TrainingData, scratch: Path, progress: Progress) -> tuple[Shape, list[Group]]:
    """The joint template, with +y up, and the bodies by source."""
    templates: list[Shape] = []
    groups: list[Group] = []
    for index, source in enumerate(preset.sources):
        path = scratch / f"bodies-{index}.safetensors"
        bodies = _unpacked(prepared(path, lambda: _packed(_bodies(source, preset, data, groups, progress))))  # noqa: B023
        if source.labelled_by or source.mapped_by:
            plan = groups[0 if source.labelled_by else -1].plan
        else:
            plan = len(templates)
            templates.append(Shape(bodies[0].shape.vertices @ upright(axis_vector(source.up)).T, bodies[0].shape.faces))
        groups.append(Group(source, plan, bodies))

    starts = np.cumsum([0, *map(len, templates)])
    faces = [template.faces + start for template, start in zip(templates, starts, strict=False)]
    joint = Shape(np.concatenate([template.vertices for template in templates]), np.concatenate(faces))

    def on_joint(body: Body, plan: int) -> Body:
        from_template = np.pad(body.from_template, (starts[plan], starts[-1] - starts[plan + 1]), constant_values=-1)
        return replace(
            body, labels=np.where(body.labels >= 0, body.labels + starts[plan], -1), from_template=from_template
        )

    return joint, [replace(group, bodies=[on_joint(body, group.plan) for body in group.bodies]) for group in groups]


def _bodies(source: Source, preset: Preset, data: TrainingData, earlier: list[Group], progress: Progress) -> list[Body]:
    if source.procedural:
        bodies = procedural_bodies(source.procedural, progress)
    elif samples := data.samples.get(source.folder):
        bodies = labelled_bodies(samples, progress)
    else:
        found = source_bodies(data, source)
        held, template = held_out(list(found), preset.holdout), next(iter(found.values()))
        bodies = [body for path, body in found.items() if path not in held]
        if not bodies or (bodies[0].family != template.family and not template.kin):
            raise InputError("holdout: it takes all the shapes, or the template that the others map to. Name fewer.")
        if preset.anchors and template.kin and not source.labelled_by:
            raise InputError(
                f"{next(iter(found)).parent}: its shapes share no vertex order and have no maps, which the stage "
                "'anchors' needs. Use the 'finetune' preset, which does not."
            )

    if source.labelled_by:
        bodies = _labelled_by_model(bodies, source.labelled_by, source.up, earlier[0], progress)
    elif source.mapped_by:
        other = earlier[-1].bodies[0]
        target = read_map(data.root / source.mapped_by, len(bodies[0].shape), len(other.shape), source.map_base or 0)
        back = np.append(inverse_map(target, other.shape), -1)[other.from_template]
        labels, reliable = np.append(other.labels, -1)[target], np.append(other.reliable, False)[target]
        bodies = [replace(body, labels=labels, reliable=reliable, from_template=back) for body in bodies]
    return bodies + mirror_images(bodies) if source.mirror else bodies


def procedural_bodies(count: int, progress: Progress) -> list[Body]:
    seeds = range(_FIRST_PROCEDURAL_SEED, _FIRST_PROCEDURAL_SEED + count)
    return [body for seed in tracked(seeds, "Building animals", progress) for body in _procedural(seed)]


def _procedural(seed: int) -> list[Body]:
    skinned = animal(seed)
    poses = [at_unit_area(skinned.posed(seed * _PROCEDURAL_POSES + pose)) for pose in range(_PROCEDURAL_POSES)]
    own = np.arange(len(poses[0]))
    return [Body(pose, own, own >= 0, own, family=f"animal {seed}") for pose in poses]


def _labelled_by_model(bodies: list[Body], checkpoint: str, up: Axis, first: Group, progress: Progress) -> list[Body]:
    model = body_model(checkpoint)
    families = defaultdict(list)
    for body in bodies:
        families[body.family].append(body)
    template, pieces = first.bodies[0], max(12, 32 // len(families))
    known = place_features(model, [template], 24, np.eye(3))
    turn = upright(axis_vector(first.source.up)).T @ upright(axis_vector(up))
    return [
        body
        for poses in tracked(list(families.values()), "Labelling with a model", progress)
        for body in model_labelled(poses, place_features(model, poses, pieces, turn), template, known)
    ]


def _packed(bodies: list[Body]) -> Arrays:
    arrays: Arrays = {}
    for index, body in enumerate(bodies):
        parts = {"vertices": body.shape.vertices, "faces": body.shape.faces, "family": list(body.family.encode())}
        parts |= {name: getattr(body, name) for name in _FIELDS}
        arrays |= {f"{index}.{name}": np.asarray(part) for name, part in parts.items()}
    return arrays


def _unpacked(arrays: Arrays) -> list[Body]:
    return [
        Body(
            Shape(arrays[f"{index}.vertices"], arrays[f"{index}.faces"], name="a training body"),
            **{name: arrays[f"{index}.{name}"] for name in _FIELDS},
            family=bytes(arrays[f"{index}.family"].tolist()).decode(),
        )
        for index in range(sum(name.endswith(".faces") for name in arrays))
    ]
