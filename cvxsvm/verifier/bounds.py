"""Weak duality: any (w, b) bounds the optimum from above, and any feasible β from below."""

import math
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.sums import Sums
from cvxsvm.task import Task

# Stretching (w, b) may undo rounding, but must not mend a wrong answer.
_MOST_STRETCH = 1e-5


def called_for(task: Task, residuals: Array) -> Array:
    """The β that attains each row's loss at its residual, which is the loss's slope there."""
    return slopes_at(residuals, *task.box, task.curvatures)


def slopes_at(residuals: Array, low: Array, high: Array, curvatures: Array | None) -> Array:
    return np.where(residuals > 0, high, low) if curvatures is None else np.clip(residuals / curvatures, low, high)


def total_loss(task: Task, residuals: Array, errors: Array | float = 0.0) -> Any:
    """Σℓᵢ(rᵢ), with each residual as bad as its error allows. This and the bounds also take a Stack of tasks."""
    low, high = task.box
    above, below = np.maximum(residuals + errors, 0), np.minimum(residuals - errors, 0)
    if task.hard:  # Each end of a box is 0 or infinite.
        return math.inf if above[high > 0].any() or below[low < 0].any() else 0.0
    if task.curvatures is None:
        return task.dot(high, above) + task.dot(low, below)
    sides = ((called_for(task, side), side) for side in (above, below))
    return sum(task.dot(slopes, side - task.curvatures * slopes / 2) for slopes, side in sides)


def upper_bound(task: Task, squared_norm: Any, residuals: Array, intercepts: Array, errors: Array | float = 0.0) -> Any:
    """P = ½‖w‖² + Σℓᵢ(rᵢ) + Σ total·b, over the groups' ``intercepts``."""
    value = squared_norm / 2 + total_loss(task, residuals, errors)
    if task.loss.has_totals:
        paid = task.sums.totals * intercepts
        value += paid.sum(axis=-1) + np.any(errors) * ROUNDING * np.abs(paid).sum(axis=-1)
    return _plain(task.loss.value_factor * value)


def lower_bound(task: Task, coefficients: Array, squared_norm: Any, sums: Sums, price: Any = 0.0) -> Any:
    """D = Σ targetᵢβᵢ − ½Σdᵢβᵢ² − ½‖Σβᵢφᵢ‖², for β that is in its box and meets ``sums``.

    The user's constraints change those sums, and take their ``price`` from D.
    """
    least, gains = least_optimum(task), task.targets * coefficients
    imbalance = np.abs(sums.of(coefficients) - sums.totals).max(axis=-1, initial=0)
    if task.curvatures is not None:
        price = price + (1 + ROUNDING) * task.dot(task.curvatures, coefficients**2) / 2
    value = task.summed(gains) - ROUNDING * task.summed(np.abs(gains)) - price - squared_norm / 2
    balanced = imbalance <= 4 * ROUNDING * task.summed(np.abs(coefficients))
    return _plain(np.where(balanced, np.maximum(task.loss.value_factor * value, least), least))


def _plain(value: Any) -> Any:
    """Python's own float, or a list of them."""
    return np.asarray(value).tolist()


def least_optimum(task: Task) -> float:
    """What is known without any β. No loss is negative, but total·b may be."""
    return -math.inf if task.loss.has_totals else 0.0


def shortfalls(task: Task, residuals: Array) -> Array:
    """The size of each residual that is on a side where the loss rises, which is the least that its slack can be."""
    low, high = task.box
    return np.where(np.where(residuals > 0, high, low) != 0, np.abs(residuals), 0.0 * residuals)


def gap_scale(lower: float, upper: float, zero_scale: float) -> float:
    """The larger bound in size, which is P unless the optimum is negative. NaN if a bound is missing."""
    return max(abs(lower), abs(upper), zero_scale) if math.isfinite(lower) and math.isfinite(upper) else math.nan


def relative_gap(lower: float, upper: float, zero_scale: float = 0.0) -> float:
    scale = gap_scale(lower, upper, zero_scale)
    # Bounds that cross prove that something is wrong, so they count against the answer too.
    return float(abs(upper - lower) / scale) if scale > 0 else math.inf


def best_stretch(task: Task, squared_norm: float, margins: Array) -> float:
    """The factor t ≥ 1 on (w, b) with the lowest P. Under a large C, margins of 1 − 1e-16 would dominate P."""
    if not task.loss.has_hard_margin:
        return 1.0
    if task.hard:
        return (1 + 2 * ROUNDING) / float(margins.min()) if 0 < margins.min() < 1 else 1.0
    short = margins < 1
    close = np.flatnonzero(short & (margins > 1 - _MOST_STRETCH))
    close = close[np.argsort(-margins[close])]
    far = short & (margins <= 1 - _MOST_STRETCH)
    # The slope of P in t rises as each close row reaches its margin.
    waiting = np.cumsum((task.bounds[close] * margins[close])[::-1])[::-1]
    reached = np.count_nonzero(squared_norm - task.bounds[far] @ margins[far] < waiting)
    return (1 + 2 * ROUNDING) / float(margins[close[reached - 1]]) if reached else 1.0
