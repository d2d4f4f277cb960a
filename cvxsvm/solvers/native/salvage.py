"""The most that can be made of an answer that the engine could not finish.

The engine climbs the dual, so a point on its way can have an objective far above that of w = 0.
"""

from collections.abc import Sequence

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.bounds import upper_bound
from cvxsvm.verifier.intercept import intercept_intervals, middle

_STEP = 0.5  # Between the lengths of w that are tried.
_NEGLIGIBLE_SCORE = 1e-3  # A w that moves no f by more than this share of the targets is as good as 0.
_WORTH_A_PASS = 0.9  # Certifying the shorter w takes a pass over the data, so it must lower the objective by a tenth.


def best_length(task: Task, scores: Array, norm: float) -> tuple[float, float]:
    """The lowest objective of t·w for t from 0 to 1, and that t. ``scores`` and ``norm`` are those of w."""
    best, length = (_objective(task, np.zeros(len(task)), 0.0), 0.0), 1.0
    largest = float(np.abs(scores).max())
    negligible = _NEGLIGIBLE_SCORE * (float(np.abs(task.targets - np.median(task.y)).mean()) or largest)
    while np.isfinite(largest) and length * largest > negligible:
        best = min(best, (_objective(task, length * scores, length * norm), length))
        length *= _STEP
    return best


def salvaged(task: Task, seen: Sequence[Certificate]) -> Certificate:
    """The best w seen, shortened as far as that helps and at worst to 0, beside the best λ seen."""
    primal, dual = min(seen, key=lambda each: each.upper), max(seen, key=lambda each: each.lower)
    lowest, best = best_length(task, primal.scores(task), primal.norm)
    at_zero = _objective(task, np.zeros(len(task)), 0.0)
    if primal is dual and (not primal.weights.any() or primal.upper <= min(at_zero, lowest / _WORTH_A_PASS)):
        return primal

    multipliers = dual.multipliers
    if dual.lower == 0 and not task.loss.has_totals and 0 < dual.norm < np.inf:  # β was too long as well.
        coefficients = task.coefficients(multipliers)
        curvature = dual.norm**2 + (0.0 if task.curvatures is None else task.curvatures @ coefficients**2)
        multipliers = multipliers * np.clip(task.targets @ coefficients / curvature, 0, 1)
    for length in dict.fromkeys((best, 0.0)):  # The search left out the rounding, which may spoil its choice.
        weights = length * primal.weights if length else np.zeros(len(primal.weights))
        shorter = certify_mended(task, Solution(weights, 0.0, multipliers), primal.tol, intercept="middle")
        if shorter.upper <= at_zero:
            break
    return shorter


def _objective(task: Task, scores: Array, norm: float) -> float:
    """With the best b."""
    intercepts = np.array(list(map(middle, intercept_intervals(task, scores))))
    return upper_bound(task, norm**2, task.targets - scores - task.sums.spread(intercepts), intercepts)
