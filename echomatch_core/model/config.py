"""What a model is made of. The defaults are the paper's network."""

from typing import Literal

from pydantic import Field, PositiveInt

from echomatch_core.schema import Schema

MAX_NEIGHBOURS = 1024
Cue = Literal["similarity", "arrival", "partner_arrival", "border", "partner_border", "spread", "landing"]


class NetConfig(Schema):
    width: int = Field(ge=1, le=4096)
    blocks: int = Field(ge=1, le=64)
    normed: bool = False  # LayerNorm, logarithmic times and scaled gradients, in place of the paper's block
    dropout: float = Field(default=0.5, ge=0, lt=1)


class ModelConfig(Schema):
    frame: Literal["file", "centred"] = "file"  # "centred" also rescales, mends and resamples the mesh
    inputs: Literal["xyz", "xyz_normals"] | PositiveInt = "xyz"  # a number: so many features of the user's own
    eigenpairs: int = Field(default=128, ge=8, le=1024)
    extractor: NetConfig = NetConfig(width=128, blocks=4)
    features: int = Field(default=128, ge=2, le=4096)
    pose: Literal["given", "principal"] = "given"  # "principal" turns each shape onto its own axes
    turns: int = Field(default=1, ge=1, le=64)  # a "given" pose is seen in so many turns about y
    compass: bool = False  # the 'anchors' stage also records which way is up, for showing shapes upright
    temperature: float = Field(default=0.1, gt=0)  # before any training
    neighbours: int = Field(default=64, ge=1, le=MAX_NEIGHBOURS)
    head: NetConfig = NetConfig(width=16, blocks=3)
    head_input: Literal["ranks", "sums"] = "ranks"  # "ranks" builds l into the head; "sums" takes any l
    cues: tuple[Cue, ...] = ()  # what the head sees beside the echo

    @property
    def links_pieces(self) -> bool:
        """The paper's operators leave a mesh's separate pieces apart."""
        return self.frame == "centred"
