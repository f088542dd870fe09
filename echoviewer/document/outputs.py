"""Where an export writes, and what it may write over."""

import re
from collections.abc import Iterable
from pathlib import Path

from echomatch_core.errors import InputError

_NUMBER = re.compile(r"%0?\d?d")


class Exists(InputError):
    """An earlier export is in the way, and may be replaced if the user says so."""


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """An input is never replaced, under any of its names; an earlier export only with `force`."""
    sources = [path for path in inputs if path.is_file()]
    taken = [path for path in outputs if path.exists()]
    for path in taken:
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Give a file's name.")
        if any(path.samefile(source) for source in sources):
            raise InputError(f"{path}: is one of the inputs, which no export replaces. Choose another name.")
    if taken and not force:
        raise Exists(f"{taken[0]}: exists. Choose another name, or give --force to replace it.")


def is_video(out: Path) -> bool:
    return out.suffix.lower() == ".mp4" or names_frames(out)


def names_frames(out: Path) -> bool:
    """Whether it stands for PNG files: as their folder, or as their names with a %04d."""
    return not out.suffix or (out.suffix.lower() == ".png" and bool(_NUMBER.search(out.name)))


def numbered(out: Path, number: int) -> Path:
    if out.suffix:
        return out.with_name(_NUMBER.sub(lambda found: found[0] % number, out.name, count=1))
    return out / f"{number:04d}.png"


def free_name(path: Path) -> Path:
    """`path`, or the first numbered name after it that neither a figure nor its session has taken."""
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in range(1, 1 << 30))
    return next(name for name in names if not name.exists() and not Path(f"{name}.yaml").exists())
