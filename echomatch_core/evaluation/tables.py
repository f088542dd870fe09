"""The headline figures, and their table as LaTeX, in which users' text stays text."""

import math
from collections.abc import Mapping

# The headline figures: their titles, and whether more is better.
HEADLINES = {
    "miou": ("mIoU", True),
    "balanced_accuracy": ("Bal. acc.", True),
    "geodesic_error": ("Geo. error", False),
    "auc": ("AUC", True),
    "auc_with_overlap": ("AUC with overlap", True),
}
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def figure_text(value: float | None, missing: str = "-") -> str:
    return missing if value is None or not math.isfinite(value) else f"{value:.2f}"


def latex_table(figures: Mapping[str, Mapping[str, float]]) -> str:
    """A booktabs table with a row for each method, and each column's best in bold."""
    columns = []
    for key, (_, more_is_better) in HEADLINES.items():
        values = [row[key] for row in figures.values()]
        best = (max if more_is_better else min)(filter(math.isfinite, values), default=None)
        texts = [figure_text(value, "--") for value in values]
        columns.append([rf"\textbf{{{text}}}" if text == figure_text(best) else text for text in texts])
    arrows = {True: r"$\uparrow$", False: r"$\downarrow$"}
    titles = ["Method", *(f"{title} {arrows[more]}" for title, more in HEADLINES.values())]
    body = [[name.translate(_LATEX), *cells] for name, *cells in zip(figures, *columns, strict=True)]
    head, *lines = (" & ".join(cells) + r" \\" for cells in (titles, *body))
    opening = rf"\begin{{tabular}}{{l{'r' * len(HEADLINES)}}}"
    return "\n".join([opening, r"\toprule", head, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}", ""])
