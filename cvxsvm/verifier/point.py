"""A primal and a dual point, measured on the data, and the small repairs that a solver's answer is allowed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Measures
from cvxsvm.losses import Kind
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import constraints, zero
from cvxsvm.verifier.bounds import best_stretch, lower_bound, relative_gap, shortfalls, upper_bound
from cvxsvm.verifier.intercept import Interval, best_split, intercept_and_split, intercept_intervals, middle

_ROUNDINGS_SHARE = 0.1  # Of the tolerance. Where rounding would take more, the measures are made more carefully.
_BELOW_ITS_BOUND = 1 - 1e-9  # A β above this share of its bound may be an outlier's that rounding has moved.
_INSIDE_BY = 16  # Allowances for rounding. A model sums f in another order, and must still find the row inside.


@dataclass(frozen=True, eq=False)
class Point:
    task: Task
    weights: Array
    intercept: float
    split: float
    coefficients: Array  # β, made feasible, so that they give a bound.
    terms: constraints.Terms
    measures: Measures
    tol: float

    @classmethod
    def of(cls, task: Task, solution: Solution, tol: float, scores: Array | None = None) -> Point:
        """``scores`` are those of the solution's weights, if the verifier has computed them already."""
        claimed = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
        nu = solution.constraint_multipliers
        coefficients, terms = constraints.feasible_dual(task, task.coefficients(claimed), nu)
        weights = np.array(solution.weights, dtype=float)
        slack = _ROUNDINGS_SHARE * tol * _rough_objective(task, coefficients)
        measures = task.gram.measure(weights, coefficients, slack, terms.shift, scores)
        split = float(solution.split) if len(task.sums) == 2 else 0.0
        return cls(task, weights, float(solution.intercept), split, coefficients, terms, measures, tol)

    @cached_property
    def margins(self) -> Array:
        return self.task.signs * (self.measures.scores + self.intercept)

    @cached_property
    def residuals(self) -> Array:
        return self.task.residuals(self.margins, self.split)

    @cached_property
    def unit(self) -> float:
        """The size of a typical f: 1 for margins, and otherwise that of the terms which a residual is made of."""
        task = self.task
        if task.loss.has_margins:
            return 1.0
        sizes = np.abs(self.measures.scores) + np.abs(task.targets - self.intercept)
        return max(float(np.median(sizes) or sizes.max()), self.zero_scale / float(task.bounds.sum())) or 1.0

    @property
    def multipliers(self) -> Array:
        return self.task.multipliers(self.coefficients)

    @cached_property
    def errors(self) -> Array:
        task, errors = self.task, residual_errors(self.task, self.measures.score_errors, self.intercept, self.split)
        if task.loss.is_sphere:  # The centre that users see is rounded at its own size, and so is the radius.
            errors += ROUNDING * (np.linalg.norm(task.displacement) * np.sqrt(np.abs(task.y)) + self.measures.primal)
        return errors

    @cached_property
    def least_margins(self) -> Array:
        return self.margins - self.errors

    @property
    def largest_squared_norm(self) -> float:
        return self.measures.primal + self.measures.primal_error

    @cached_property
    def excesses(self) -> tuple[Array, Array]:
        """By how much each of the user's linear constraints is broken, and the scale on which to judge that."""
        return constraints.excesses(self.task, self.weights, self.measures.scores, self.intercept)

    @cached_property
    def dual_vector(self) -> Array:
        return self.task.gram.combine(self.coefficients) + (0.0 if self.terms.shift is None else self.terms.shift)

    @cached_property
    def lower(self) -> float:
        return self._lower(with_rounding=True)

    def _lower(self, *, with_rounding: bool) -> float:
        task, terms = self.task, self.terms
        if not task.l1:
            squared_norm = self.measures.dual + with_rounding * self.measures.dual_error
            return lower_bound(task, self.coefficients, squared_norm, terms.sums, terms.price)
        # Here the dual needs ‖v‖∞ ≤ 1. It is concave and 0 at β = 0, so shrinking β costs at most the same share of D.
        largest = float(np.abs(self.dual_vector).max())
        if with_rounding:
            largest += ROUNDING * (largest + float(np.abs(self.coefficients) @ np.sqrt(task.gram.diagonal)))
        return lower_bound(task, self.coefficients, 0.0, terms.sums, terms.price) / max(largest, 1.0)

    def regularised(self, squared_norm: float, stretch: float = 1.0) -> float:
        """Twice the regulariser at ``stretch`` times w, which as a rule is ‖w‖²."""
        if self.task.l1:
            return 2 * stretch * (1 + ROUNDING) * float(np.abs(self.weights).sum())
        return stretch**2 * squared_norm

    def _best_stretch(self, squared_norm: float, margins: Array) -> float:
        slope = self.regularised(squared_norm) / (2 if self.task.l1 else 1)  # Of the regulariser, as w is lengthened.
        return best_stretch(self.task, slope, margins)

    @cached_property
    def upper(self) -> float:
        return self._objective(self.regularised(self.largest_squared_norm), self.residuals, self.errors)

    def _objective(self, squared_norm: float, residuals: Array, errors: Array | float = 0.0) -> float:
        if self.intercept and not self.task.intercept:
            return math.inf
        intercepts = self.task.intercepts(self.intercept, self.split)
        if self.terms.multipliers is None:
            return upper_bound(self.task, squared_norm, residuals, intercepts, errors)
        # Stretching could break the user's constraints, so whatever is missed is paid for at its multiplier.
        price = float(np.maximum(self.terms.multipliers * self.excesses[0], 0).sum())
        if self.task.hard:
            missed = shortfalls(self.task, residuals + self.task.signs * errors)
            if missed.max() <= self.tol:
                return squared_norm / 2 + price + float(np.abs(self.coefficients) @ missed)
        return upper_bound(self.task, squared_norm, residuals, intercepts, errors) + price

    @cached_property
    def zero_scale(self) -> float:
        return self.task.zero_scale or zero.scale_at(self)

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper, self.zero_scale)

    def bounds_without_rounding(self, stretch: float) -> tuple[float, float]:
        """What D and P would be if the arithmetic were known to be exact, with (w, b) lengthened by ``stretch``."""
        task, squared_norm = self.task, self.regularised(self.measures.primal, stretch)
        lower = self._lower(with_rounding=False)
        lower += 0.0 if task.loss.has_margins else ROUNDING * float(np.abs(task.targets * self.coefficients).sum())
        return lower, self._objective(squared_norm, task.residuals(stretch * self.margins, self.split))

    def gap_without_rounding(self, *, stretch: bool) -> float:
        if self.task.loss.kind is Kind.OUTLIERS and self.intercept > self.interval[1]:
            lowered = max(self.intercept - 2 * _INSIDE_BY * float(self.errors.max()), self.interval[1])
            return relative_gap(*self._with_intercepts([lowered]).bounds_without_rounding(1.0), self.zero_scale)
        factor = self._best_stretch(self.measures.primal, self.margins) if stretch and self.task.plain else 1.0
        return relative_gap(*self.bounds_without_rounding(factor), self.zero_scale)

    @cached_property
    def intervals(self) -> list[Interval]:
        """For each group of rows, the intercepts that are best for this w."""
        intervals = intercept_intervals(self.task, self.measures.scores)
        if self.task.constraints is None:
            return intervals
        least, most = constraints.allowed_intercepts(self.task, self.excesses[0], self.intercept)
        shifts = self.task.intercepts(0.0, self.split).tolist()
        clipped = (np.clip(ends, least + shift, most + shift).tolist() for ends, shift in zip(intervals, shifts))
        return [(low, high) for low, high in clipped]

    @property
    def interval(self) -> Interval:
        """The ends of the interval of b that are best for this w."""
        low, high = ([ends[side] for ends in self.intervals] for side in (0, 1))
        return intercept_and_split(low)[0], intercept_and_split(high)[0]

    def with_intercept(self, choice: str) -> Point:
        """The "given" b, the "middle" of the best b for this w, or the best b "nearest" the given one."""
        if choice == "given":
            return self
        if choice == "middle":
            point = self._with_intercepts(list(map(middle, self.intervals)))
            return point._boundary_inside() if self.task.loss.kind is Kind.OUTLIERS else point
        given = self.task.intercepts(self.intercept, self.split)
        return self._with_intercepts([float(np.clip(own, *ends)) for own, ends in zip(given, self.intervals)])

    def completed(self) -> Point:
        """With the best b, ρ or ε for this w in place of one that is NaN, which is how an answer leaves it open."""
        if math.isnan(self.intercept):
            return self.with_intercept("middle")
        if math.isnan(self.split):
            return replace(self, split=best_split(self.task, self.measures.scores + self.intercept))
        return self

    def _with_intercepts(self, intercepts: list[float]) -> Point:
        intercept, split = intercept_and_split(intercepts)
        moved = Point(self.task, self.weights, intercept, split, self.coefficients, self.terms, self.measures, self.tol)
        vars(moved)["intervals"] = self.intervals  # They depend on w alone, and take a sort to find.
        return moved

    def _boundary_inside(self) -> Point:
        """With b raised until no row on the boundary is an outlier by a solver's last digits, or by rounding."""
        shift = boundary_shift(self.task, self.coefficients, self.residuals, self.errors)
        return self._with_intercepts([self.intercept + shift])

    def flattened(self) -> Point:
        """With w = 0 and the best b for that, if the optimum is 0 there. A solver can only come near it."""
        if self.task.loss.has_margins or not zero.dual_vector_vanishes(self) or self.gap <= self.tol:
            return self
        flat = Point.of(self.task, Solution(np.zeros(len(self.weights)), 0.0, self.multipliers), self.tol)
        flat = flat.with_intercept("middle")
        return flat if flat.zero_scale else self

    def stretched(self) -> Point:
        """With (w, b) lengthened a little, if margins that fall just short of 1 dominate the gap."""
        if not self.task.loss.has_hard_margin or self.gap <= self.tol / 2:
            return self
        factor = self._best_stretch(self.largest_squared_norm, self.least_margins)
        if factor == 1:
            return self
        weights, intercept = factor * self.weights, factor * self.intercept
        if self.task.constraints is None:
            longer = replace(self, weights=weights, intercept=intercept, measures=self.measures.stretched(factor))
            vars(longer)["margins"] = factor * self.margins  # Summing w·φ and b again would round them anew.
            return longer
        weights = constraints.within_bounds(self.task, weights, math.inf)
        solution = Solution(weights, intercept, self.multipliers, constraint_multipliers=self.terms.multipliers)
        longer = Point.of(self.task, solution, self.tol)
        still_feasible = constraints.feasibility(self.task, longer.weights, *longer.excesses, self.tol).holds
        return longer if still_feasible and longer.gap < self.gap else self


def boundary_shift(task: Task, coefficients: Array, residuals: Array, errors: Array) -> float:
    """What b must gain for every row on an outlier boundary to be safely inside it."""
    room = _INSIDE_BY * errors
    inside = (coefficients < _BELOW_ITS_BOUND * task.box[1]) | (residuals <= room)
    return float(np.max(residuals + room, where=inside, initial=0.0))


def residual_errors(task: Task, score_errors: Array, intercept: Any, split: Any) -> Array:
    """The allowance for rounding in each row's residual."""
    errors = score_errors + ROUNDING * (abs(intercept) + abs(split))
    return errors if task.loss.has_margins else errors + ROUNDING * np.abs(task.targets)


def _rough_objective(task: Task, coefficients: Array) -> float:
    """About the size of the optimum, before any pass over the data. Too low a guess only costs time."""
    if task.loss.has_totals and task.sums.totals.sum():  # No row's own part in ‖w‖² cancels.
        return float(coefficients**2 @ task.gram.diagonal) / 2
    return abs(float(task.targets @ coefficients))
