"""A training recipe: a model, and the stages that teach it."""

import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from echomatch_core.datasets.deformation import USUAL_BEND
from echomatch_core.datasets.pieces import CutMix
from echomatch_core.errors import InputError
from echomatch_core.geometry.axes import Axis
from echomatch_core.matching.checkpoints import checkpoint_file, stored_config
from echomatch_core.model.config import ModelConfig
from echomatch_core.nesting import check_depth
from echomatch_core.schema import Schema, parse_yaml, read_yaml, validated

STAGES = ("anchors", "copies", "judge", "head", "calibration", "attention", "pairs")  # in the order in which they run
_COUNTS = ("pieces", "pairs")  # the keys that say how much a stage prepares
_FEWEST_PREPARED = 8


class Augmentation(Schema):
    """Changes to the extractor's input alone: operators and neighbourhoods stay those of the clean shape."""

    rotation: Literal["none", "small", "about_x", "about_y", "about_z", "free"] = "small"  # 30 degrees about each
    free_share: float = Field(default=0, ge=0, le=1)  # of the shapes that are turned freely all the same
    tilt: float = Field(default=0, ge=0)  # deviation of a further rotation vector, in radians
    noise: float = Field(default=0, ge=0)  # deviation on each vertex, clipped at five times that
    stretch: float = Field(default=0, ge=0, lt=1)  # each axis is scaled by 1 plus or minus this
    shift: float = Field(default=0, ge=0)  # deviation on the whole shape
    dropped_channels: float = Field(default=0, ge=0, lt=1)  # the share of DINOv2's that a piece goes without


class Source(Schema):
    """Bodies to train on. Unless it borrows its labels, a source is a body plan with a template of its own."""

    folder: str = "."  # within the data's folder: a benchmark's train split, or complete shapes
    procedural: int = Field(default=0, ge=0)  # so many generated animals, in place of a folder
    generated: bool = False  # for a model of scans: ever new creatures and made things, in place of a folder
    stranger: bool = False  # for a model of scans: like no other source's, so one of these makes an unrelated pair
    share: float = Field(default=1, gt=0)  # of the pieces
    cuts: CutMix = CutMix(plane=1)
    joints: int = Field(default=0, ge=0)  # limbs that each deformation also bends at a random place
    bend: float = Field(default=USUAL_BEND, ge=0)  # at each of those, in radians
    parts: int = Field(default=0, ge=0)  # stretches of limb, neck or trunk that each deformation reproportions
    crop: tuple[str, ...] = ()  # removed from each complete shape: "floor", "pieces", "z<0.02"
    mirror: bool = False  # add mirror images; the first shape must be symmetric in x
    up: Axis = "+y"  # in its files; for the model's compass, and for labelling
    map_base: Literal[0, 1] | None = None  # of its map files
    labelled_by: str | None = None  # a checkpoint that labels it on the first source's template
    mapped_by: str | None = None  # a map file from its vertices to the previous source's


class Stage(Schema):
    steps: int = Field(ge=1)
    optimiser: Literal["adam", "muon"] = "adam"
    rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    augmentation: Augmentation = Augmentation()


class PreparedStage(Stage):
    """Its steps draw from pieces or pairs that it has prepared. A short one prepares fewer than it names."""

    reuse: float = Field(default=4, ge=0)  # each is to be drawn at least so many times on average; 0 prepares all

    def trimmed(self, processes: int = 1) -> Self:
        """With no more pieces and pairs than its steps need."""
        if not self.reuse:
            return self
        batch = getattr(self, "batch", 4)
        needed = max(_FEWEST_PREPARED, math.ceil(self.steps * batch * processes / self.reuse))
        fewer = {key: needed for key in _COUNTS if getattr(self, key, 0) > needed}
        # So few pieces, spread over many bodies, would leave most with no other piece of their own body.
        is_paired = "pieces" in fewer and isinstance(self, CopyStage | HeadStage)
        return self.model_copy(update=fewer | ({"of_one_body": max(2, batch)} if is_paired else {}))


class PieceStage(PreparedStage):
    """Trains on deformed, cut bodies. The rate warms up, holds, and falls to zero."""

    pieces: int = Field(default=320, ge=2)  # a model of scans gets new ones at every step
    of_one_body: int = Field(default=1, ge=1)  # so many pieces in a row are cut from the same body
    deformation: float = Field(default=1, ge=0, le=3)
    batch: int = Field(default=4, ge=1)
    vertices: int = Field(default=512, ge=32)  # sampled from each piece of a batch


