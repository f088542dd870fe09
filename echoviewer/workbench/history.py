"""What each of a pair's edits did to its scores."""

import math
from dataclasses import dataclass

from echomatch_core.evaluation.metrics import mean_of_known
from echoviewer.document.inputs import Inputs
from echoviewer.views.boards import shown_columns
from echoviewer.views.subject import Subject

Standing = dict[str, float]  # by the figures' titles


def standing(subject: Subject | None) -> Standing:
    """Of the first column that is shown: its IoU and its error, and for either that has no truth, what needs none."""
    if subject is None or not subject.solved.results:
        return {}
    result = shown_columns(subject, "error")[0]
    iou, error = 100 * subject.iou(result), 100 * subject.error(result)
    shared = 100 * mean_of_known([subject.overlap_share(result, side) for side in (0, 1)])
    return ({"IoU": iou} if math.isfinite(iou) else {"overlap %": shared}) | (
        {"error": error} if math.isfinite(error) else {"confidence %": 100 * result.match.confidence}
    )


@dataclass(eq=False)
class Edit:
    title: str  # empty for one that changes no match, as a true pair does not
    earlier: Inputs
    before: Standing
    after: Standing | None = None  # None until it is known; empty if another edit came first

    def change(self, figure: str) -> str:
        ends = (self.before.get(figure, math.nan), (self.after or {}).get(figure, math.nan))
        return " → ".join(f"{value:.1f}" if math.isfinite(value) else "–" for value in ends)

    def __str__(self) -> str:
        return f"{self.title}: {', '.join(f'{figure} {self.change(figure)}' for figure in self.after or ())}"
