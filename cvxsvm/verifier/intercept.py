"""All optimal intercepts for a fixed w."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.task import Task

# Sums of the same weights in two orders differ by rounding, and must count as equal.
_TIE = 1e-13


def intercept_interval(task: Task, scores: Array) -> tuple[float, float]:
    """The b that minimise the total hinge loss, given the scores w·φᵢ.

    Row i's loss starts or stops at b = yᵢ − w·φᵢ. Raising b costs the weight of the negative rows whose kinks lie
    below it and saves that of the positive rows whose kinks lie above, so the ends are where the two weights cross.
    """
    kinks, positive = task.signs - scores, task.signs > 0
    if task.hard:
        low, high = float(kinks[positive].max()), float(kinks[~positive].min())
        return (low, high) if low <= high else ((low + high) / 2, (low + high) / 2)
    if (task.costs == task.costs[0]).all():  # Then the crossing is at a known rank.
        rank = int(positive.sum())
        kinks.partition(rank)
        return float(kinks[:rank].max()), float(kinks[rank])
    order = np.argsort(kinks)
    costs, positive = task.costs[order], positive[order]
    below = np.cumsum(costs * ~positive)
    above = np.append(np.cumsum((costs * positive)[::-1])[-2::-1], 0.0)
    first, last = np.argmax(below >= above * (1 - _TIE)), np.argmax(below > above * (1 + _TIE))
    return float(kinks[order[first]]), float(kinks[order[last]])
