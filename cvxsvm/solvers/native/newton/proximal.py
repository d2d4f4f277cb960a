"""For explicit features: proximal steps on the dual, each solved by semismooth Newton steps in (w, b).

With a proximal weight 1/σ, the best β for a given (w, b) is clip(β₀ + σᵢ(r − dβ₀ − b)), where 1/σᵢ = 1/σ + dᵢ. That
rounds the loss's corner, so Newton's method applies, and its Hessian sums over only the rows in the corner. σ grows
each round. The method does not mind unscaled columns or a large C.
"""

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.newton.corner import Corner
from cvxsvm.solvers.native.newton.hessian import Hessian


def first_sigma(gram: LinearGram, box: Box) -> float:
    size = gram.diagonal.sum() / len(box) or 1.0
    if box.curvatures is not None:
        return thresholds.CURVED_SIGMA / size
    widths = box.high - box.low
    return float(min(widths.sum() / np.count_nonzero(widths), thresholds.FIRST_SIGMA / size))


class Newton:
    """Improves ``box`` in place. ``drift`` is Σβᵢxᵢ − w, and ``moved`` is the change in w so far."""

    def __init__(self, gram: LinearGram, box: Box, drift: Array, intercepts: Array, sigma: float, options: Options):
        self.gram, self.box, self.options = gram, box, options
        self.drift, self.intercepts, self.sigma = drift, intercepts, sigma
        X, self.moved, is_sparse = gram.X, np.zeros(len(drift)), sparse.issparse(gram.X)
        self.compiled = is_sparse and X.nnz > thresholds.COMPILED_HESSIAN and X.has_sorted_indices
        entries = thresholds.SPARSE_COST * X.nnz if is_sparse else X.size
        large = entries > thresholds.SCREENED_ENTRIES and len(box) > thresholds.SCREENED_ROWS_PER_COLUMN * X.shape[1]
        # Rows further than this from the corner are expected to stay out of it for a round.
        self.reach = thresholds.FIRST_REACH if large else np.inf

    def run(self, tol: float, enough_free: int = 0, *, w_is_kept: bool = True) -> Newton:
        """Stops early once the corner is narrow and holds fewer than ``enough_free`` rows.

        Unless ``w_is_kept``, only β will be used, so it also stops once rounding has made β useless.
        """
        box, best, stalled, lost, narrowest = self.box, np.inf, 0, 0, False
        usual_width = float((box.high - box.low).sum()) / len(box)
        for _ in range(thresholds.NEWTON_ROUNDS):
            if box.curvatures is not None and self.sigma * box.curvatures.min() > 1:
                self.sigma = np.inf  # The loss's own corner is as wide, so it needs no rounding.
            steps = self._proximal_step(tol)
            gap, largest = box.gap(self.intercepts, float(self.drift @ self.drift)), float(np.abs(box.beta).max())
            self.options.begin_round(f"Newton's method, gap {gap:.0e}")
            lost += steps >= thresholds.NEWTON_STEPS
            ending = best < thresholds.STALLING_GAP or self.sigma == np.inf or (narrowest and box.adapts)
            best, stalled = (gap, 0) if gap < best / 2 else (best, stalled + ending)
            if (
                gap <= tol
                or stalled >= thresholds.STALLED_ROUNDS
                or (not w_is_kept and (lost >= thresholds.LOST_ROUNDS or box.drowned(self.gram.diagonal)))
                or self.options.expired
                or (enough_free and self.sigma > largest / box.typical and len(box.free) < enough_free)
            ):
                break
            growth = thresholds.SIGMA_GROWTH
            if steps <= thresholds.EASY_STEPS and thresholds.SIGMA_GROWTH_EASY * self.sigma < usual_width / box.typical:
                growth = thresholds.SIGMA_GROWTH_EASY
            elif steps >= thresholds.HARD_STEPS_IN_A_ROUND:
                growth = thresholds.SIGMA_GROWTH_HARD
            most = thresholds.LARGEST_SIGMA * largest / max(box.typical, thresholds.LEAST_TYPICAL) or np.inf
            if self.sigma < np.inf:
                self.sigma, narrowest = min(self.sigma * growth, most), self.sigma * growth > most
        return self

    def _proximal_step(self, tol: float) -> int:
        """Returns how many Newton steps it took."""
        box, gram, sums, steps = self.box, self.gram, self.box.sums, 0
        sigmas = self.sigma if box.curvatures is None else 1 / (1 / self.sigma + box.curvatures)
        anchor, slack, levels = box.beta, tol * box.size, sums.spread(self.intercepts)
        pushed, screening = anchor + sigmas * (box.slopes - levels), self.reach < np.inf
        before = box.residuals - levels if screening else 0.0
        beta = np.minimum(np.maximum(pushed, box.low), box.high)
        self.drift = self.drift + gram.combine(beta - anchor)
        if screening:
            self.reach = max(self.reach, min(thresholds.FIRST_REACH * box.typical, np.abs(beta).max() / np.max(sigmas)))
        for _ in range(thresholds.WIDENINGS):
            near = np.flatnonzero(np.abs(pushed - beta) <= sigmas * self.reach) if screening else ()
            whole = 2 * len(near) > len(box) or not len(near)
            rows: Array | slice = slice(None) if whole else np.asarray(near)
            corner = Corner(self._hessian(rows, sigmas), pushed[rows], box.low[rows], box.high[rows])
            corner.minimise(
                self.drift,
                sums.of(beta) - sums.totals,
                self.options,
                anchor=anchor[rows],
                sigma=self.sigma,
                slack=slack,
                reach=np.inf if whole else self.reach,
            )
            effect = gram.scores(corner.shift)
            box.residuals -= effect
            beta[rows], self.drift, steps = corner.beta, corner.drift, steps + corner.steps
            self.moved, self.intercepts = self.moved + corner.shift, self.intercepts + corner.rises
            if whole or self.options.expired:
                break
            pushed -= sigmas * (effect + sums.spread(corner.rises))
            pushed[rows] = corner.pushed
            truth = np.minimum(np.maximum(pushed, box.low), box.high)
            crossed = np.flatnonzero(truth != beta)
            if len(crossed):  # Rows that were left out have moved after all.
                self.drift, beta = self.drift + gram.take(crossed).T @ (truth - beta)[crossed], truth
            elif not corner.escaped:
                break
            self.reach *= 2
        box.beta = beta
        if screening:
            change = (box.residuals - sums.spread(self.intercepts) - before)[near if len(near) else rows]
            self.reach = 2 * float(np.sqrt(change @ change / len(change)))
        return steps

    def _hessian(self, rows: Array | slice, sigmas: Array | float) -> Hessian:
        gram, sums = self.gram, self.box.sums
        if not isinstance(rows, slice):
            X = gram.take(rows)
            gram, sums = LinearGram(X, gram.centre, X), sums.subset(rows)
        own = sigmas[rows] if isinstance(sigmas, np.ndarray) else np.full(len(gram), sigmas)
        return Hessian(gram, sums, own, self.options.memory, self.compiled)
