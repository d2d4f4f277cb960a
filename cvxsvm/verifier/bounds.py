"""Weak duality: any (w, b) bounds the optimum from above, and any feasible λ from below.

Each bound is widened by the rounding in what it was computed from.
"""

from __future__ import annotations

import math

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.task import Task

# Stretching (w, b) may undo rounding, but must not mend a wrong answer.
_MOST_STRETCH = 1e-5


def upper_bound(task: Task, squared_norm: float, margins: Array) -> float:
    """P = ½‖w‖² + Σ Cᵢ max(0, 1 − mᵢ). For the hard margin that is infinite unless every mᵢ ≥ 1."""
    if task.hard:
        return squared_norm / 2 if margins.min() >= 1 else math.inf
    return squared_norm / 2 + float(task.bounds @ np.maximum(1 - margins, 0))


def lower_bound(task: Task, multipliers: Array, squared_norm: float, balance: float = 0.0, price: float = 0.0) -> float:
    """D = Σλᵢ − ½‖Σλᵢyᵢφᵢ‖² for λ in the box with Σλᵢyᵢ = 0. The objective is never negative, so 0 is always a bound.

    ``balance`` and ``price`` come from the user's constraints.
    """
    total = float(multipliers.sum())
    if not abs(np.sum(multipliers * task.signs) - balance) <= 4 * ROUNDING * total:
        return 0.0
    return max(total * (1 - ROUNDING) - price - squared_norm / 2, 0.0)


def relative_gap(lower: float, upper: float) -> float:
    # Bounds that cross prove that something is wrong, so they count against the answer too.
    return float(abs(upper - lower) / upper) if 0 < upper < math.inf and math.isfinite(lower) else math.inf


def best_stretch(task: Task, squared_norm: float, margins: Array) -> float:
    """The factor t ≥ 1 on (w, b) with the lowest P. Under a large C, margins of 1 − 1e-16 would dominate P."""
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


def feasible_multipliers(task: Task, multipliers: Array, balance: float = 0.0) -> Array:
    """λ moved into the box and onto Σλᵢyᵢ = balance. If the free rows can absorb the move, 0 and Cᵢ stay exact."""
    moved = np.clip(multipliers, 0, task.bounds)
    for _ in range(3):
        excess = float(np.sum(moved * task.signs)) - balance
        if abs(excess) <= ROUNDING / 4 * moved.sum():
            break
        room = np.minimum(moved, task.bounds - moved)
        if room.sum() < 2 * abs(excess):
            room = np.where(task.signs * excess > 0, moved, 0.0)
        if not room.any():
            break
        moved = np.clip(moved - task.signs * room * (excess / room.sum()), 0, task.bounds)
    return moved
