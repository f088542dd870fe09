"""A session, as plain data: files, checkpoints, poses, views and settings."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from echomatch_core.geometry.axes import Axis
from echomatch_core.matching.checkpoints import distinct_names, is_own_method, unique_names
from echomatch_core.methods.settings import EchoSettings
from echoviewer.document.figure import NUMBERS, Body, Heading, LookName, Motion, Palette, Spot, Style
from echoviewer.document.inputs import Inputs, SideName
from echoviewer.document.part import Part

FORMAT = 3
USUAL_CHECKS = 14.4  # at which the user's picture covers the target once
MOST_COLUMNS = 8
DEMO = ("demo:a", "demo:b")
DEMO_VIEWS, DEMO_SPECIMENS = (tuple(f"demo:{kind} {number}" for number in range(1, 7)) for kind in ("view", "specimen"))
COLLECTION = "collection:"  # as a column's map: what the session's collection has made of the pair
WIDEST_FIGURE = 7680

View = Literal[
    "colour", "checker", "lines", "echo", "overlap", "both", "hits", "error", "features", "fmap", "difference", "trip",
    "quality", "carried", "morph", "bent", "tuned", "mends",
]  # fmt: skip
Measure = Literal["dirichlet", "geodesic_distortion", "conformal_distortion", "bijectivity", "flipped"]


def _is_rotation(rows: tuple[tuple[float, float, float], ...]) -> tuple[tuple[float, float, float], ...]:
    matrix = np.array(rows)
    if matrix.shape != (3, 3) or not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.02) or np.linalg.det(matrix) < 0:
        raise ValueError("a pose must be a 3 x 3 rotation matrix")
    return rows


Pose = Annotated[tuple[tuple[float, float, float], ...], AfterValidator(_is_rotation)]  # file to screen


class Column(Part):
    """A checkpoint, another method, the user's own, or a map made elsewhere."""

    checkpoint: str | None = None  # or a method's name, or "file.py:function"
    refine: bool | None = None  # None: as is usual for its kind
    step: int | Literal["last"] | None = None  # of a run folder; None is its best
    map: str | None = None  # from A to B; or a saved match; or a folder of a dataset's maps
    map_back: str | None = None
    mask: str | None = None
    mask_back: str | None = None
    base: Literal[0, 1] | None = None
    label: str | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.checkpoint is None) == (self.map is None):
            raise ValueError("a column needs either 'checkpoint' or 'map'")
        return self

    @property
    def is_for_one_pair(self) -> bool:
        from echomatch_core.matching.imported import is_of_dataset  # slow, and the window has yet to appear

        return self.map is not None and not is_of_dataset(Path(self.map))

    @property
    def runs_code(self) -> bool:
        return is_own_method(self.checkpoint)

    @property
    def unlabelled(self) -> "Column":
        """All that decides its results."""
        return self.changed(label=None)


def column_names(columns: Sequence[Column]) -> list[str]:
    """From their methods and files, whatever their labels are. No two are alike."""
    return distinct_names([column.checkpoint or column.map or "" for column in columns])


class Display(Part):
    """Sides are named as they are shown, so after any swap."""

    view: View = "colour"
    source: SideName = "a"  # whose map is shown
    threshold: float = Field(default=0.5, ge=0, le=1)
    error_scale: float = Field(default=0.25, gt=0)
    echo_scale: float | None = Field(default=None, gt=0)  # the top of its colour bar; None: fitted to the pair
    measure: Measure = "geodesic_distortion"  # that the view "quality" shows
    morph: float = Field(default=1, ge=0, le=1)  # how far the view "morph" has bent the source onto the target
    palette: Palette = "spectrum"  # of the colours that a map carries
    checks: float = Field(default=USUAL_CHECKS, ge=2, le=80)  # a checker's squares, along the root of the target's area
    lines: int = Field(default=36, ge=1, le=500)  # in the view "lines"
    truth_column: bool | None = None  # None: when there are several columns
    compared: tuple[int, int] = (0, 1)  # the columns of the difference and the flip
    only: int | None = Field(default=None, ge=0)  # show this column alone
    picked: tuple[SideName, int] | None = None
    up: Axis | None = None  # None: found for each shape
    poses: tuple[Pose, Pose] | None = None  # None: the opening view
    together: bool = True  # a drag turns both shapes
    zoom: float = Field(default=1, ge=0.25, le=8)
    pans: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (0, 0))  # in each shape's radii


class Members(Part):
    """The shapes of a collection, and how they are matched."""

    files: tuple[str, ...] = Field(min_length=2)
    arrivals: tuple[int, ...] = ()  # for each file, how many additions had been made with it; none if this is empty
    method: Column = Column(checkpoint="default")
    folder: str | None = None  # a saved collection, whose matches are used
    template: bool = False  # the first file is matched with every other

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.method.checkpoint is None:
            raise ValueError("a collection is matched by a checkpoint or a method, and not by a map")
        if len(self.arrivals) not in (0, len(self.files)):
            raise ValueError("'arrivals' needs a number for each file")
        return self


class Landmark(Part):
    name: str = Field(min_length=1)
    placed: tuple[tuple[int, int], ...]  # each a shape's number and its vertex, or -1 to say that the shape lacks it


