"""All optimal intercepts for a fixed w."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.task import Task

Interval = tuple[float, float]
# Sums of the same weights in two orders differ by rounding, and must count as equal.
_TIE = 1e-13


def intercept_intervals(task: Task, scores: Array) -> list[Interval]:
    """For each group of rows, the b that minimise Σℓᵢ(rᵢ) + total·b, given the scores w·φᵢ.

    Those are the b at which the slopes of the rows' losses can add up to the total.
    """
    kinks, (low, high), sums = task.targets - scores, task.box, task.sums
    if not task.intercept:
        return []
    if task.hard:
        least, most = float(kinks[high > 0].max()), float(kinks[low < 0].min())
        return [(least, most) if least <= most else ((least + most) / 2, (least + most) / 2)]
    if task.loss.has_hard_margin and (task.costs == task.costs[0]).all():  # Then the crossing is at a known rank.
        rank = int(np.count_nonzero(high))
        kinks.partition(rank)
        return [(float(kinks[:rank].max()), float(kinks[rank]))]
    groups = zip(sums.members, sums.totals.tolist())
    if (curvatures := task.curvatures) is None:
        return [_piecewise_linear(kinks[rows], low[rows], high[rows], total) for rows, total in groups]
    return [_curved(kinks[rows], low[rows], high[rows], curvatures[rows], total) for rows, total in groups]


def middle(interval: Interval) -> float:
    """At the largest ν an interval has only one finite end, which then stands for it."""
    ends = [end for end in interval if not math.isinf(end)]
    return sum(ends) / len(ends) if ends else 0.0


def intercept_and_split(intercepts: Sequence[float]) -> tuple[float, float]:
    """The way back from ``Task.intercepts``."""
    if len(intercepts) == 2:
        return (intercepts[0] + intercepts[1]) / 2, (intercepts[0] - intercepts[1]) / 2
    return (intercepts[0] if len(intercepts) else 0.0), 0.0


def best_split(task: Task, decisions: Array) -> float:
    """The ε, or the −ρ, that is best for this f. Widening costs Σ|total|, and saves Cᵢ on each row that has a loss."""
    kinks, total = task.signs * (task.targets - decisions), float(np.abs(task.sums.totals).sum())
    return middle(_piecewise_linear(kinks, np.zeros(len(task)), task.bounds, total))


def _piecewise_linear(kinks: Array, low: Array, high: Array, total: float) -> Interval:
    """Raising b costs the total and −lowᵢ for each kink below it, and saves highᵢ for each kink above."""
    order = np.argsort(kinks)
    costs = np.append(0.0, np.cumsum(-low[order])) + max(total, 0.0)
    savings = np.append(np.cumsum(high[order][::-1])[::-1], 0.0) + max(-total, 0.0)
    # Entry k is for the stretch from ends[k] to ends[k + 1].
    ends = np.concatenate([[-np.inf], kinks[order], [np.inf]])
    first, last = int(np.sum(costs < savings * (1 - _TIE))), int(np.sum(costs <= savings * (1 + _TIE)))
    return float(ends[min(first, len(kinks))]), float(ends[max(last, 1)])


def _curved(kinks: Array, low: Array, high: Array, curvatures: Array, total: float) -> Interval:
    """The sum of the slopes falls with b, in a straight line between the corners where some slope meets its box."""

    def slopes(b: float) -> Array:
        return np.clip((kinks - b) / curvatures, low, high)

    starts, ends = kinks - curvatures * high, kinks - curvatures * low
    corners = np.unique(np.append(starts[high < np.inf], ends[low > -np.inf]))
    first = bisect_left(range(len(corners)), True, key=lambda at: slopes(corners[at]).sum() <= total)
    if first < len(corners) and slopes(corners[first]).sum() == total:
        last = bisect_left(range(len(corners)), True, first, key=lambda at: slopes(corners[at]).sum() < total)
        return float(corners[first]), float(corners[last - 1])
    left, right = corners[first - 1] if first else -np.inf, corners[first] if first < len(corners) else np.inf
    moving = (starts <= left) & (ends >= right)
    start = np.clip(kinks[np.argmin(np.where(moving, curvatures, np.inf))], left, right)
    best = start + (slopes(start).sum() - total) / np.sum(moving / curvatures) if moving.any() else start
    return float(best), float(best)