class AnchorStage(PieceStage):
    """The extractor learns, one shape at a time, where on the template each vertex lies."""

    anchors: int = Field(default=512, ge=8)


class CopyStage(PieceStage):
    """The extractor learns from two pieces of one body, or of two registered ones. It needs no template."""

    rehearsal: int = Field(default=0, ge=0)  # a model of scans stays as it started on so many generated pairs a step


class TrialStage(PreparedStage):
    """Of a model of scans: simulated pairs are registered, and it learns from how right they were."""

    pairs: int = Field(ge=1)


class CalibrationStage(TrialStage):
    subjects: tuple[str, ...] = ()  # species or shapes that no other stage sees


class HeadStage(PieceStage, TrialStage):
    """The head learns the overlap from the frozen extractor's echoes."""

    complete: float = Field(default=0, ge=0, le=1)  # the share of pairs with an uncut body; it needs "full" cuts
    every_size: bool = True  # if not, it learns only the model's own l


class LossWeights(Schema):
    functional_map: float = Field(default=1, ge=0)
    overlap: float = Field(default=1, ge=0)
    contrastive: float = Field(default=1, ge=0)


class AttentionStage(HeadStage):
    """DPFM's cross-attention learns the overlap and the functional map from the frozen extractor's features."""

    losses: LossWeights = LossWeights()


class PairStage(Stage):
    """The paper's training: everything learns from the dataset's own pairs, one a step."""

    halve_every: int = Field(default=100, ge=1)  # epochs
    losses: LossWeights = LossWeights()
    pruning: Literal["source", "none", "both"] = "source"
    samples: int | None = Field(default=None, ge=1)  # use only the dataset's first so many


class Preset(Schema):
    format: Literal[1] = 1
    seed: int = Field(default=0, ge=0)
    model: ModelConfig = ModelConfig()
    start_from: str | None = None  # a checkpoint with the same extractor; its head too is kept if it fits
    sources: tuple[Source, ...] = Field(default=(Source(),), min_length=1)
    holdout: tuple[str, ...] = ()  # species or shapes whose pairs validate, and never train
    validate_on: str | None = None  # a validation split, within the data's folder
    validation_pairs: int = Field(default=40, ge=1)
    validate_every: int = Field(default=1000, ge=1)  # steps; the weights of these steps are kept
    anchors: AnchorStage | None = None
    copies: CopyStage | None = None
    judge: TrialStage | None = None
    head: HeadStage | None = None
    calibration: CalibrationStage | None = None
    attention: AttentionStage | None = None
    pairs: PairStage | None = None

    @property
    def stages(self) -> dict[str, Stage]:
        return {name: stage for name in STAGES if (stage := getattr(self, name))}

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages.values())

    def trimmed(self, processes: int = 1) -> Self:
        """With no more pieces and pairs than each stage's steps need."""
        stages = {name: own.trimmed(processes) for name, own in self.stages.items() if isinstance(own, PreparedStage)}
        return self.model_copy(update=stages)

    @model_validator(mode="after")
    def _stages_suit_the_model(self) -> Self:
        on_pieces = self.stages.keys() - {"pairs"}
        if not self.stages:
            raise ValueError(f"there is nothing to train: give one of the stages {', '.join(STAGES)}")
        if on_pieces and not self.start_from and self.model_fields_set & {"start_from", "model"} == {"start_from"}:
            raise ValueError("'start_from' is empty: name a checkpoint there, such as 'default', or give a 'model'")
        if self.model.scans:
            if unsuited := self.stages.keys() & {"anchors", "attention", "pairs"}:
                raise ValueError(f"a model of scans has no stage '{min(unsuited)}': start from 'bodies' for that")
            if not (self.copies or self.start_from):
                raise ValueError("that stage needs a trained extractor: give 'copies' or 'start_from'")
            return self
        if self.judge or self.calibration or any(source.generated for source in self.sources):
            raise ValueError("'judge', 'calibration' and 'generated' sources need 'model.scans'")
        if self.sources[0].labelled_by or self.sources[0].mapped_by:
            raise ValueError("the first of 'sources' gives the template, so it cannot borrow its labels")
        if on_pieces and self.model.frame != "centred":
            raise ValueError("the stages 'anchors', 'copies' and 'head' need 'model.frame: centred'")
        if on_pieces and isinstance(self.model.inputs, int) and not self.model.dino:
            raise ValueError("your own features cannot follow deformed shapes: train them with the stage 'pairs'")
        if self.anchors and self.anchors.anchors < self.model.features:
            raise ValueError("'anchors.anchors' must be at least 'model.features'")
        if self.model.mirror and (len(self.sources) > 1 if self.anchors else not self.start_from):
            raise ValueError("'model.mirror' is set up by the stage 'anchors', from one source of symmetric bodies")
        if self.head and not (self.model.head and self.model.head_input == "sums"):
            raise ValueError("the stage 'head' needs a 'model.head' and 'model.head_input: sums'")
        if bool(self.attention) != bool(self.model.attention) or (self.attention and self.pairs):
            raise ValueError("'model.attention' and the stage 'attention' go together, and without the stage 'pairs'")
        if (self.head or self.attention) and not (self.anchors or self.copies or self.start_from):
            raise ValueError("that stage needs a trained extractor: give 'anchors', 'copies' or 'start_from'")
        if self.pairs and not any(self.pairs.losses.model_dump().values()):
            raise ValueError("all of 'pairs.losses' are zero, so nothing would be learnt")
        return self