class GridDisplay(Part):
    view: Literal["shapes", "fused", "variation"] = "shapes"
    only: int | None = Field(default=None, ge=0)  # show this shape alone
    page: int = Field(default=0, ge=0)  # of the window's grid; a figure has all the shapes
    picked: tuple[int, int] | None = None  # a shape and its vertex
    up: Axis | None = None  # None: found for each group
    fronts: bool = True  # a scan that would be seen from behind is turned round
    turn: Pose = ((1, 0, 0), (0, 1, 0), (0, 0, 1))  # on the screen, from the opening view
    zoom: float = Field(default=1, ge=0.25, le=8)
    pan: tuple[float, float] = (0, 0)
    fused_as: int | None = Field(default=None, ge=0)  # the shape whose pose the fused surface has
    counts: bool = True  # it is coloured by how many scans saw it
    modes: tuple[float, ...] = ()  # standard deviations along the first modes of variation


class Many(Part):
    """A collection. It is shown while the session has no pair."""

    members: Members
    landmarks: tuple[Landmark, ...] = ()
    display: GridDisplay = GridDisplay()

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len({landmark.name for landmark in self.landmarks}) < len(self.landmarks):
            raise ValueError("two landmarks have one name")
        named = self.display.only, self.display.fused_as, self.display.picked and self.display.picked[0]
        if any(index not in (None, *range(len(self.members.files))) for index in named):
            raise ValueError(f"its display names a shape that is not among 0 to {len(self.members.files) - 1}")
        return self


class FigurePair(Part):
    inputs: Inputs
    poses: tuple[Pose, Pose] | None = None
    label: str = ""  # over the pair, in a contact sheet


def pair_names(pairs: Sequence[Inputs]) -> list[str]:
    """By which a figure's settings know its pairs, wherever their files are moved to. No two are alike."""
    names = [" and ".join(Path(name).stem.removeprefix("demo:") for name in inputs.shown) for inputs in pairs]
    return unique_names(names)


class Figure(Part):
    layout: Literal["current", "methods", "views", "sheet"] = "current"
    pairs: tuple[FigurePair, ...] = ()  # the rows of a grid; if none, the open pair
    views: tuple[View, ...] = Field(default=("colour", "echo", "overlap", "error"), min_length=1)
    style: Style = "paper"
    transparent: bool = False
    width: int = Field(default=2400, ge=200, le=WIDEST_FIGURE)  # pixels, unless `inches` is given
    inches: float | None = Field(default=None, ge=1, le=60)
    dpi: int = Field(default=350, ge=50, le=2400)
    points: float = Field(default=9, ge=4, le=24)  # of the headings' type
    labels: bool = True
    scores: bool = True
    legend: bool = True
    notes: bool = True  # each column's refinement, confidence and warning
    cells: bool = False  # also write each cell as a PNG of its own
    look: LookName = "soft"
    light: tuple[Annotated[float, Field(ge=-180, le=180)], Annotated[float, Field(ge=10, le=90)]] = (-35, 58)
    back: str = Field(default="#b9a692", pattern="^#[0-9a-fA-F]{6}$")  # the colour of back faces
    shadow: bool = True
    outline: bool = True  # of a shape's border
    ghost: bool = False  # the complete body, behind each piece
    bodies: tuple[Body, ...] = ()
    texture: str | None = None  # in place of the checker: NUMBERS, or a picture's file
    insets: tuple[Spot, ...] = ()
    rows: tuple[Heading, ...] = ()
    columns: tuple[Heading, ...] = ()
    bold: bool = True  # the best score of a row
    motion: Motion = "turntable"
    seconds: float = Field(default=6, ge=0.1, le=120)  # of a video
    video_width: int = Field(default=1920, ge=320, le=3840)  # pixels

    @property
    def pixels(self) -> int:
        return round(self.inches * self.dpi) if self.inches else self.width

    @property
    def video_size(self) -> tuple[int, int]:
        """16 to 9, and even, as H.264 needs."""
        return self.video_width // 2 * 2, round(self.video_width * 9 / 32) * 2

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """With `change` applied to the paths of its picture and its bodies."""
        texture = self.texture if self.texture in (None, NUMBERS) else change(str(self.texture))
        return self.changed(texture=texture, bodies=tuple(own.changed(file=change(own.file)) for own in self.bodies))


class Session(Part):
    format: int = FORMAT
    inputs: Inputs | None = None
    edited: tuple[Inputs, ...] = ()  # pairs that were open before, with what was done to them
    columns: tuple[Column, ...] = Field(default=(Column(checkpoint="default"),), min_length=1, max_length=MOST_COLUMNS)
    dataset: str | None = None
    batch: str | None = None  # a batch's output, if that is what the table lists
    echo: EchoSettings = EchoSettings()
    display: Display = Display()
    figure: Figure = Figure()
    collection: Many | None = None
    checksums: dict[str, str] = Field(default_factory=dict)  # SHA-256 of each input, when it was saved

    @property
    def shown_collection(self) -> Many | None:
        return None if self.inputs else self.collection

    @property
    def methods(self) -> tuple[Column, ...]:
        """The columns, and what matches the collection."""
        return (*self.columns, *([self.collection.members.method] if self.collection else []))


def as_pose(rotation: np.ndarray) -> Any:
    return tuple(map(tuple, np.round(rotation, 7).tolist()))
