"""The dual on a block of rows whose kernel matrix is at hand."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram, MatrixGram
from cvxsvm.options import Options
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.newton.proximal import Newton, first_sigma
from cvxsvm.solvers.native.smo.cache import Rows

# Entries that SMO visits between looks at the clock.
_BURST = 100_000_000


def by_smo(K: Array | Rows, box: Box, target: float, steps: int, options: Options) -> bool:
    """Cheap steps, quick when K is well conditioned. Returns whether the violation fell to ``target``."""
    from cvxsvm.solvers.native.loops import smo

    # Measured from b, the residuals are small, and so keep their digits in float32.
    rows, intercept = K if isinstance(K, Rows) else Rows.of(K), box.intercept()
    residuals, reached = (box.residuals - intercept).astype(rows.store.dtype), False
    while steps > 0 and not reached and not options.expired:
        burst = min(steps, _BURST // len(box))
        reached = smo(*rows, residuals, box.beta, box.low, box.high, target, burst) < burst
        steps -= burst
    box.residuals = residuals.astype(float) + intercept
    return reached


def by_factor(K: Array, box: Box, tol: float, options: Options) -> None:
    """Dear steps that do not mind the conditioning: Newton's method on a factor of K, then the active-set method."""
    gram, start, residuals = MatrixGram.of(K), box.beta.copy(), box.residuals.copy()
    features = LinearGram.of(gram.features().matrix, centred=False)
    drift = np.zeros(features.X.shape[1])
    sigma = max(first_sigma(features, box), float(np.abs(start).max()))
    Newton(features, box, drift, box.intercept(), sigma, options).run(tol, w_is_kept=False)
    box.rebalance(float(start.sum()))
    box.residuals = residuals - K @ (box.beta - start)
    active_set(gram, box, box.beta, affordable_steps(box, 3e9), options)


def settle(K: Array, box: Box, target: float, options: Options) -> None:
    """Reach ``target`` in float64, giving each method about as long as the next would take."""
    count = len(box)
    for patience in (1, 4):
        free = len(box.free) + 100
        steps = patience * int(20 * count + free**3 / (count + 200) / 15)
        refined = patience == 1 and count > 500 and 12 * count**2 < options.memory
        if _refine(K, box, target, steps, options) if refined else by_smo(K, box, target, steps, options):
            return
        if options.expired or 32 * count**2 > max(options.memory, 2**24):
            continue
        if box.violation() < 0.1 and active_set(MatrixGram.of(K), box, box.beta, 10 * patience, options)[1]:
            return
    if not options.expired and 32 * count**2 <= max(options.memory, 2**24):
        by_factor(K, box, target / 10, options)


def _refine(K: Array, box: Box, target: float, steps: int, options: Options) -> bool:
    """Iterative refinement: float32 corrections, which read half the memory, against float64 residuals."""
    if not MatrixGram.of(K).fits_float32:
        return False
    rough, violation = K.astype(np.float32), box.violation()
    while violation > target:
        start, residuals = box.beta.copy(), box.residuals
        reached = by_smo(rough, box, max(0.8 * target, violation / 1000), steps, options)
        box.residuals = residuals - K @ (box.beta - start)
        violation, before = box.violation(), violation
        if not (reached and violation < max(before / 2, target)):
            return False
    return True
