"""From a solver's arrays and the data to a bracket on the optimum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Measures
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import kkt, limits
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
    clearance: float  # No row is nearer the boundary than this, rounding allowed for. Negative if one is misclassified.
    limit_multipliers: Array | None = field(default=None, repr=False)

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)

    @property
    def failures(self) -> list[str]:
        return [check.name for check in self.checks if not check.holds]

    @property
    def undecidable(self) -> bool:
        """Whether a gap above the tolerance is of the order of the rounding in it."""
        return self.tol < self.gap <= self.tol + 10 * self.rounding

    @property
    def solution(self) -> Solution:
        return Solution(self.weights, self.intercept, self.multipliers, limit_multipliers=self.limit_multipliers)


def certify(task: Task, solution: Solution, tol: float, *, intercept: str = "given") -> Certificate:
    """Recompute everything from the data.

    ``intercept`` is "given" to judge the solution's own b, "middle" for the midpoint of the optimal b for its w,
    or "nearest" for the optimal b nearest its own.
    """
    return _certify(task, solution, tol, intercept, None)


def certify_together(tasks: Sequence[Task], solutions: Sequence[Solution], tol: float) -> list[Certificate]:
    """Certify answers for one plain task at several C, each with its middle b, in one pass over the data."""
    scores = (
        tasks[0].gram.scores(np.column_stack([each.weights for each in solutions])).T.copy()
        if len(tasks) > 1
        else [None]
    )
    return [_certify(task, solution, tol, "middle", own) for task, solution, own in zip(tasks, solutions, scores)]


@np.errstate(all="ignore")  # A solver may return anything, and NaN fails every check.
def _certify(task: Task, solution: Solution, tol: float, intercept: str, scores: Array | None) -> Certificate:
    claimed = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
    terms, weights = limits.dual_terms(task, solution), limits.within_bounds(task, solution.weights, tol)
    multipliers = feasible_multipliers(task, claimed, terms.balance)
    measures = task.gram.measure(weights, multipliers * task.signs, tol * multipliers.sum() / 10, terms.shift, scores)

    low, high = _intercepts(task, weights, measures.scores, solution.intercept)
    choices = {
        "given": solution.intercept,
        "middle": (low + high) / 2,
        "nearest": np.clip(solution.intercept, low, high),
    }
    b = float(choices[intercept])
    margins = task.signs * (measures.scores + b)

    lower = lower_bound(task, multipliers, measures.dual + measures.dual_error, terms.balance, terms.price)
    least_margins = margins - measures.score_errors - ROUNDING * abs(b)
    upper, stretch = _upper(task, measures, least_margins, lower, tol)
    if task.limits is not None:  # A constraint missed within its tolerance is paid for at its multiplier.
        assert terms.multipliers is not None
        excess, sizes = limits.excesses(task, stretch * weights, stretch * measures.scores, stretch * b)
        upper += float(np.maximum(terms.multipliers * excess, 0).sum())
    gap = _relative_gap(lower, upper)

    scale = upper if 0 < upper < math.inf else float(multipliers.sum()) or 1.0
    checks = [
        Check("duality gap", "(P − D)/P = 0", gap, tol),
        *kkt.primal_feasibility(task, solution, margins if intercept == "given" else stretch * margins, tol),
        *kkt.dual_feasibility(task, solution, claimed, terms.balance, tol),
        *kkt.gap_terms(task, multipliers, stretch * margins, measures.distance, scale, tol),
    ]
    if terms.multipliers is not None:
        checks += limits.checks(task, terms.multipliers, excess, sizes, scale, tol)
    if solution.value is not None:
        error = np.max([solution.value - upper, lower - solution.value, 0.0]) / scale
        checks.append(Check("claimed value", "D ≤ the solver's value ≤ P", float(error), tol))
    if stretch != 1:
        low, high = _intercepts(task, stretch * weights, stretch * measures.scores, stretch * b)

    rounding = 0.0
    if gap > tol:
        plain = best_stretch(task, measures.primal, margins)
        unwidened = upper_bound(task, plain**2 * measures.primal, plain * margins)
        rounding = gap - _relative_gap(
            lower_bound(task, multipliers, measures.dual, terms.balance, terms.price), unwidened
        )
    return Certificate(
        lower if math.isfinite(lower) else 0.0,
        upper if math.isfinite(upper) else math.inf,
        gap,
        rounding if 0 < rounding < math.inf else 0.0,
        tol,
        tuple(checks),
        stretch * weights,
        stretch * b,
        (low, high),
        multipliers,
        stretch * margins,
        stretch * math.sqrt(max(measures.primal, 0.0)),
        float(least_margins.min() / np.sqrt(measures.primal + measures.primal_error)),
        terms.multipliers,
    )


def _intercepts(task: Task, weights: Array, scores: Array, given: float) -> tuple[float, float]:
    interval = intercept_interval(task, scores)
    if task.limits is None:
        return interval
    allowed = limits.allowed_intercepts(task, limits.excesses(task, weights, scores, given)[0], given)
    low, high = np.clip(interval, *allowed).tolist()
    return low, high


def _upper(task: Task, measures: Measures, least_margins: Array, lower: float, tol: float) -> tuple[float, float]:
    """P, and the factor on (w, b) that it needed."""
    squared_norm = measures.primal + measures.primal_error
    upper = upper_bound(task, squared_norm, least_margins)
    if _relative_gap(lower, upper) <= tol / 2:
        return float(upper), 1.0
    stretch = best_stretch(task, squared_norm, least_margins)
    return float(upper_bound(task, stretch**2 * squared_norm, stretch * least_margins)), stretch


def _relative_gap(lower: float, upper: float) -> float:
    # Bounds that cross prove that something is wrong, so they count against the answer too.
    return float(abs(upper - lower) / upper) if 0 < upper < math.inf and math.isfinite(lower) else math.inf
