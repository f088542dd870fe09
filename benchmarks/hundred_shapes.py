"""The time and memory of `echoviewer match --all` on ten generated animals, each in ten poses, of 3,000 vertices.

.venv/bin/python benchmarks/hundred_shapes.py FOLDER
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

from scipy.spatial.transform import Rotation

from echomatch_core import Shape
from echomatch_core.datasets.procedural import animal
from echomatch_core.shapes.files import save_off


def main(folder: Path) -> None:
    for body in range(10):
        skinned = animal(body, 3000)
        for number in range(10 * body, 10 * body + 10):
            posed, turn = skinned.posed(number), Rotation.random(random_state=number).as_matrix()
            save_off(Shape(posed.vertices @ turn, posed.faces), folder / "shapes" / f"animal-{number}.off")
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "echoviewer", "match", folder / "shapes", "--all", "--out", folder / "out"], check=True
    )
    used, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    print(f"{seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
