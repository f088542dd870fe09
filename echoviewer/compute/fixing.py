"""A column under the user's fixes: with the overlap that was painted, and beside what it was before."""

from collections.abc import Callable
from dataclasses import replace

from echomatch_core.matching.brush import brushed, with_overlap
from echomatch_core.shapes.shape import Shape
from echoviewer.compute.solved import Request, Result
from echoviewer.document.inputs import Brushed, Inputs, unpack_mask


def with_fixes(request: Request, shapes: tuple[Shape, Shape], unpainted: Callable[[Request], Result]) -> Result:
    """`unpainted` computes the column. It is asked for no painted overlap, so a stroke never matches again."""

    def under(inputs: Inputs) -> Result:
        plain = inputs.changed(overlap_a=Brushed(), overlap_b=Brushed(), before=None)
        return _painted(unpainted(replace(request, inputs=plain)), inputs, shapes)

    inputs = request.inputs
    before = inputs.before and under(inputs.changed(**vars(inputs.before)))
    result = under(inputs)
    return replace(result, before=before) if before and not result.fault else result


def _painted(result: Result, inputs: Inputs, shapes: tuple[Shape, Shape]) -> Result:
    if result.fault or inputs.overlap_a == inputs.overlap_b == Brushed():
        return result
    (added_a, removed_a), (added_b, removed_b) = (
        [unpack_mask(text, len(shape), shape.name, "painted overlap") for text in (own.added, own.removed)]
        for own, shape in zip((inputs.overlap_a, inputs.overlap_b), shapes, strict=True)
    )
    added, removed = (added_a, added_b), (removed_a, removed_b)
    if usual := result.usual:
        of_a, of_b = (with_overlap(*side) for side in zip(usual.sides, shapes, added, removed, strict=True))
        usual = replace(usual, sides=(of_a, of_b))
    return replace(result, match=brushed(result.match, shapes, added, removed), usual=usual)
