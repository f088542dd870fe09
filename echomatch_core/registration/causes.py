"""Why a hypothesis is not to be trusted, in words. A cause is named only if its own figure shows it."""

from echomatch_core.registration.search import Judged

NOTHING_SHARED = (
    "No overlap was found: no part of one shape fits the other. They may share nothing. If they do overlap, click "
    "a few true pairs, or scan again with more in common."
)
DOUBTFUL_PLAN = (
    "Do not trust this match: the shapes fit only as parts of a person or an animal, and that map does not hang "
    "together well. Click a few true pairs."
)
_LITTLE = 0.25  # of the smaller shape, in contact
_STRETCHED = 1.0  # ten times the edges' mean stretch


def cause_of_doubt(judged: Judged, rivals: int) -> str:
    figures = judged.hypothesis.figures
    if judged.hypothesis.slides:
        cause = "the shared surface is so flat or so round that it slides on itself. Scan more detail, or click"
    elif rivals:
        cause = "another hypothesis fits nearly as well, as happens with a symmetry. Step to it and compare, or click"
    elif figures["source touching"] < _LITTLE:
        cause = "too little of the two surfaces comes into contact. Scan again with more in common, or click"
    elif figures["stretch"] > _STRETCHED:
        cause = "one shape must be stretched a great deal to fit the other. Fine-tune on this kind of shape, or click"
    else:
        cause = "parts that should have met do not fit each other. Look at the bent view, and where it is off, click"
    return f"Do not trust this match: {cause} a few true pairs."
