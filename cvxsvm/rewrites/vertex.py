"""Other multipliers with the same w and the same dual value, of which few are strictly inside their box.

Where thousands of rows lie on the margin, as when w = 0, the engine spreads λ over them all. About as many as there are
columns would do, and then a reduction has only those to keep.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import dense
from cvxsvm.task import Task

_BUNDLES = 4  # For each equation. A vertex leaves one of them free, so most of the others reach a bound.
_WORTH_IT = 1000  # Free rows. A solver takes fewer in its stride.
_MOST_COLUMNS = 100  # Beyond this the dense linear programs cost more than they save.
_LEAST_PROGRESS = 0.1  # The share of free rows that a round must settle. Usually it is about half.


def near_a_vertex(task: Task, multipliers: Array) -> Array:
    """Only a choice of rows rests on the result, so it need not be exact."""
    gram, free = task.gram, task.free(multipliers)
    if not isinstance(gram, LinearGram) or task.curvatures is not None or task.hard:
        return multipliers
    if len(free) <= _WORTH_IT or gram.X.shape[1] > _MOST_COLUMNS:
        return multipliers
    coefficients, (low, high) = task.coefficients(multipliers), task.box
    count = _BUNDLES * (gram.X.shape[1] + len(task.sums))
    while len(free) > count:
        own = coefficients[free]
        nearest = np.where(own - low[free] < high[free] - own, low[free], high[free])
        # These keep w and the sums. The free rows' targets follow from them, so the dual value stays too.
        kept = [gram.take(free), task.sums.groups[free, None] == np.arange(len(task.sums))]
        shares = _shares(kept, nearest - own, count)
        coefficients[free] = np.where(shares == 1, nearest, own + shares * (nearest - own))
        free, before = free[shares < 1], len(free)
        if len(free) > (1 - _LEAST_PROGRESS) * before:
            break
    return task.multipliers(coefficients)


def _shares(kept: list[Matrix], steps: Array, count: int) -> Array:
    """How much of its step each row takes, from −1 to 1, so that the sums of the ``kept`` columns do not change.

    The rows of a bundle move together, which keeps the linear program small.
    """
    rows = np.arange(len(steps))
    bundles = rows % count
    moves = sparse.csr_array((steps, (bundles, rows)))
    effects = np.hstack([dense(moves @ columns) for columns in kept]).T
    effects /= np.abs(effects).max(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    found = linprog(-np.ones(count), A_eq=effects, b_eq=np.zeros(len(effects)), bounds=(-1, 1), method="highs-ds")
    return found.x[bundles] if found.success else np.zeros(len(steps))
