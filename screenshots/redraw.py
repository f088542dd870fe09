"""Redraws the pictures in this folder from generated shapes: `python screenshots/redraw.py [NAME...]`.

The window is the real one, driven under Xvfb as in the tests; the figures come from the figure export.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from echomatch_core.datasets.demo import cut_pair, demo_pair
from echomatch_core.datasets.procedural import animal
from echomatch_core.geometry.mesh import even_sample
from echomatch_core.shapes.files import load_shape, save_off
from echoviewer.document.session import FORMAT
from echoviewer.views.poses import turn

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from builders import on_a_floor, write_pair  # noqa: E402
from hands import hand  # noqa: E402
from window_driver import Driver, virtual_display  # noqa: E402

BOTH = ("--checkpoint", "default", "--checkpoint", "psmal-xyz")
DEMO = {"a": "demo:a", "b": "demo:b"}
HAUNCH = (-0.2, 0, -0.1)  # a place on the first pair's A
Launch = Callable[..., Driver]


def echoviewer(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "echoviewer", *map(str, arguments)], check=True)


def dataset() -> Path:
    """Pairs that stand as PSMAL's do, which is what `dpfm` knows."""
    folder = Path("animals")
    for seed in () if folder.exists() else range(1, 4):
        write_pair(folder, cut_pair(seed), f"a{seed}", f"b{seed}")
    return folder


def poses() -> Path:
    """Complete shapes that share a vertex order."""
    body = animal(0)
    for pose in range(8):
        save_off(body.posed(pose), Path("poses") / f"pose{pose}.off")
    return Path("poses")


def cuts() -> Path:
    """Harder pairs: camera views and patches too."""
    if not Path("cuts").exists():
        echoviewer("make-pairs", poses(), "--out", "cuts", "--count", 14, "--cuts", "plane,view,patch", "--seed", 2)
    return Path("cuts")


def hard_pairs() -> list[list[str]]:
    """Two camera views that share a thin strip, and two cuts of a hand."""
    posed = hand(12)
    for pose in range(2):
        save_off(posed(pose), Path("hand") / f"pose{pose}.off")
    echoviewer("make-pairs", "hand", "--out", "hands", "--count", 1, "--cuts", "plane", "--remeshed", 0, "--rough", 0)
    return [sorted(map(str, Path().glob(pattern))) for pattern in (f"{cuts()}/shapes/0003*", "hands/shapes/*")]


def files(seed: int) -> list[str]:
    return [str(dataset() / "shapes" / f"{side}{seed}.off") for side in "ab"]


def tour(launch: Launch) -> None:
    with launch("demo") as window:
        window.matched()
        window.screenshot(HERE / "window.png")
        window.click("Bent")
        window.screenshot(HERE / "bent.png")
        window.click("Colour")
        window.click_at(*window.point_on(0, 0.45))
        window.screenshot(HERE / "round-trip.png")
        window.key("Escape")
        window.click("Echo + overlap")
        window.click("Sweep pair")
        window.settled()
        window.screenshot(HERE / "tune.png")
        window.click("Export")
        window.click("By view")
        window.click("Error##grid")
        window.click("Extras")
        window.click("The complete shape behind each piece")
        window.click("Numbered grid")
        window.until(lambda state: state["preview"])
        window.settled()
        window.settled()
        window.screenshot(HERE / "export.png")


def maps(launch: Launch) -> None:
    places = demo_pair().a.vertices
    marks = places[even_sample(places, 14)]
    np.savetxt("parts.txt", np.linalg.norm(places[:, None] - marks, axis=2).argmin(axis=1), "%d")
    with launch("demo") as window:
        window.matched()
        window.click("Map")
        window.click("Labels…")
        window.answer("parts.txt")
        window.matched()
        window.screenshot(HERE / "map.png")
    with launch("demo", "--checkpoint", "psmal-dino") as window:
        window.matched()
        window.click("DINOv2's views")
        window.screenshot(HERE / "views.png")


def failures(launch: Launch) -> None:
    with launch(cuts(), *BOTH) as window:
        window.matched()
        window.click("Compare")
        window.screenshot(HERE / "compare.png")
    with launch(cuts(), "--checkpoint", "psmal-xyz") as window:
        window.matched()
        window.click("Hits")
        window.click("Worst 12")
        window.settled()
        window.until(lambda state: "…" not in state["texts"])
        window.screenshot(HERE / "failures.png")


def stress(launch: Launch) -> None:
    with launch(dataset(), "--checkpoint", "bodies", "--checkpoint", "psmal-xyz", "--method", "dpfm") as window:
        window.matched()
        window.click("Stress")
        window.click("Run##stress")
        window.settled()
        window.screenshot(HERE / "stress.png")


def sheet(_: Launch) -> None:
    echoviewer("evaluate", cuts(), "--checkpoint", "psmal-xyz", "--sheet", "sheet.png")
    echoviewer("figure", "sheet.png.yaml", "--out", "small.png", "--width", 1500)
    Image.open("small.png").save(HERE / "contact-sheet.png", optimize=True)


