"""For wide, sparse rows: dual coordinate descent, with conjugate gradients on the free rows for its slow tail."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.box import Box
from cvxsvm.solvers.native.loops import coordinate_sweeps

# Non-zeros visited between looks at the clock.
_BURST = 2e8
T = dict(stiff=0.03)


def coordinate_descent(gram: LinearGram, signs: Array, box: Box, tol: float, options: Options) -> Array:
    """Improve ``box`` in place and return w. Gives up when progress stalls, which leaves the rest to Newton's method."""
    X, w = gram.X, gram.combine(box.beta)
    stiffness, intercept = T["stiff"] * float(np.mean(gram.diagonal)), box.intercept() if box.beta.any() else 0.0
    order, target, stalls = np.flatnonzero(box.low < box.high), 0.1, 0
    while stalls < 6 and not options.expired:
        arrays = X.data, X.indices, X.indptr, gram.diagonal, signs, box.low, box.high, box.beta, w, order
        intercept, violation, sweeps = coordinate_sweeps(
            *arrays, intercept, stiffness, target, min(_BURST, 300.0 * X.nnz)
        )
        box.residuals = signs - gram.scores(w)
        gap = box.gap(intercept)
        options.tell(f"coordinate descent: gap {gap:.0e} {sweeps} {len(order)} {violation}")
        if gap <= tol / 2:
            break
        urges = box.urges(intercept)
        stalls += violation > max(target, 1e-30) and violation > 0.5 * urges.max()
        order = np.flatnonzero(urges > -3 * max(violation, urges.max()))
        target = max(urges.max() / 100, urges.max() * tol / gap / 4)
    box.rebalance(0.0)
    return gram.combine(box.beta)
