"""The paper's ablations, in short and equal runs of its own recipe on PSMAL with a quarter of its vertices.

.venv/bin/python benchmarks/paper_ablations.py PARTIALSMAL FOLDER
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.evaluation.harms import Harm
from echomatch_core.shapes.files import save_off

SHORT = ["pairs.steps=3000", "model.neighbours=16"]  # those cover what the paper's 64 do
RUNS = {
    "published": [],
    "no-pruning": ["pairs.pruning=none"],
    "both-pruned": ["pairs.pruning=both"],
    "no-functional-map": ["pairs.losses.functional_map=0"],
    "no-overlap": ["pairs.losses.overlap=0"],
    "no-contrastive": ["pairs.losses.contrastive=0"],
}


def coarsen(split: Path, out: Path) -> None:
    (out / "maps").mkdir(parents=True, exist_ok=True)
    for sample in open_dataset(split).samples:
        if not (file := out / "maps" / f"{sample.name}.vts").exists():
            pair = sample.load()
            a, b = map(Harm("resolution", 25).done_to(pair).of.get, (pair.a, pair.b))
            save_off(a.shape, out / "shapes" / sample.a.name)
            save_off(b.shape, out / "shapes" / sample.b.name)
            np.savetxt(file, np.append(b.cover, -1)[pair.truth.a.as_map(len(pair.a))[a.origin]], "%d")


def echoviewer(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "echoviewer", *map(str, words)], check=True)


def main(psmal: Path, folder: Path) -> None:
    for split in ("train", "test"):
        coarsen(psmal / split, folder / "data" / split)
    for name, changes in RUNS.items():
        settings = (f"--set={change}" for change in SHORT + changes)
        echoviewer("train", "paper", "--data", folder / "data", "--out", folder / name, *settings)
    runs = (f"--checkpoint={folder / name}" for name in RUNS)
    echoviewer("evaluate", folder / "data" / "test", *runs, "--out", folder / "report")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