def crop(launch: Launch) -> None:
    pair = demo_pair()
    save_off(on_a_floor(pair.a), Path("scan.off"))
    save_off(pair.b, Path("other.off"))
    with launch("scan.off", "other.off") as window:
        window.matched()
        window.click("Edit")
        window.click("Plane")
        window.click("##Height", 0.045)
        window.screenshot(HERE / "crop.png")


def train(launch: Launch) -> None:
    short = ["anchors.steps=600", "anchors.pieces=80", "head.steps=200", "head.pieces=20", "head.pairs=30"]
    settings = (word for change in (*short, "validate_every=100", "validation_pairs=3") for word in ("--set", change))
    echoviewer("train", "fast", "--data", poses(), "--out", "runs/mine", "--holdout", "pose7", *settings)
    with launch("demo") as window:
        window.matched()
        window.click("Train")
        window.click("Watch a run")
        window.click("Attach…")
        window.answer("runs/mine")
        window.until(lambda state: len(state["labels"]) == 2)
        window.matched()
        window.screenshot(HERE / "train.png")


def collection(launch: Launch) -> None:
    with launch("demo", "--views") as window:
        window.matched()
        window.click("Landmarks")
        for name, cell, share in (("shoulder", 2, 0.35), ("hip", 2, 0.8)):
            window.click_at(*window.point_on(cell, share))
            window.fill("##Name", name)
        window.screenshot(HERE / "collection.png")
        window.click("Fused")
        window.settled()
        window.screenshot(HERE / "fused.png")
    with launch("demo", "--specimens") as window:
        window.matched()
        window.click("Variation")
        window.settled()
        window.click(next(name for name in window.state["widgets"] if name.startswith("##PC1")), 0.9)
        window.screenshot(HERE / "variation.png")


def figure(name: str, session: dict) -> Image.Image:
    Path(f"{name}.yaml").write_text(
        yaml.safe_dump({"format": FORMAT, "columns": [{"checkpoint": "default"}]} | session)
    )
    echoviewer("figure", f"{name}.yaml", "--out", f"{name}.png")
    return Image.open(f"{name}.png")


def demo_poses(*yaws: float) -> list:
    return [(turn(0, 0.3) @ turn(1, yaw) @ np.diag([1, -1, -1])).tolist() for yaw in yaws]


def teaser(_: Launch) -> None:
    views = ["colour", "checker", "echo", "lines"]
    titles = [{"name": view} for view in views[:2]] + [{"name": "echo", "title": "The echo"}]
    settings = {"layout": "views", "views": views, "columns": titles, "ghost": True, "texture": "numbers"}
    display = {"poses": demo_poses(-0.3, -0.42), "lines": 12}
    session = {"inputs": DEMO, "display": display, "figure": settings | {"scores": False, "width": 2000}}
    figure("teaser", session).save(HERE / "teaser.png", optimize=True)


def looks(_: Launch) -> None:
    cells = []
    for look, palette in {"soft": "spectrum", "glossy": "vivid", "matte": "dusk", "sunny": "pastel"}.items():
        columns = [{"name": "A", "hidden": True}, {"name": "B", "title": f"{look}, {palette}"}]
        settings = {"look": look, "columns": columns, "inches": 1.7, "dpi": 240, "scores": False, "legend": False}
        display = {"poses": demo_poses(0, -0.5), "palette": palette}
        cells.append(np.asarray(figure(look, {"inputs": DEMO, "display": display, "figure": settings})))
    Image.fromarray(np.concatenate(cells, axis=1)).save(HERE / "looks.png", optimize=True)


def comparison(_: Launch) -> None:
    grid = [{"inputs": dict(zip("ab", files(seed), strict=True))} for seed in (1, 2, 3)]
    shape = load_shape(files(1)[0])
    haunch = int(np.linalg.norm(shape.vertices - HAUNCH, axis=1).argmin())
    settings = {"layout": "methods", "pairs": grid, "insets": [{"vertex": haunch, "reach": 0.2}], "notes": False}
    columns = [{"checkpoint": name} for name in ("icp", "fmap", "dpfm", "default")]
    columns[-1]["label"] = "default (refined)"
    session = {"columns": columns, "figure": settings | {"width": 1800, "points": 8}}
    figure("comparison", session).save(HERE / "figure-comparison.png", optimize=True)


def hard(_: Launch) -> None:
    pairs = [{"inputs": dict(zip("ab", pair, strict=True))} for pair in hard_pairs()]
    settings = {"layout": "views", "views": ["colour", "echo", "hits", "error"], "pairs": pairs, "width": 1200}
    session = {"columns": [{"checkpoint": "bodies"}], "figure": settings}
    figure("hard", session).save(HERE / "figure-failures.png", optimize=True)


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, virtual_display() as display:
        os.chdir(folder)
        os.environ["XDG_CONFIG_HOME"] = folder  # so that your recent files stay as they are
        for draw in (tour, maps, failures, stress, sheet, crop, train, collection, teaser, looks, comparison, hard):
            if not names or draw.__name__ in names:
                draw(lambda *arguments: Driver(display, folder, *arguments))


if __name__ == "__main__":
    main(sys.argv[1:])
