"""For wide, sparse rows: dual coordinate descent, with conjugate gradients on the free rows for its slow tail."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.loops import conjugate_gradients, coordinate_sweeps

_LEAST_CURVATURE = 1e-300  # An empty row's, so that it can be divided by.


def coordinate_descent(gram: LinearGram, targets: Array, box: Box, tol: float, options: Options) -> Array:
    """Improve ``box`` in place and return w. If progress stalls, it leaves the rest to Newton's method."""
    X, w, curvatures = gram.X, gram.combine(box.beta), gram.diagonal
    stiffness = thresholds.STIFFNESS * float(np.median(curvatures) or 1.0)
    intercept = box.intercept() if box.beta.any() else 0.0
    order, face = np.flatnonzero(box.low < box.high), np.zeros(0, dtype=int)
    target, work = thresholds.FIRST_VIOLATION, thresholds.FIRST_SWEEPS * X.nnz
    best, stalls = np.inf, 0
    while stalls < thresholds.COORDINATE_STALLS and not options.expired:
        arrays = X.data, X.indices, X.indptr, curvatures, targets, box.low, box.high, box.beta, w, order
        intercept = coordinate_sweeps(
            *arrays, intercept, stiffness, target, float(min(work, thresholds.COORDINATE_BURST))
        )
        box.residuals = targets - gram.scores(w)
        gap = box.gap(intercept) + abs(box.beta.sum() * (1 + abs(intercept))) / (box.total or 1)
        urges = box.urges(intercept)
        options.begin_round(f"coordinate descent, gap {gap:.0e}")
        if gap <= tol / 2:
            break
        best, stalls = (gap, 0) if gap < best / 2 else (best, stalls + 1)
        worst = float(urges.max())
        order = np.flatnonzero(urges > -min(2 * worst, thresholds.LIVE_REACH))
        needed = thresholds.AIM * tol / gap  # The gap falls about as the violation does.
        target = worst * max(1 / thresholds.ROUND_REDUCTION, needed)
        if worst < thresholds.LIVE_REACH and len(free := box.free) > 1:
            # A long run pays only on the right face, which shows when the free rows stay the same.
            steps, face = thresholds.LONG_RUN if np.array_equal(free, face) else thresholds.SHORT_RUN, free
            reduction = max(thresholds.FACE_REDUCTION, needed / 2)
            intercept = _on_free_rows(gram, box, w, free, intercept, reduction, steps)
            work = thresholds.LATER_SWEEPS * int(np.diff(X.indptr)[order].sum() + thresholds.ROW_OVERHEAD * len(order))
    box.rebalance(0.0)
    return gram.combine(box.beta)


def _on_free_rows(
    gram: LinearGram, box: Box, w: Array, free: Array, intercept: float, reduction: float, steps: int
) -> float:
    """Head for the optimum of the present face, clipped to the box, if that improves the dual. Returns b."""
    rows, beta = gram.X[free], box.beta[free]
    steps = int(min(steps, 1 + thresholds.COORDINATE_BURST / (rows.nnz + 1)))
    curvatures = np.maximum(gram.diagonal[free], _LEAST_CURVATURE)
    arrays = rows.data, rows.indices, rows.indptr, curvatures, box.residuals[free] - intercept
    change, rise = conjugate_gradients(*arrays, len(w), -float(box.beta.sum()), reduction, steps)
    for length in thresholds.STEP_LENGTHS:
        moved = np.clip(beta + length * change, box.low[free], box.high[free])
        shift = rows.T @ (moved - beta)
        if (box.residuals[free] - intercept - rise) @ (moved - beta) > shift @ shift / 2:
            box.beta[free] = moved
            w += shift
            return intercept + length * rise
    return intercept
