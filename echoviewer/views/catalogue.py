"""The views by name, and when each can be shown."""

from echoviewer.compute.solved import Solved
from echoviewer.document.session import View

TITLES: dict[View, str] = {
    "colour": "Colour transfer",
    "checker": "Checkerboard transfer",
    "lines": "Sparse lines",
    "echo": "Raw echo",
    "overlap": "Refined overlap",
    "both": "Echo and overlap",
    "hits": "Overlap against truth",
    "error": "Geodesic error",
    "features": "Learned features",
    "fmap": "Functional map",
    "difference": "Difference",
    "trip": "Round trip",
    "quality": "Map quality",
    "carried": "Carried across",
    "morph": "Morph",
    "bent": "Bent onto the other",
    "tuned": "Gained and lost",
    "mends": "Mended and set aside",
}
TRANSFERS: tuple[View, ...] = ("colour", "checker", "lines")


def obstacle(view: View, solved: Solved) -> str | None:
    """Why a view has nothing to show, if that is so."""
    results, truth = solved.results, solved.truth
    if view == "hits" and (truth is None or (truth.a.overlap is None and truth.b.overlap is None)):
        return "This view needs the true overlap. Open a truth map."
    if view in ("echo", "both", "tuned") and not any(result.match.a.echo is not None for result in results):
        return "Only EchoMatch has an echo: other methods, and maps made elsewhere, have none."
    if view == "carried" and solved.attribute is None:
        return "Choose what to carry, under Map."
    if view in ("features", "trip") and not any(
        r.match.embeddings and (r.tuning or view == "features") for r in results
    ):
        return "This needs features: a checkpoint, or a match saved with its features."
    if view == "fmap" and not any(result.functional_maps for result in results):
        return "None of these methods has a functional map. Add one that has, such as bodies or fmap, under Compare."
    if view == "difference" and len(results) < 2:
        return "A difference needs two columns. Add one under Compare."
    return None
