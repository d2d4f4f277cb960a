"""A primal and a dual point, measured on the data, and the small repairs that a solver's answer is allowed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Measures
from cvxsvm.solution import Solution
from cvxsvm.task import Task, balanced
from cvxsvm.verifier import constraints
from cvxsvm.verifier.bounds import best_stretch, lower_bound, relative_gap, shortfalls, upper_bound
from cvxsvm.verifier.intercept import intercept_interval

_ROUNDINGS_SHARE = 0.1  # Of the tolerance. Where rounding would take more, the measures are made more carefully.


@dataclass(frozen=True, eq=False)
class Point:
    task: Task
    weights: Array
    intercept: float
    coefficients: Array  # β, made feasible, so that they give a bound.
    terms: constraints.Terms
    measures: Measures
    tol: float

    @classmethod
    def of(cls, task: Task, solution: Solution, tol: float, scores: Array | None = None) -> Point:
        """``scores`` are those of the solution's weights, if the verifier has computed them already."""
        claimed = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
        terms = constraints.dual_terms(task, solution)
        coefficients = balanced(task.coefficients(claimed), *task.box, terms.total)
        weights = np.array(solution.weights, dtype=float)
        slack = _ROUNDINGS_SHARE * tol * abs(float(task.targets @ coefficients))
        measures = task.gram.measure(weights, coefficients, slack, terms.shift, scores)
        return cls(task, weights, float(solution.intercept), coefficients, terms, measures, tol)

    @cached_property
    def margins(self) -> Array:
        return self.task.signs * (self.measures.scores + self.intercept)

    @cached_property
    def residuals(self) -> Array:
        return self.task.residuals(self.margins)

    @property
    def multipliers(self) -> Array:
        return self.task.multipliers(self.coefficients)

    @cached_property
    def errors(self) -> Array:
        return self.measures.score_errors + ROUNDING * abs(self.intercept)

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
    def lower(self) -> float:
        squared_norm = self.measures.dual + self.measures.dual_error
        return lower_bound(self.task, self.coefficients, squared_norm, self.terms.total, self.terms.price)

    @cached_property
    def upper(self) -> float:
        return self._objective(self.largest_squared_norm, self.residuals, self.errors)

    def _objective(self, squared_norm: float, residuals: Array, errors: Array | float = 0.0) -> float:
        if self.terms.multipliers is None:
            return upper_bound(self.task, squared_norm, residuals, errors)
        # Stretching could break the user's constraints, so whatever is missed is paid for at its multiplier.
        price = float(np.maximum(self.terms.multipliers * self.excesses[0], 0).sum())
        if self.task.hard:
            missed = shortfalls(self.task, residuals + self.task.signs * errors)
            if missed.max() <= self.tol:
                return squared_norm / 2 + price + float(np.abs(self.coefficients) @ missed)
        return upper_bound(self.task, squared_norm, residuals, errors) + price

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper)

    def gap_without_rounding(self, *, stretch: bool) -> float:
        """What the gap would be if the arithmetic were known to be exact."""
        task, squared_norm = self.task, self.measures.primal
        factor = best_stretch(task, squared_norm, self.margins) if stretch and task.plain else 1.0
        lower = lower_bound(task, self.coefficients, self.measures.dual, self.terms.total, self.terms.price)
        return relative_gap(lower, self._objective(factor**2 * squared_norm, task.residuals(factor * self.margins)))

    @cached_property
    def intercepts(self) -> tuple[float, float]:
        """The ends of the interval of b that are best for this w."""
        interval = intercept_interval(self.task, self.measures.scores)
        if self.task.constraints is None:
            return interval
        allowed = constraints.allowed_intercepts(self.task, self.excesses[0], self.intercept)
        low, high = np.clip(interval, *allowed).tolist()
        return low, high

    def with_intercept(self, choice: str) -> Point:
        """The "given" b, the "middle" of the best b for this w, or the best b "nearest" the given one."""
        if choice == "given":
            return self
        low, high = self.intercepts
        intercept = (low + high) / 2 if choice == "middle" else float(np.clip(self.intercept, low, high))
        moved = replace(self, intercept=intercept)
        vars(moved)["intercepts"] = low, high  # They depend on w alone, and take a sort to find.
        return moved

    def stretched(self) -> Point:
        """With (w, b) lengthened a little, if margins that fall just short of 1 dominate the gap."""
        if self.gap <= self.tol / 2:
            return self
        factor = best_stretch(self.task, self.largest_squared_norm, self.least_margins)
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
