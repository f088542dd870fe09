"""What each view's colours mean."""

from dataclasses import dataclass

from echoviewer.document.session import Measure, View
from echoviewer.views import colours
from echoviewer.views.bent import farthest
from echoviewer.views.catalogue import TITLES, TRANSFERS
from echoviewer.views.colours import BACK, NO_TRUTH, OUTSIDE, Colour
from echoviewer.views.controls import in_window_words
from echoviewer.views.mends import SWATCHES
from echoviewer.views.paintings import DIFFERENCE_SHARE, MEASURE_SCALES
from echoviewer.views.subject import Subject

_OUTSIDE, _NO_TRUTH, _BACK = (OUTSIDE, "outside the overlap"), (NO_TRUTH, "no truth"), (BACK, "back face")
MEASURE_MEANINGS: dict[Measure, tuple[str, str]] = {
    "dirichlet": ("Dirichlet energy", "How much the map stretches the surface: 1 where it keeps lengths."),
    "geodesic_distortion": ("geodesic distortion × 100", "How much distances along the surface change under the map."),
    "conformal_distortion": ("conformal distortion, %", "How much it squeezes circles: 0 keeps angles, 100 flattens."),
    "bijectivity": ("distance from home × 100", "How far from home a vertex ends, after the map and the map back."),
    "flipped": ("flipped, %", "The triangles around each vertex that the map turns over."),
}


@dataclass(frozen=True)
class Bar:
    title: str
    ramp: str
    low: str
    high: str


@dataclass(frozen=True)
class Legend:
    title: str
    meaning: str
    bars: tuple[Bar, ...] = ()
    swatches: tuple[tuple[Colour, str], ...] = ()


def legend(view: View, subject: Subject) -> Legend:
    meaning, bars, swatches = _contents(view, subject)
    shown = (*subject.solved.results, *([subject.truth] if subject.truth and len(subject.solved.results) > 1 else []))
    shown = tuple(result for result in shown if not result.fault)
    if view in TRANSFERS and not all(result.side(subject.source).has_map for result in shown):
        swatches += ((NO_TRUTH, "no map in this direction"),)
    if view == "overlap" and not all(result.side(side).has_overlap for result in shown for side in (0, 1)):
        swatches += ((NO_TRUTH, "not known"),)
    return Legend(TITLES[view], meaning, bars, swatches if view == "fmap" else (*swatches, _BACK))


def _contents(view: View, subject: Subject) -> tuple[str, tuple[Bar, ...], tuple[tuple[Colour, str], ...]]:
    source, target = ("A", "B") if subject.source == 0 else ("B", "A")
    truth, display = subject.solved.truth, subject.display
    echo = Bar("echo", "echo", "0", f"{'≥ ' * (subject.fitted_echo_top > subject.echo_top)}{subject.echo_top:g}")
    overlap = Bar("overlap probability", "overlap", f"{display.threshold:.2g}", "1")
    error = Bar("geodesic error × 100", "error", "0", f"≥ {100 * display.error_scale:g}")
    match view:
        case "colour":
            return f"Each vertex of {source} takes the colour of its match on {target}.", (), (_OUTSIDE,)
        case "checker":
            return (f"A checkerboard on {target}, carried to {source}: bent squares show distortion.", (), (_OUTSIDE,))
        case "lines":
            return (
                f"Some vertices of {source}, joined to their matches on {target}. Pale lines end out of sight.",
                (),
                (_OUTSIDE,),
            )
        case "echo":
            return (
                "The chance that a vertex, sent to the other shape and back, returns to its own neighbourhood.",
                (echo,),
                (),
            )
        case "overlap":
            return ("The head's probability that a vertex has a partner on the other shape.", (overlap,), (_OUTSIDE,))
        case "both":
            return ("The echo as it returns, and the overlap that the head makes of it.", (echo, overlap), (_OUTSIDE,))
        case "hits":
            kinds = (
                (colours.TRUE_POSITIVE, "true positive"),
                (colours.FALSE_POSITIVE, "false positive"),
                (colours.FALSE_NEGATIVE, "false negative"),
                (OUTSIDE, "true negative"),
            )
            unknown = truth is None or truth.a.overlap is None or truth.b.overlap is None
            return ("The predicted overlap against the true one.", (), (*kinds, _NO_TRUTH) if unknown else kinds)
        case "error" if truth:
            return (
                f"Distance from each match to the true one, divided by {in_window_words(truth.normalisation)}.",
                (error,),
                (_NO_TRUTH,),
            )
        case "error":
            return (
                "There is no truth to measure against: open a truth map, or click some pairs under Edit.",
                (error,),
                (_NO_TRUTH,),
            )
        case "quality":
            (title, meaning), (low, high) = MEASURE_MEANINGS[display.measure], MEASURE_SCALES[display.measure]
            return meaning, (Bar(title, "error", f"{low:g}", f"{'≥ ' * (high != 100)}{high:g}"),), (_OUTSIDE,)
        case "morph":
            meaning = (
                f"{source}, bent {display.morph:.0%} of the way onto {target}. What has no partner follows stiffly."
            )
            return meaning, (), (_OUTSIDE,)
        case "bent":
            distance = Bar(f"distance, in {target}'s units", "error", "0", f"≥ {farthest(subject):g}")
            meaning = (
                f"{source} as it is, and bent onto {target}. Its colour is the distance that is left between them."
            )
            return meaning, (distance,), (_OUTSIDE, (colours.TARGET, f"the rest of {target}"))
        case "mends":
            meaning = "Strays and invalid pixels are never in the overlap. Half of any hidden surface is laid open."
            return meaning, (), tuple(SWATCHES.values())
        case "tuned":
            meaning = "The overlap against that at the checkpoint's own settings. Each ring is one neighbourhood."
            return meaning, (), ((colours.KEPT, "kept"), (colours.GAINED, "gained"), (colours.LOST, "lost"), _OUTSIDE)
        case "features" if all(result.match.finding for result in subject.solved.results):
            return "Once the shapes lie on one another, a vertex's features are its place and its normal.", (), ()
        case "carried" if attribute := subject.solved.attribute:
            what = "texture coordinates, shown as a checkerboard," if attribute.kind == "texture" else attribute.kind
            lost = ((colours.MARK, "has no partner"),) if attribute.kind == "landmarks" else ()
            return f"The {what} of {'AB'[attribute.side]}, carried to {'BA'[attribute.side]}.", (), (_OUTSIDE, *lost)
        case "features":
            return (
                "The features' three leading components: like colours are what the model takes for like places.",
                (),
                (),
            )
        case "fmap":
            meaning = f"From {target}'s eigenfunctions (across) to {source}'s (down). A slanted band is a good map."
            return meaning, (Bar("coefficient", "matrix", "−0.5", "0.5"),), ()
        case "difference":
            first, second = (result.label for result in subject.compared)
            if truth is None:
                change = Bar("change in probability", "difference", "−1", "+1")
                return (
                    f"Where {second} finds more overlap than {first} (blue), and less (orange).",
                    (overlap, change),
                    (),
                )
            end = f"{100 * display.error_scale * DIFFERENCE_SHARE:g}"
            gain = Bar("error saved × 100", "difference", f"−{end}", f"+{end}")
            return (f"Where {second} is better than {first} (blue), and worse (orange).", (error, gain), (_NO_TRUTH,))
    meaning = "Where the clicked vertex lands, and where that returns. The ring is its neighbourhood."
    marks = ((colours.MARK, "match"), *(((colours.TRUE_MARK, "true match"),) if truth else ()))
    return meaning, (Bar("probability (root scale)", "echo", "0", "peak"),), marks
