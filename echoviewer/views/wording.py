"""What is said of a match, in the same words in the window, in figures and in exported files."""

import math

import numpy as np

from echomatch_core.maps.finding import Finding
from echomatch_core.matching.match import Match

_KINDS = {"rigid": "Rigid", "bent": "Bent", "body plan": "By a known body plan"}


def how_found(finding: Finding) -> str:
    scale = np.format_float_positional(finding.scale, 3, unique=False, fractional=False).rstrip(".")
    return f"{_KINDS[finding.kind]}. Scale: 1 on A is {scale} on B."


def confidence_words(match: Match) -> str:
    """Empty for a match that has none."""
    return f"confidence {match.confidence:.2f}" if math.isfinite(match.confidence) else ""


def verdict(match: Match) -> str:
    """Its confidence and any warning, on one line."""
    return "; ".join(filter(None, (confidence_words(match), match.warning and f"warning: {match.warning}")))


def share_words(share: float) -> str:
    """A share that is not nothing never reads as nothing."""
    return "–" if math.isnan(share) else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def error_words(error: float, left_out: float) -> str:
    """From an error and the share of the true pairs that it leaves out, neither times 100."""
    return f"error {100 * error:.1f}" + (f" ({share_words(left_out)} left out)" if left_out > 0 else "")


def transform_text(match: Match) -> str:
    """Four lines of four numbers, with all their digits; empty if it has no transform."""
    rows = [] if match.transform is None else match.transform.tolist()
    return "".join(" ".join(f"{value:.17g}" for value in row) + "\n" for row in rows)
