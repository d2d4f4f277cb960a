"""From a solver's arrays and the data to a bracket on the optimum."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import kkt
from cvxsvm.verifier.bounds import best_stretch, feasible_multipliers, lower_bound, upper_bound
from cvxsvm.verifier.check import Check
from cvxsvm.verifier.intercept import intercept_interval


@dataclass(frozen=True, eq=False)
class Certificate:
    """The optimum lies in [lower, upper]. The arrays are the point that proves it, in the task's own terms."""

    lower: float
    upper: float
    gap: float  # (upper − lower)/upper
    rounding: float  # The part of the gap that is an allowance for rounding.
    tol: float
    checks: tuple[Check, ...] = field(repr=False)
    weights: Array = field(repr=False)
    intercept: float
    intercept_interval: tuple[float, float]
    multipliers: Array = field(repr=False)
    margins: Array = field(repr=False)
    norm: float  # ‖w‖

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)

    @property
    def failures(self) -> list[str]:
        return [check.name for check in self.checks if not check.holds]

    @property
    def undecidable(self) -> bool:
        """Whether rounding alone is enough to explain a gap above the tolerance."""
        return self.gap > self.tol and self.gap - 10 * self.rounding <= self.tol

    @property
    def solution(self) -> Solution:
        return Solution(self.weights, self.intercept, self.multipliers)


def certify(task: Task, solution: Solution, tol: float, *, intercept: str = "given") -> Certificate:
    """Recompute everything from the data.

    ``intercept`` is "given" to judge the solution's own b, "middle" for the midpoint of the optimal b for its w,
    or "nearest" for the optimal b nearest its own.
    """
    claimed = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
    with np.errstate(all="ignore"):  # A solver may return anything; NaN fails every check.
        multipliers = feasible_multipliers(task, claimed)
        measures = task.gram.measure(solution.weights, multipliers * task.signs, tol * multipliers.sum() / 50)
        low, high = intercept_interval(task, measures.scores)
        b = {
            "given": solution.intercept,
            "middle": (low + high) / 2,
            "nearest": min(max(solution.intercept, low), high),
        }[intercept]
        margins = task.signs * (measures.scores + b)
        least_margins = margins - measures.score_errors - ROUNDING * abs(b)
        most_norm = measures.primal + measures.primal_error

        lower = lower_bound(multipliers, measures.dual + measures.dual_error)
        upper, stretch = upper_bound(task, most_norm, least_margins), 1.0
        if _relative_gap(lower, upper) > tol / 2:
            stretch = best_stretch(task, most_norm, least_margins)
            upper = upper_bound(task, stretch**2 * most_norm, stretch * least_margins)
        gap = _relative_gap(lower, upper)

        plain = best_stretch(task, measures.primal, margins)
        unwidened = upper_bound(task, plain**2 * measures.primal, plain * margins)
        rounding = max(gap - _relative_gap(lower_bound(multipliers, measures.dual), unwidened), 0.0)

        scale = upper if 0 < upper < math.inf else float(multipliers.sum()) or 1.0
        checks = [
            Check("duality gap", "(P − D)/P = 0", gap, tol),
            *kkt.primal_feasibility(task, solution, stretch * margins if intercept != "given" else margins, tol),
            *kkt.dual_feasibility(task, solution, claimed, tol),
            *kkt.gap_terms(task, multipliers, stretch * margins, measures.distance, scale, tol),
        ]
        if solution.value is not None:
            error = np.max([solution.value - upper, lower - solution.value, 0.0]) / scale
            checks.append(Check("claimed value", "D ≤ the solver's value ≤ P", float(error), tol))
        if stretch != 1 and intercept != "given":
            low, high = intercept_interval(task, stretch * measures.scores)
        return Certificate(
            lower if math.isfinite(lower) else 0.0,
            float(upper) if math.isfinite(upper) else math.inf,
            gap,
            rounding if math.isfinite(rounding) else 0.0,
            tol,
            tuple(checks),
            stretch * solution.weights,
            float(stretch * b),
            (low, high),
            multipliers,
            stretch * margins,
            stretch * math.sqrt(max(measures.primal, 0.0)),
        )


def _relative_gap(lower: float, upper: float) -> float:
    # Bounds that cross prove that something is wrong, so they count against the answer too.
    return float(abs(upper - lower) / upper) if 0 < upper < math.inf and math.isfinite(lower) else math.inf
