"""Crops, true pairs, fixes, the overlap's brush and the choice of a hypothesis, with undo. They touch no file."""

from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Mask
from echomatch_core.datasets.clicks import clicks_text, is_clicks_file
from echomatch_core.errors import InputError
from echomatch_core.matching.match import is_saved_match
from echomatch_core.shapes.crop import crop, floor_of, piece_of
from echomatch_core.storage import write_text
from echoviewer.document.inputs import Brushed, Fixes, Inputs, pack_mask, unpack_mask
from echoviewer.document.session import column_names
from echoviewer.workbench.history import Edit, standing
from echoviewer.workbench.pair_state import PairState

_EDITED = ("crop_a", "crop_b", "clicks", "truth", *Fixes.model_fields)
_RERANKING = {"crop_a", "crop_b", "fixes", "mirror"}  # after these, a rank would stand for another hypothesis


class Editing:
    """Sides are 0 and 1, as they are shown."""

    def __init__(self, pair: PairState) -> None:
        self._pair = pair
        self._undo: dict[tuple[str, str], list[Edit]] = {}
        self.first_click: tuple[int, int] | None = None  # the side and vertex of a pair's first click

    @property
    def _inputs(self) -> Inputs:
        if self._pair.session.inputs is None or self._pair.solved is None:
            raise InputError("Open two shapes first.")
        return self._pair.session.inputs

    @property
    def can_undo(self) -> bool:
        return bool(self.history)

    @property
    def history(self) -> list[Edit]:
        """Each pair has its own."""
        now = self._pair.session.inputs
        return self._undo.setdefault((now.a, now.b), []) if now else []

    def undo(self) -> None:
        self.first_click = None
        if self.can_undo:
            earlier = self.history.pop().earlier
            self._set({name: getattr(earlier, name) for name in _EDITED})

    def _change(self, title: str, **values: Any) -> None:
        if self._inputs.changed(**values) != self._inputs:
            for edit in self.history[-1:]:
                edit.after = edit.after or {}
            self.history.append(Edit(title, self._inputs, standing(self._pair.subject)))
            self._set(values | ({"ranks": ()} if values.keys() & _RERANKING else {}))

    def _set(self, values: dict[str, Any]) -> None:
        """A before that is shown moves on, to that of the latest fix."""
        self._pair.change_inputs(**values)
        if self._inputs.before:
            self._pair.change_inputs(before=own if (own := self._last_fixes) != self._inputs.all_fixes else None)

    def poll(self) -> Edit | None:
        """The latest fix, once: when its result has come."""
        if self.history and (edit := self.history[-1]).after is None and self._pair.is_current:
            edit.after = standing(self._pair.subject)
            return edit if edit.title else None
        return None

    def next_hypothesis(self, column: int | None = None) -> None:
        """Of that column; or of the one that is shown alone, or the first that has several. The last leads back."""
        solved, only = self._pair.solved, self._pair.session.display.only
        results = solved.results[: len(self._pair.session.columns)] if solved else ()
        among = [index for index, result in enumerate(results) if result.hypotheses > 1]
        among = [index for index in among if index == (only if column is None else column)] or among
        if not among:
            raise InputError("No other hypothesis is nearly as good as this one.")
        name, ranks = column_names(self._pair.session.columns)[among[0]], dict(self._inputs.ranks)
        ranks[name] = (ranks.get(name, 0) + 1) % results[among[0]].hypotheses
        self._change("Next hypothesis", ranks=tuple((name, rank) for name, rank in ranks.items() if rank))

    def _crop_key(self, side: int) -> str:
        return "crop_" + "ab"[side ^ self._inputs.swapped]

    def removed(self, side: int) -> Mask:
        key, solved = self._crop_key(side), self._pair.solved
        assert solved is not None
        return unpack_mask(getattr(self._inputs, key), len(solved.files[side]), solved.files[side].name)

    def remove(self, side: int, vertices: Mask) -> None:
        assert self._pair.solved is not None
        if any(column.map and is_saved_match(Path(column.map)) for column in self._pair.session.columns):
            raise InputError(
                "A saved match cannot follow a crop. Under Compare, add a checkpoint and remove the match."
            )
        removed = self.removed(side) | vertices
        crop(self._pair.solved.files[side], removed)  # refuses a crop that leaves nothing
        self._change("Crop", **{self._crop_key(side): pack_mask(removed)})

    def remove_piece(self, side: int, vertex: int) -> None:
        assert self._pair.solved is not None
        self.remove(side, piece_of(self._pair.solved.shapes[side], vertex))

    def keep_largest_piece(self, side: int) -> None:
        assert self._pair.solved is not None
        self.remove(side, ~piece_of(self._pair.solved.shapes[side]))

    def remove_floor(self, side: int) -> None:
        assert self._pair.solved is not None
        if not (floor := floor_of(self._pair.solved.shapes[side])).any():
            raise InputError(f"No floor was found under {'AB'[side]}. Try the plane or the brush.")
        self.remove(side, floor)

    def restore(self, side: int) -> None:
        self._change("Crop", **{self._crop_key(side): ""})

    @property
    def clicks(self) -> list[tuple[int, int]]:
        """Those of a file of pairs too, until they are edited."""
        inputs, solved = self._pair.session.inputs, self._pair.solved
        if inputs is None or solved is None:
            return []
        if not inputs.clicks and self._truth_is_clicks():
            assert solved.truth is not None
            return list(zip(solved.truth.a.sources.tolist(), solved.truth.a.targets.tolist(), strict=True))
        return [(b, a) if inputs.swapped else (a, b) for a, b in inputs.clicks]

    def _truth_is_clicks(self) -> bool:
        solved = self._pair.solved
        sparse = solved and solved.truth and solved.truth.a.overlap is None and solved.truth.b.overlap is None
        return bool(sparse and self._inputs.truth and solved and solved.request.inputs.truth == self._inputs.truth)

    def set_clicks(self, clicks: list[tuple[int, int]]) -> None:
        stored = tuple((b, a) if self._inputs.swapped else (a, b) for a, b in clicks)
        from_file = not self._inputs.clicks and self._truth_is_clicks()
        self._change("", clicks=stored, **({"truth": None} if from_file else {}))

    @property
    def fixes(self) -> list[tuple[int, int]]:
        inputs = self._pair.session.inputs
        return [(b, a) if inputs.swapped else (a, b) for a, b in inputs.fixes] if inputs else []

    def set_fixes(self, fixes: list[tuple[int, int]]) -> None:
        self._check_fixable()
        self._change("Clicked pair", fixes=tuple((b, a) if self._inputs.swapped else (a, b) for a, b in fixes))

    def toggle_mirror(self) -> None:
        self._check_fixable()
        self._change("Mirror", mirror=not self._inputs.mirror)

    def brush(self, side: int, vertices: Mask, add: bool) -> None:
        """Put those vertices into every column's overlap, or take them out of it."""
        key, solved = "overlap_" + "ab"[side ^ self._inputs.swapped], self._pair.solved
        assert solved is not None
        if not any(result.side(side).has_overlap for result in solved.results):
            raise InputError(f"No column says where {'AB'[side]} overlaps, so there is nothing to paint on.")
        old, shape = getattr(self._inputs, key), solved.files[side]
        added, removed = (unpack_mask(text, len(shape), shape.name) for text in (old.added, old.removed))
        added, removed = (added | vertices, removed & ~vertices) if add else (added & ~vertices, removed | vertices)
        title = f"{'Added' if add else 'Removed'} on {'AB'[side]}"
        self._change(title, **{key: Brushed(added=pack_mask(added), removed=pack_mask(removed))})

    @property
    def has_clicks_or_strokes(self) -> bool:
        own = self._pair.session.inputs
        return bool(own and (own.fixes or not own.overlap_a == own.overlap_b == Brushed()))

    def clear_fixes(self) -> None:
        strokes: dict[str, Any] = {"overlap_a": Brushed(), "overlap_b": Brushed()}
        self._change("Cleared", **strokes | ({"fixes": ()} if self._inputs.fixes else {}))

    @property
    def can_compare(self) -> bool:
        """Whether there is a match from before a fix, to show beside the present one."""
        own = self._pair.session.inputs
        return bool(own and (own.before or self._last_fixes != own.all_fixes))

    @property
    def _last_fixes(self) -> Fixes:
        """As they were before the latest. A session that has just been opened has no history, and goes back to none."""
        now = self._pair.session.inputs
        earlier = (edit.earlier for edit in reversed(self.history))
        found = next((own for own in earlier if now and own.all_fixes != now.all_fixes), None)
        return self._on_these_shapes(found) if found else Fixes()

    def _on_these_shapes(self, earlier: Inputs) -> Fixes:
        now = self._pair.session.inputs
        is_cropped_since = now is None or (now.crop_a, now.crop_b) != (earlier.crop_a, earlier.crop_b)
        return earlier.all_fixes.changed(ranks=()) if is_cropped_since else earlier.all_fixes

    def toggle_before(self) -> None:
        if not self.can_compare:
            raise InputError("Nothing has been fixed yet. The fixes are under Map.")
        self._pair.change_inputs(before=None if self._inputs.before else self._last_fixes)

    def show_before(self, edit: Edit | None) -> None:
        if edit and edit.title == "Crop":
            raise InputError("A crop changes the shapes, so only its scores can be set side by side.")
        self._pair.change_inputs(before=edit and self._on_these_shapes(edit.earlier))

    def _check_fixable(self) -> None:
        if not any(column.checkpoint for column in self._pair.session.columns):
            raise InputError(
                "A map that was made elsewhere, or saved, cannot be fixed. Add a checkpoint under Compare."
            )

    def click(self, side: int, vertex: int, fixing: bool = False) -> None:
        """A pair is made by a click on each shape: a true one to score with, or one that fixes the map."""
        if self.first_click is None or self.first_click[0] == side:
            self.first_click = (side, vertex)
        else:
            other, self.first_click = self.first_click[1], None
            pair = (vertex, other) if side == 0 else (other, vertex)
            self.set_fixes([*self.fixes, pair]) if fixing else self.set_clicks([*self.clicks, pair])

    def move_click(self, index: int, side: int, vertex: int) -> None:
        clicks = self.clicks
        clicks[index] = (vertex, clicks[index][1]) if side == 0 else (clicks[index][0], vertex)
        self.set_clicks(clicks)

    def delete_click(self, index: int) -> None:
        self.set_clicks([pair for at, pair in enumerate(self.clicks) if at != index])

    def save_clicks(self, path: Path) -> None:
        assert self._pair.solved is not None
        if path.exists() and not is_clicks_file(path):
            raise InputError(f"{path}: exists, and is not a file of pairs. Choose another name.")
        if path.suffix.lower() not in (".txt", ".csv"):
            raise InputError(f"{path}: a file of pairs must end in .txt.")
        write_text(path, clicks_text(self.clicks, *self._pair.solved.files))

    def beyond_plane(self, side: int, normal: np.ndarray, share: float) -> Mask:
        """The vertices in the lowest `share` of the shape's extent along `normal`."""
        assert self._pair.solved is not None
        shape = self._pair.solved.shapes[side]
        heights = shape.vertices @ normal
        used = heights[shape.used]
        return heights < used.min() + share * np.ptp(used)
