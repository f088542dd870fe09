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
LEFT_OUT = "unmeasured_share"  # the figure that is shown wherever an error is
COLUMNS = {key: title for key, (title, _) in HEADLINES.items()} | {LEFT_OUT: "Left out"}
_SAME_SHARE = 0.1  # in %; methods differ by so much in their stray matches to separate pieces
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def figure_text(value: float | None, missing: str = "-") -> str:
    return missing if value is None or not math.isfinite(value) else f"{value:.2f}"


def error_text(error: float, left_out: float) -> str:
    """An error with the share of the true pairs that it leaves out, if any. Both are times 100."""
    share = "under 0.1" if left_out < 0.1 else f"{left_out:.1f}"
    return figure_text(error) + (f" ({share}% left out)" if left_out > 0 else "")


def best_cells(figures: Mapping[str, Mapping[str, float]]) -> set[tuple[str, str]]:
    """The (row, figure) to set in bold. A row that leaves out more than its rivals has none, and its error no rank."""
    least = min((row[LEFT_OUT] for row in figures.values() if math.isfinite(row.get(LEFT_OUT, math.nan))), default=0)
    fair = [name for name, row in figures.items() if not row.get(LEFT_OUT, 0) > least + _SAME_SHARE]
    cells = set()
    for key, (_, more_is_better) in HEADLINES.items():
        values = (figures[name].get(key, math.nan) for name in (fair if key == "geodesic_error" else figures))
        if (best := (max if more_is_better else min)(filter(math.isfinite, values), default=None)) is not None:
            cells |= {(name, key) for name in fair if figure_text(figures[name].get(key)) == figure_text(best)}
    return cells


def latex_table(groups: Mapping[str, Mapping[str, Mapping[str, float]]], heading: str = "") -> str:
    """For booktabs: a block of methods for each group, with its own bold. With no `heading`, groups go unnamed."""
    arrows = {key: r" $\uparrow$" if more else r" $\downarrow$" for key, (_, more) in HEADLINES.items()}
    first = [heading, "Method"] if heading else ["Method"]
    titles = [*first, *(title + arrows.get(key, r" (\%)") for key, title in COLUMNS.items())]
    lines = [rf"\begin{{tabular}}{{{'l' * len(first)}{'r' * len(COLUMNS)}}}", r"\toprule", " & ".join(titles) + r" \\"]
    for group, figures in groups.items():
        lines.append(r"\midrule")
        best = best_cells(figures)
        for index, (name, row) in enumerate(figures.items()):
            names = ["" if index else group, name][-len(first) :]
            texts = {key: figure_text(row.get(key), "--") for key in COLUMNS}
            cells = [rf"\textbf{{{text}}}" if (name, key) in best else text for key, text in texts.items()]
            lines.append(" & ".join([*(text.translate(_LATEX) for text in names), *cells]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
