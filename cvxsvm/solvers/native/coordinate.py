"""For wide, sparse rows: dual coordinate descent, with conjugate gradients on the free rows for its slow tail."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.loops import conjugate_gradients, coordinate_sweeps

_LEAST_CURVATURE = 1e-300  # An empty row's, so that it can be divided by.


def coordinate_descent(gram: LinearGram, box: Box, tol: float, options: Options) -> Array:
    """Improve ``box`` in place and return w. If progress stalls, it leaves the rest to Newton's method."""
    X, w, sums, places = gram.X, gram.combine(box.beta), len(box.sums), gram.places(np.arange(len(box)))
    curvatures = np.zeros(len(box)) if box.curvatures is None else box.curvatures
    diagonal = np.maximum(gram.diagonal + curvatures, _LEAST_CURVATURE)
    stiffness = thresholds.STIFFNESS * float(np.median(gram.diagonal) or 1.0) if sums else 0.0
    if box.stale:
        box.refresh(gram.scores(w))
    held = np.zeros(max(sums, 1))  # The loop always has one group's intercept, which without a sum stays 0.
    intercepts = held[:sums]
    intercepts += box.intercepts() if box.beta.any() else 0.0
    order, face = np.flatnonzero(box.low < box.high), np.zeros(0, dtype=int)
    target, work = thresholds.FIRST_VIOLATION, thresholds.FIRST_SWEEPS * X.nnz
    best, stalls = np.inf, 0
    factorisation = min(*X.shape, thresholds.DIRECT_SPARSE) ** 3 / (thresholds.ROUND_COST * X.nnz)
    while stalls < max(thresholds.COORDINATE_STALLS, factorisation) and not options.expired:
        problem = (X.data, X.indices, X.indptr), places, diagonal, curvatures, box.targets, box.low, box.high
        state = box.sums.groups, box.beta, w, held, box.imbalances() if sums else np.zeros(1), order
        coordinate_sweeps(*problem, *state, stiffness, target, float(min(work, thresholds.COORDINATE_BURST)))
        box.refresh(gram.scores(w))
        factor = box.rescale()
        w *= factor
        held *= factor
        gap, urges = box.gap(intercepts), box.urges(intercepts)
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
            intercepts += _on_free_rows(gram, box, w, free, intercepts, reduction=reduction, steps=steps)
            entries = np.diff(X.indptr)[places[order]].sum()
            work = thresholds.LATER_SWEEPS * int(entries + thresholds.ROW_OVERHEAD * len(order))
    box.rebalance()
    return gram.combine(box.beta)


def _on_free_rows(
    gram: LinearGram, box: Box, w: Array, free: Array, intercepts: Array, *, reduction: float, steps: int
) -> Array | float:
    """Head for the optimum of the present face, clipped to the box, if that improves the dual. Returns how b rose."""
    rows, beta, sums = gram.take(free), box.beta[free], box.sums.subset(free)
    steps = int(min(steps, 1 + thresholds.COORDINATE_BURST / (rows.nnz + 1)))
    curvatures = np.zeros(len(free)) if box.curvatures is None else box.curvatures[free]
    diagonal = np.maximum(gram.diagonal[free] + curvatures, _LEAST_CURVATURE)
    excess = box.slopes[free] - sums.spread(intercepts)
    system = (rows.data, rows.indices, rows.indptr), len(w), diagonal, curvatures, sums.groups, -box.imbalances()
    change, rises = conjugate_gradients(*system, excess.copy(), reduction, steps)
    for length in thresholds.STEP_LENGTHS:
        moved = np.clip(beta + length * change, box.low[free], box.high[free])
        step = moved - beta
        shift = rows.T @ step
        if (excess - sums.spread(rises)) @ step > (shift @ shift + curvatures @ step**2) / 2:
            box.beta[free] = moved
            w += shift
            return length * rises
    return 0.0
