"""The dual on a block of rows whose kernel matrix is at hand."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram, MatrixGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.newton.proximal import Newton, first_sigma
from cvxsvm.solvers.native.smo.cache import Rows

_FACTOR_BYTES, _TWO_PRECISIONS_BYTES = 32, 12  # For each entry: a block with its factorisation, or in float32 too.
_FACE_BYTES = 26  # For each entry of the free rows' own block, beside the whole.
_ALWAYS_FITS = 700  # Rows. Their block takes less memory than Python itself, whatever the budget.


def fits(rows: int, bytes_per_entry: int, options: Options) -> bool:
    return rows <= _ALWAYS_FITS or bytes_per_entry * rows**2 <= options.memory


def by_smo(K: Array | Rows, box: Box, target: float, steps: int, options: Options) -> bool:
    """Cheap steps, quick when K is well conditioned. Returns whether the violation fell to ``target``.

    Between bursts on all the rows, those near the margin go on by themselves, where a step costs less.
    """
    from cvxsvm.solvers.native.loops import accumulate, gather

    rows, count = K if isinstance(K, Rows) else Rows.of(K), len(box)
    if count < thresholds.SMO_SHRINKS_FROM:
        return _steps(rows, box, target, steps, options) > 0
    burst = thresholds.STEPS_BEFORE_SHRINKING * count
    while steps > 0 and not options.expired:
        if _steps(rows, box, target, min(burst, steps), options):
            return True
        steps, violation = steps - burst, box.violation()
        near = np.flatnonzero(box.urges(box.intercepts()) > -thresholds.SHRINKING_REACH * violation)
        if steps <= 0 or not 1 < len(near) <= thresholds.NEAR_SHARE * count:
            continue
        part, own = box[near], Rows.of(gather(rows.store, rows.slots[near], near))
        goal = max(target / 2, violation / thresholds.SHRUNK_REDUCTION)
        steps = _steps(own, part, goal, steps * count // len(near), options) * len(near) // count
        change, total = part.beta - box.beta[near], np.zeros(count, rows.store.dtype)
        moved = np.flatnonzero(change)
        accumulate(rows.store, rows.slots[near[moved]], change[moved].astype(total.dtype), 0, total)
        box.residuals -= total
        box.beta[near], box.residuals[near] = part.beta, part.residuals
    return box.violation() <= target


def _steps(rows: Rows, box: Box, target: float, steps: int, options: Options) -> int:
    """Returns how many of the ``steps`` were left at the ``target``, or 0 if it was not reached."""
    from cvxsvm.solvers.native.loops import smo

    # Measured from b, the slopes are small, and so keep their digits in float32.
    levels, dtype, reached = box.sums.spread(box.intercepts()), rows.store.dtype, False
    slopes = (box.slopes - levels).astype(dtype)
    curvatures = np.zeros(len(box), dtype) if box.curvatures is None else box.curvatures.astype(dtype)
    dual = slopes, box.beta, box.low, box.high, curvatures, box.sums.groups, len(box.sums)
    while steps > 0 and not reached and not options.expired:
        burst = min(steps, thresholds.SMO_BURST // len(box))
        taken = smo(*rows, *dual, target, burst, thresholds.SMO_TURN)
        reached, steps = taken < burst, steps - taken
    box.residuals = slopes.astype(float) + levels
    if box.curvatures is not None:
        box.residuals += box.curvatures * box.beta
    return steps if reached else 0


def by_factor(K: Array, box: Box, tol: float, options: Options, *, own_unit: bool = False) -> None:
    """Dear steps that do not mind the conditioning: Newton's method on a factor of K, then the active-set method.

    With ``own_unit`` it may rescale the box between the two.
    """
    gram, start, residuals = MatrixGram.of(K), box.beta.copy(), box.residuals.copy()
    features = LinearGram.of(gram.features().matrix, centred=False)
    drift = np.zeros(features.X.shape[1])
    sigma = max(first_sigma(features, box), float(np.abs(start).max()))
    Newton(features, box, drift, box.intercepts(), sigma, options).run(tol, w_is_kept=False)
    box.rebalance()
    box.residuals = residuals - K @ (box.beta - start)
    if own_unit:
        box.rescale(np.inf)
    active_set(gram, box, box.beta, affordable_steps(box, thresholds.BLOCK_WORK), options)


def settle(K: Array, box: Box, target: float, options: Options) -> None:
    """Reach ``target`` in float64, giving each method about as long as the next would take."""
    count, gram = len(box), MatrixGram.of(K)
    can_factorise = fits(count, _FACTOR_BYTES, options)
    in_float32 = count > thresholds.ROWS_FOR_REFINEMENT and fits(count, _TWO_PRECISIONS_BYTES, options)
    for patience in thresholds.SMO_TURNS:
        steps = patience * _steps_for_a_factorisation(box)
        if patience == 1 and in_float32 and gram.fits_float32 and box.fits_float32:
            correct = partial(by_smo, K.astype(np.float32), box, steps=steps, options=options)
            reached = refine(box, target, correct, K.dot, thresholds.REFINEMENT)
            del correct
        else:
            reached = by_smo(K, box, target, steps, options)
        if reached:
            return
        room = replace(options, memory=options.memory - K.nbytes)
        nearly = (
            fits(len(box.free), _FACE_BYTES, room) and not options.expired and box.violation() < thresholds.END_GAME
        )
        if nearly and active_set(gram, box, box.beta, thresholds.FACES_FOR_A_TURN * patience, options)[1]:
            return
    if can_factorise and not options.expired:
        by_factor(K, box, target / thresholds.NEAR_MISS, options)


def _steps_for_a_factorisation(box: Box) -> int:
    """About how many steps of SMO take as long as a few factorisations of the free rows, fixed costs included."""
    return int(5 * len(box) + (len(box.free) + 100) ** 3 / (len(box) + 200) / 15)


def refine(
    box: Box, target: float, correct: Callable[[float], bool], product: Callable[[Array], Array], reduction: float
) -> bool:
    """Iterative refinement: float32 corrections, which read half the memory, against float64 residuals.

    ``correct`` moves β toward a violation, and says whether to go on. ``product`` multiplies by K in float64.
    """
    violation = box.violation()
    while violation > target:
        start, residuals = box.beta.copy(), box.residuals.copy()
        sound = correct(max(thresholds.REFINEMENT_AIM * target, violation / reduction))
        box.residuals = residuals - product(box.beta - start)
        violation, before = box.violation(), violation
        if not (sound and violation < max(before / 2, target)):
            return False
    return True
