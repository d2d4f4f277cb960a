"""Where the exact search starts: a float answer made exactly feasible, and its independent free rows."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import read_all
from cvxsvm.solvers.native.active_set.faces import face_of
from cvxsvm.verifier import Certificate
from cvxsvm.verifier.exact.task import ExactTask


def start_of(task: ExactTask, guess: Certificate | None) -> tuple[Array, list[int]]:
    """β and a basis. Each group has a row in the basis, and the first of each is its anchor."""
    floats, (low, high) = task.floats, task.floats.box
    rough, slopes = np.zeros(len(task)), np.zeros(len(task))
    if guess is not None and np.isfinite(guess.multipliers).all():
        rough, slopes = floats.coefficients(guess.multipliers), guess.slopes(floats)
    room = np.minimum(np.minimum(rough - low, high - rough), np.finfo(float).max)
    # The free rows with most room come first, and then the rows at an end that lie nearest their kink.
    order = np.lexsort((np.abs(slopes), -np.maximum(room, 0)))
    free = order[room[order] > 0]
    if task.curvatures is None and len(free) > 1:
        with np.errstate(all="ignore"):
            face = face_of(floats.gram, free, floats.sums)
        free = np.concatenate([face.free[: face.anchors], face.free[face.anchors :][face.basis]])
    anchors = [int(order[task.groups[order] == group][0]) for group in range(len(task.totals))]
    basis = list(dict.fromkeys([*anchors, *free.tolist()]))

    coefficients = np.where(rough <= low, task.low, np.where(rough >= high, task.high, read_all(rough, task.gram.read)))
    return balanced(task, task.clipped(coefficients), np.append(basis, order).astype(int)), basis


def balanced(task: ExactTask, coefficients: Array, order: Array) -> Array:
    """β moved onto its sums by as few rows as can do so, which are tried in ``order``."""
    coefficients = coefficients.copy()
    for group, missing in enumerate(task.totals - task.sums(coefficients)):
        for row in order[task.groups[order] == group].tolist():
            if missing == 0:
                break
            moved = coefficients[row] + missing
            moved = min(moved, task.high[row]) if task.has_high[row] else moved
            moved = max(moved, task.low[row]) if task.has_low[row] else moved
            coefficients[row], missing = moved, missing - (moved - coefficients[row])
    return coefficients