def bundled_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("echomatch_presets"))).glob("*.yaml"))}


def load_preset(name: str | Path, changes: Sequence[str] = ()) -> Preset:
    """A bundled preset or a YAML file, with changes such as "anchors.steps=2000".

    A preset with `start_from` and no `model` takes that checkpoint's. A number of pieces or pairs that is given here
    is prepared, if the steps draw as many.
    """
    path = bundled_presets().get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"{name}: there is no such preset. Give a YAML file, or {' or '.join(bundled_presets())}.")
    content = stated = read_yaml(path)
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set {change}: must be KEY=VALUE, such as model.neighbours=32.")
        check_depth(key.count("."), "--set")
        content = _with(content, keys := key.strip().split("."), parse_yaml(value, f"--set {key}"))
        if len(keys) == 2 and keys[0] in STAGES[:-1] and keys[1] in _COUNTS:
            content[keys[0]].setdefault("reuse", 1)
    if "model" not in stated and isinstance(start := content.get("start_from"), str) and start:
        config = stored_config(start)
        if config.body_plan and (content.keys() & {"anchors", "attention", "pairs"} or _for_bodies(content)):
            config = stored_config(config.body_plan)
        inherited = flattened(config.model_dump(mode="json"), "model.")
        for key, value in (inherited | flattened({"model": content.get("model") or {}})).items():
            content = _with(content, key.split("."), value)
    return validated(Preset, content, f"{name} with --set" if changes else name)


def check_start(preset: Preset) -> None:
    """Refuse, with no torch, a checkpoint of ours whose extractor is not the preset's."""
    if not preset.start_from or checkpoint_file(preset.start_from).suffix != ".safetensors":
        return
    theirs, ours = stored_config(preset.start_from), preset.model
    if theirs.body_plan and not ours.scans:
        theirs = stored_config(theirs.body_plan)
    keys: dict[str, Any] = dict.fromkeys(("frame", "inputs", "pose", "features"), True)
    keys["extractor"] = {"width", "blocks", "normed", "regions"}
    keys = {} if ours.scans else keys  # a model of scans has one form
    old, new = (
        {"model.scans": bool(own.scans)} | flattened(own.model_dump(include=keys), "model.") for own in (theirs, ours)
    )
    if key := next((key for key in old if old[key] != new[key]), None):
        raise InputError(
            f"{preset.start_from}: has '{key}: {old[key]}', and the preset has {new[key]}. "
            "The preset 'finetune' takes any checkpoint."
        )


def _for_bodies(content: dict[str, Any]) -> bool:
    """Whether it changes what a model of scans does not have."""
    return isinstance(model := content.get("model"), dict) and bool(
        model.keys() - {"neighbours", "temperature", "scans"}
    )


def _with(content: Any, keys: list[str], value: Any) -> Any:
    """A copy with one value replaced: YAML's aliases share their content, which must not change."""
    if not keys:
        return value
    if isinstance(content, list) and keys[0].isdigit() and int(keys[0]) < len(content):
        return [_with(item, keys[1:], value) if i == int(keys[0]) else item for i, item in enumerate(content)]
    known = content if isinstance(content, dict) else {}
    return known | {keys[0]: _with(known.get(keys[0]), keys[1:], value)}


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
