"""Weak duality: any (w, b) bounds the optimum from above, and any feasible β from below."""

from __future__ import annotations

import math

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.task import Task

# Stretching (w, b) may undo rounding, but must not mend a wrong answer.
_MOST_STRETCH = 1e-5


def upper_bound(task: Task, squared_norm: float, residuals: Array, errors: Array | float = 0.0) -> float:
    """P = ½‖w‖² + Σ max(highᵢrᵢ, lowᵢrᵢ), with each residual as bad as its error allows."""
    low, high = task.box
    above, below = np.maximum(residuals + errors, 0), np.minimum(residuals - errors, 0)
    if task.hard:  # Each end of a box is 0 or infinite.
        return math.inf if above[high > 0].any() or below[low < 0].any() else squared_norm / 2
    return squared_norm / 2 + float(high @ above + low @ below)


def lower_bound(task: Task, coefficients: Array, squared_norm: float, total: float = 0.0, price: float = 0.0) -> float:
    """D = Σ targetᵢβᵢ − ½‖Σβᵢφᵢ‖², for β in its box with Σβ = 0. No loss is negative, so 0 is always a bound.

    With the user's constraints, Σβ must be ``total``, and D loses their ``price``.
    """
    if not abs(coefficients.sum() - total) <= 4 * ROUNDING * np.abs(coefficients).sum():
        return 0.0
    gains = task.targets * coefficients
    return max(float(gains.sum() - ROUNDING * np.abs(gains).sum()) - price - squared_norm / 2, 0.0)


def shortfalls(task: Task, residuals: Array) -> Array:
    """The size of each residual that is on a side where the loss rises, which is the least that its slack can be."""
    low, high = task.box
    return np.where(np.where(residuals > 0, high, low) != 0, np.abs(residuals), 0.0 * residuals)


def relative_gap(lower: float, upper: float) -> float:
    # Bounds that cross prove that something is wrong, so they count against the answer too.
    return float(abs(upper - lower) / upper) if 0 < upper < math.inf and math.isfinite(lower) else math.inf


def best_stretch(task: Task, squared_norm: float, margins: Array) -> float:
    """The factor t ≥ 1 on (w, b) with the lowest P. Under a large C, margins of 1 − 1e-16 would dominate P."""
    if not task.loss.has_margins:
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
