"""One table in blocks: over several datasets, or by category."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.evaluation.report import Report
from echomatch_core.evaluation.rows import Row
from echomatch_core.io.folders import absolute
from echomatch_core.io.tables import Table

UNLISTED = "other"
_MADE_PAIR = re.compile(r"\d{4,}[a-z]-(.+)-[a-z]+")  # as `make-pairs` names a cut
_OF_THE_CUT = {"cut", "cuts", "holes", "shape", "partial"}


def category_of(mesh: str | Path) -> str:
    """Its name without numbers and the words for a cut: `cuts_0_cougar_01` is a cougar, and `1_dog6` a dog."""
    stem = made[1] if (made := _MADE_PAIR.fullmatch(Path(mesh).stem)) else Path(mesh).stem
    return " ".join(word for word in re.findall(r"[^\W\d_]+", stem) if word.lower() not in _OF_THE_CUT) or UNLISTED


def read_categories(path: Path, names: set[str]) -> dict[str, str]:
    """From a table whose rows give one of `names`, a sample's or a mesh's, and its category. Others are passed over."""
    found: dict[str, str] = {}
    for line, row in Table.read(path, wide=True).rows:
        cells = [cell for cell in row if cell]
        listed = [cell.replace("\\", "/").rpartition("/")[2].removesuffix(".off") for cell in cells]
        if (at := next((at for at, name in enumerate(listed) if name in names), None)) is None:
            continue
        if len(cells) < 2 or "\ufffd" in (category := cells[at + 1 if at + 1 < len(cells) else at - 1]):
            raise InputError(f"{path}: line {line} gives {cells[at]} no category, or is not UTF-8 text.")
        if found.setdefault(listed[at], category) != category:
            raise InputError(f"{path}: line {line} gives {cells[at]} a second category.")
    if not found:
        raise InputError(f"{path}: names no sample or mesh of the dataset. Write rows such as '{min(names)},animals'.")
    return found


def dataset_names(folders: Sequence[Path]) -> list[str]:
    """Each path's last two parts, as in `psmal/test`; or as many more as tell them all apart."""
    paths = [absolute(folder).parts[1:] for folder in folders]
    tails = (["/".join(parts[-count:]) for parts in paths] for count in range(2, max(map(len, paths)) + 1))
    return next((names for names in tails if len(set(names)) == len(names)), list(map(str, folders)))


def grouped(reports: Sequence[Report], by_category: bool = False, listed: Mapping[str, str] | None = None) -> Report:
    """One report from those of the same methods on each dataset. A sample's category is `listed`, or else A's."""
    several = len(reports) > 1

    def group(dataset: str, row: Row) -> str:
        category = listed.get(row.sample) or listed.get(Path(row.a).stem, UNLISTED) if listed else category_of(row.a)
        return ": ".join([dataset] * several + [category] * by_category)

    rows: list[Row] = []
    for name, report in zip(dataset_names([report.dataset.folder for report in reports]), reports, strict=True):
        rows += sorted((replace(row, group=group(name, row)) for row in report.rows), key=lambda row: row.group)
    others = tuple(report.dataset for report in reports[1:])
    heading = " and ".join(["dataset"] * several + ["category"] * by_category)
    return replace(reports[0], rows=rows, others=others, grouped_by=heading)
