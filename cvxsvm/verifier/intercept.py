"""All optimal intercepts for a fixed w."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.task import Task

# Sums of the same weights in two orders differ by rounding, and must count as equal.
_TIE = 1e-13


def intercept_interval(task: Task, scores: Array) -> tuple[float, float]:
    """The b that minimise the total loss, given the scores w·φᵢ.

    Row i's loss has its kink at b = targetᵢ − w·φᵢ. Raising b costs −lowᵢ for each row whose kink lies below it and
    saves highᵢ for each whose kink lies above, so the ends are where those two sums cross.
    """
    kinks, (low, high) = task.targets - scores, task.box
    if task.hard:
        least, most = float(kinks[high > 0].max()), float(kinks[low < 0].min())
        return (least, most) if least <= most else ((least + most) / 2, (least + most) / 2)
    if task.loss.has_margins and (task.costs == task.costs[0]).all():  # Then the crossing is at a known rank.
        rank = int(np.count_nonzero(high))
        kinks.partition(rank)
        return float(kinks[:rank].max()), float(kinks[rank])
    order = np.argsort(kinks)
    below = np.cumsum(-low[order])
    above = np.append(np.cumsum(high[order][::-1])[-2::-1], 0.0)
    first, last = np.argmax(below >= above * (1 - _TIE)), np.argmax(below > above * (1 + _TIE))
    return float(kinks[order[first]]), float(kinks[order[last]])
