"""For wide, sparse rows: dual coordinate descent, with conjugate gradients on the free rows for its slow tail."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.loops import conjugate_gradients, coordinate_sweeps


def coordinate_descent(gram: LinearGram, targets: Array, box: Box, tol: float, options: Options) -> Array:
    """Improve ``box`` in place and return w. If progress stalls, it leaves the rest to Newton's method."""
    X, w, curvatures = gram.X, gram.combine(box.beta), gram.diagonal
    stiffness, intercept = (
        thresholds.STIFFNESS * float(np.median(curvatures) or 1.0),
        box.intercept() if box.beta.any() else 0.0,
    )
    order, target, best, stalls = np.flatnonzero(box.low < box.high), 0.1, np.inf, 0
    work, face = 5 * X.nnz, np.zeros(0, dtype=int)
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
        order = np.flatnonzero(urges > -min(2 * worst, 0.5))
        target = max(worst / 100, worst * tol / gap / 4)
        if worst < 0.5 and len(free := box.free) > 1:
            # A long run pays only on the right face, which shows when the free rows stay the same.
            steps, face = thresholds.LONG_RUN if np.array_equal(free, face) else thresholds.SHORT_RUN, free
            intercept = _on_free_rows(gram, box, w, free, intercept, max(1e-3, tol / gap / 8), steps)
            work = 6 * int(np.diff(X.indptr)[order].sum() + 10 * len(order))
    box.rebalance(0.0)
    return gram.combine(box.beta)


def _on_free_rows(
    gram: LinearGram, box: Box, w: Array, free: Array, intercept: float, reduction: float, steps: int
) -> float:
    """Head for the optimum of the present face, clipped to the box, if that improves the dual. Returns b."""
    rows, beta = gram.X[free], box.beta[free]
    steps = int(min(steps, 1 + thresholds.COORDINATE_BURST / (rows.nnz + 1)))
    arrays = (
        rows.data,
        rows.indices,
        rows.indptr,
        np.maximum(gram.diagonal[free], 1e-300),
        box.residuals[free] - intercept,
    )
    change, rise = conjugate_gradients(*arrays, len(w), -float(box.beta.sum()), reduction, steps)
    for length in (1.0, 0.5, 0.2):
        moved = np.clip(beta + length * change, box.low[free], box.high[free])
        shift = rows.T @ (moved - beta)
        if (box.residuals[free] - intercept - rise) @ (moved - beta) > shift @ shift / 2:
            box.beta[free] = moved
            w += shift
            return intercept + length * rise
    return intercept
