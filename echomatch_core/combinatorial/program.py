"""The two integer programs over a product space, on HiGHS."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import highspy
import numpy as np
from scipy import sparse

from echomatch_core.arrays import Floats, Mask
from echomatch_core.combinatorial.product_space import Product

CLOSE_ENOUGH = 0.002  # the gap at which a search ends
_MOST_BRANCHED = 15_000  # variables; with more, HiGHS takes minutes before it looks at the clock
_SCALE = 1e4  # of the costs, so that the solver's absolute tolerances are small beside them


@dataclass(frozen=True)
class Clock:
    deadline: float  # of `time.monotonic`
    tick: Callable[[], None]  # is called ten times a second; what it raises cancels the solver

    @property
    def left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())


@dataclass(frozen=True, eq=False)
class Solution:
    chosen: Mask  # (v,)
    value: float
    bound: float  # no solution has a lower value

    @property
    def gap(self) -> float:
        return max(0.0, (self.value - self.bound) / max(abs(self.value), 1e-12))


class Program:
    """The chosen variables form a surface, and match each face once: exactly, or at most."""

    def __init__(self, product: Product, exactly_once: bool, clock: Clock, most_pivots: int | None = None) -> None:
        """It gives up a relaxation after `most_pivots` steps of the simplex method."""
        consistency, coverage = product.consistency(), product.coverage()
        self._product = product
        self._matrix = sparse.vstack([consistency, coverage]).tocsc()
        self._most = np.repeat([0.0, 1.0], (consistency.shape[0], coverage.shape[0]))
        self._least, self._clock, self._most_pivots = self._most * exactly_once, clock, most_pivots

    def cheapest(self, costs: Floats) -> Solution | None:
        """None if none was found in time. The linear relaxation is mostly whole already."""
        if not len(costs):
            return Solution(np.zeros(0, dtype=bool), 0.0, 0.0)
        if (relaxed := self._run(costs, np.ones(len(costs), dtype=bool), integer=False)) is None:
            return None
        shares, reduced, bound = relaxed
        if np.abs(shares - shares.round()).max() < 1e-6:
            return Solution(shares > 0.5, bound, bound)
        best = self._whole(costs, self._product.among(shares > 1e-6), bound)
        useful = reduced <= (np.inf if best is None else best.value - bound)  # no other can be in a better solution
        if (best and best.gap <= CLOSE_ENOUGH) or useful.sum() > _MOST_BRANCHED:
            return best
        better = self._whole(costs, useful, None)
        return better if better and (best is None or better.value <= best.value) else best

    def _whole(self, costs: Floats, kept: Mask, bound: float | None) -> Solution | None:
        """By branch and bound among some variables. `bound` is needed if a better solution may have others."""
        if (found := self._run(costs, kept, integer=True)) is None:
            return None
        return Solution(found[0] > 0.5, float(costs @ (found[0] > 0.5)), found[2] if bound is None else bound)

    def of_least_mean(self, costs: Floats, sizes: Floats, charge: float, start: float) -> Solution | None:
        """Of (charge + cost) / size. Each round prices size at the best mean so far, which settles how much is matched.

        That is Dinkelbach's method. If nothing is as cheap as `start`, it matches nothing.
        """
        best, price = None, start
        while (found := self.cheapest(costs - price * sizes)) is not None:
            if not (size := float(sizes @ found.chosen)):
                return best or Solution(found.chosen, start, start)
            mean = (charge + float(costs @ found.chosen)) / size
            bound = price + min(0.0, charge + found.bound) / size if best else 0.0
            if best and mean >= best.value:
                return replace(best, bound=bound)
            if (best := Solution(found.chosen, mean, bound)).gap <= CLOSE_ENOUGH:
                break
            price = mean
        return best

    def _run(self, costs: Floats, kept: Mask, integer: bool) -> tuple[Floats, Floats, float] | None:
        """Each variable's value and reduced cost, and a bound."""
        if not self._clock.left:
            return None
        solver, matrix, count = highspy.Highs(), self._matrix[:, kept], int(kept.sum())
        solver.silent()
        solver.HandleUserInterrupt = True
        solver.setOptionValue("time_limit", self._clock.left)
        solver.setOptionValue("mip_rel_gap", CLOSE_ENOUGH)
        solver.setOptionValue("threads", 1)
        solver.setOptionValue("presolve", "on" if integer else "off")  # undoing it takes longer than the simplex method
        if self._most_pivots:
            solver.setOptionValue("simplex_iteration_limit", self._most_pivots)
        model = highspy.HighsLp()
        model.num_row_, model.num_col_ = matrix.shape
        model.col_cost_, model.col_lower_, model.col_upper_ = (
            _SCALE * costs[kept].astype(np.float64),
            np.zeros(count),
            np.ones(count),
        )
        model.row_lower_, model.row_upper_, entries = self._least, self._most, model.a_matrix_
        entries.start_, entries.index_, entries.value_ = matrix.indptr, matrix.indices, matrix.data
        model.integrality_ = [highspy.HighsVarType.kInteger] * count * integer
        solver.passModel(model)
        thread = solver.startSolve()
        try:
            while not solver.wait(0.1)[0]:
                self._clock.tick()
        finally:
            solver.cancelSolve()
            thread.join()
        info, found, arrays = solver.getInfo(), solver.getSolution(), np.zeros((2, len(costs)))
        is_optimal = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        if not (is_optimal or (integer and info.primal_solution_status == highspy.kSolutionStatusFeasible)):
            return None
        arrays[:, kept] = found.col_value, found.col_dual
        return (
            arrays[0],
            arrays[1] / _SCALE,
            (info.mip_dual_bound if integer else info.objective_function_value) / _SCALE,
        )
