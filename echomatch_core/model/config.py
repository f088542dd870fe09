"""What a model is made of. The defaults are the paper's network."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from echomatch_core.geometry.axes import Axis
from echomatch_core.model.features.cameras import SETTINGS
from echomatch_core.schema import Schema

MAX_NEIGHBOURS = 1024
REGION_HEADS = 4
Cue = Literal["similarity", "arrival", "partner_arrival", "border", "partner_border", "spread", "landing"]


class NetConfig(Schema):
    width: int = Field(ge=1, le=4096)
    blocks: int = Field(ge=1, le=64)
    normed: bool = False  # LayerNorm, logarithmic times and scaled gradients, in place of the paper's block
    regions: int = Field(default=0, ge=0, le=256)  # each block but the last also relates so many learnt regions
    dropout: float = Field(default=0.5, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.regions and self.width % REGION_HEADS:
            raise ValueError(f"with 'regions', 'width' must be a multiple of {REGION_HEADS}")
        return self


class AttentionConfig(Schema):
    width: int = Field(default=64, ge=4, le=1024, multiple_of=4)
    layers: int = Field(default=2, ge=1, le=16)


class DinoConfig(Schema):
    setting: Literal["quick", "authors"] = "quick"
    up: Axis = "+y"  # in the files; the cameras keep it upright


class ScanConfig(Schema):
    # A bundled checkpoint for people and animals, whose match is a hypothesis too. Never a path, which could be code.
    body_plan: str | None = Field(default="bodies", pattern=r"^[\w-]+$")


class ModelConfig(Schema):
    frame: Literal["file", "centred"] = "file"  # "centred" also rescales, mends and resamples the mesh
    inputs: Literal["xyz", "xyz_normals"] | PositiveInt = "xyz"  # a number: so many features, and no coordinates
    dino: DinoConfig | None = None  # DINOv2's features: beside the coordinates, or as the numbered inputs
    eigenpairs: int = Field(default=128, ge=8, le=1024)
    extractor: NetConfig = NetConfig(width=128, blocks=4)
    features: int = Field(default=128, ge=2, le=4096)
    pose: Literal["given", "level", "principal"] = "given"  # onto the shape's own axes: about y alone, or all
    turns: int = Field(default=1, ge=1, le=64)  # a "given" pose is seen in so many turns about y
    mirror: bool = False  # for symmetric bodies: it learns from mirror images too, and sees each shape both ways
    compass: bool = False  # the 'anchors' stage also records which way is up, for showing shapes upright
    temperature: float = Field(default=0.1, gt=0)  # before any training
    neighbours: int = Field(default=64, ge=1, le=MAX_NEIGHBOURS)
    head: NetConfig | None = NetConfig(width=16, blocks=3)  # none, for complete shapes
    head_input: Literal["ranks", "sums"] = "ranks"  # "ranks" builds l into the head; "sums" takes any l
    cues: tuple[Cue, ...] = ()  # what the head sees beside the echo
    attention: AttentionConfig | None = None  # makes it DPFM, which has this in place of the echo and the head
    scans: ScanConfig | None = None  # makes it the model for any scan; of the above, only l and the temperature apply

    @model_validator(mode="after")
    def _inputs_fit_dino(self) -> Self:
        if self.dino and isinstance(self.inputs, int) and self.inputs != SETTINGS[self.dino.setting].channels:
            raise ValueError(f"that DINOv2 setting needs 'inputs: {SETTINGS[self.dino.setting].channels}'")
        return self

    @model_validator(mode="after")
    def _inputs_can_be_mirrored(self) -> Self:
        if self.mirror and (self.dino or isinstance(self.inputs, int)):
            raise ValueError("'mirror' needs coordinates as the only input: features have no mirror image")
        return self

    @model_validator(mode="after")
    def _has_one_way_to_the_overlap(self) -> Self:
        if self.attention and self.head:
            raise ValueError("'attention' takes the place of the head: set 'head: null'")
        return self

    @property
    def body_plan(self) -> str | None:
        return self.scans.body_plan if self.scans else None

    @property
    def links_pieces(self) -> bool:
        """The paper's operators leave a mesh's separate pieces apart."""
        return self.frame == "centred"
