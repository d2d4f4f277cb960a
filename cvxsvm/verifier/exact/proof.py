"""The exact check. Any w and b bound the optimum from above, and any feasible β from below.

Where the two bounds are equal, both are optimal, and every optimality condition must hold with no error at all.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import ONE, ZERO, dot, float_above, total, zeros
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.exact.task import ExactTask

ENCLOSED = 1e-22  # The relative gap allowed where the kernel is not rational, so that 20 digits are certain.
_NO_WIDTH = fmpq(1, 10**400)  # Below the least float. An optimum of 0 has no digits for a gap to be relative to.


@dataclass(frozen=True, eq=False)
class Answer:
    weights: Array  # w, or α under a kernel.
    intercepts: Array  # Of each group.
    coefficients: Array  # β


@dataclass(frozen=True, eq=False)
class Proof:
    """The optimum lies in [lower, upper]. None stands for no bound."""

    lower: fmpq | None
    upper: fmpq | None
    checks: tuple[Check, ...]
    answer: Answer = field(repr=False)
    residuals: Array = field(repr=False)
    rational: bool  # Whether the checks allowed no error. Even balls may have no width, as exp(0) has none.

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper)


def upper_bound(task: ExactTask, weights: Array, intercepts: Array) -> fmpq | None:
    """P = ½‖w‖² + Σℓᵢ(rᵢ) + Σ total·b. For the hard margin, w and b are first lengthened until feasible."""
    residuals, errors = residuals_at(task, weights, intercepts)
    squared_norm = sum(task.gram.squared_norm(weights), ZERO)
    if task.floats.hard:
        least = ONE - worst_breach(task, residuals, errors)
        return squared_norm / 2 / least**2 if least > 0 else None
    if errors.any():  # A convex function is largest at an end of an interval.
        losses = np.maximum(task.losses(residuals - errors), task.losses(residuals + errors))
    else:
        losses = task.losses(residuals)
    return task.value_factor * (squared_norm / 2 + total(losses) + dot(task.totals, intercepts))


def lower_bound(task: ExactTask, coefficients: Array) -> fmpq | None:
    """D = Σ targetᵢβᵢ − ½Σdᵢβᵢ² − ½‖Σβᵢφᵢ‖², if β is feasible."""
    if not (task.convex and all(check.holds for check in feasibility(task, coefficients))):
        return None
    value = dot(task.targets, coefficients) - dot(task.target_errors, np.abs(coefficients))
    if task.curvatures is not None:
        value -= dot(task.curvatures * coefficients, coefficients) / 2
    return task.value_factor * (value - sum(task.gram.squared_norm(task.gram.combine(coefficients)), ZERO) / 2)


def feasibility(task: ExactTask, coefficients: Array) -> list[Check]:
    wording, outside = task.floats.wording, coefficients - task.clipped(coefficients)
    checks = [_exactly(Condition.DUAL_FEASIBILITY, wording.box, outside, task)]
    if len(task.totals):
        checks.append(_exactly(Condition.STATIONARITY_B, wording.balance, task.sums(coefficients) - task.totals))
    return checks


def prove(task: ExactTask, answer: Answer) -> Proof:
    weights, coefficients, wording = answer.weights, answer.coefficients, task.floats.wording
    residuals, errors = residuals_at(task, weights, answer.intercepts)
    lower, upper = lower_bound(task, coefficients), upper_bound(task, weights, answer.intercepts)
    gap = relative_gap(lower, upper)
    rational = not task.gram.bits or (gap == 0 and not errors.any())
    checks = [Check(Condition.GAP, "P − D = 0", gap, 0.0 if rational else ENCLOSED), *feasibility(task, coefficients)]
    if rational:
        # A row whose β could rise has no slope upwards, and one whose β could fall has none downwards.
        slopes = task.slopes(residuals, coefficients)
        wrong = np.where(slopes > 0, task.can_rise(coefficients), task.can_fall(coefficients))
        checks += [
            _exactly(Condition.STATIONARITY_W, wording.expansion, weights - task.gram.combine(coefficients)),
            _exactly(Condition.SLACKNESS, wording.support, np.where(wrong, slopes, ZERO), task),
        ]
    return Proof(lower, upper, tuple(checks), answer, residuals, rational)


def is_ray(task: ExactTask, direction: Array) -> bool:
    """Whether the dual grows without limit along ``direction``. For the hard margin, the classes' hulls then meet."""
    unblocked = ~(((direction > 0) & task.has_high) | ((direction < 0) & task.has_low)).any()
    flat = task.curvatures is None and task.gram.squared_norm(task.gram.combine(direction)) == (0, 0)
    return bool(unblocked and flat and not task.sums(direction).any() and dot(task.targets, direction) > 0)


def residuals_at(task: ExactTask, weights: Array, intercepts: Array) -> tuple[Array, Array]:
    """rᵢ = targetᵢ − w·φᵢ − b, and their errors."""
    scores, errors = task.gram.scores(weights)
    task.gram.work.spend(len(task))
    errors = errors + task.target_errors if task.gram.bits else zeros(len(task))
    return task.targets - scores - task.spread(intercepts), errors


def worst_breach(task: ExactTask, residuals: Array, errors: Array) -> fmpq:
    """How far below 1 a margin may lie."""
    return max(ZERO, *(np.where(task.floats.signs > 0, residuals, -residuals) + errors))


def relative_gap(lower: fmpq | None, upper: fmpq | None) -> float:
    """It is rounded up, so it is 0 only where the bounds are equal."""
    if lower is None or upper is None:
        return math.inf
    width = abs(upper - lower)
    return float_above(width if width < _NO_WIDTH else width / max(abs(lower), abs(upper)))


def _exactly(condition: Condition, statement: str, errors: Array, task: ExactTask | None = None) -> Check:
    """That all ``errors`` are 0. With a ``task``, there is one for each of its rows."""
    sizes, wrong = np.zeros(len(errors)), np.flatnonzero(errors)
    sizes[wrong] = [float_above(abs(error)) for error in errors[wrong]]
    if task is None:
        return Check(condition, statement, float(sizes.max(initial=0)), 0.0)
    return Check.by_row(condition, statement, sizes, task.floats.rows, 0.0)
