"""For explicit features: proximal steps on the dual, each solved by semismooth Newton steps in (w, b).

With a proximal weight 1/σ, the best β for a given (w, b) is clip(β₀ + σ(r − b)). That rounds the hinge's corner, so
Newton's method applies, and its Hessian I + σXᵀX sums over only the rows in the corner. σ grows each round. The
method does not mind unscaled columns or a large C.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import take_rows
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.newton.corner import Corner


def first_sigma(gram: LinearGram, box: Box) -> float:
    widths = box.high - box.low
    return float(min(widths.sum() / np.count_nonzero(widths), thresholds.FIRST_SIGMA / (np.mean(gram.diagonal) or 1.0)))


class Newton:
    """Improves ``box`` in place. ``drift`` is Σβᵢxᵢ − w, and ``moved`` is the change in w so far."""

    def __init__(self, gram: LinearGram, box: Box, drift: Array, intercept: float, sigma: float, options: Options):
        self.gram, self.box, self.options = gram, box, options
        self.drift, self.intercept, self.sigma = drift, intercept, sigma
        X, self.moved = gram.X, np.zeros(len(drift))
        self.total = float(box.beta.sum()) if box.elsewhere else 0.0
        entries = thresholds.SPARSE_COST * X.nnz if sparse.issparse(X) else X.size
        large = entries > thresholds.SCREENED_ENTRIES and len(box) > thresholds.SCREENED_ROWS_PER_COLUMN * X.shape[1]
        # Rows further than this from the corner are expected to stay out of it for a round.
        self.reach = thresholds.FIRST_REACH if large else np.inf

    def run(self, tol: float, enough_free: int = 0, *, w_is_kept: bool = True) -> Newton:
        """Stops early once the corner is narrow and holds fewer than ``enough_free`` rows.

        Unless ``w_is_kept``, only β will be used, so it also stops once rounding has made β useless.
        """
        box, best, stalled, lost = self.box, np.inf, 0, 0
        typical = float(np.mean(box.high - box.low))
        for _ in range(thresholds.NEWTON_ROUNDS):
            steps = self._proximal_step(tol)
            unmet = float(self.drift @ self.drift) + 2 * abs(box.beta.sum() - self.total) * (1 + abs(self.intercept))
            gap, largest = box.gap(self.intercept) + unmet / (box.total or np.inf), float(np.abs(box.beta).max())
            self.options.begin_round(f"Newton's method, gap {gap:.0e}")
            lost += steps >= thresholds.NEWTON_STEPS
            best, stalled = (gap, 0) if gap < best / 2 else (best, stalled + (best < thresholds.STALLING_GAP))
            if (
                gap <= tol
                or stalled >= thresholds.STALLED_ROUNDS
                or (not w_is_kept and (lost >= thresholds.LOST_ROUNDS or box.drowned(self.gram.diagonal)))
                or self.options.expired
                or (self.sigma > largest and len(box.free) < enough_free)
            ):
                break
            growth = thresholds.SIGMA_GROWTH
            if steps <= thresholds.EASY_STEPS and thresholds.SIGMA_GROWTH_EASY * self.sigma < typical:
                growth = thresholds.SIGMA_GROWTH_EASY
            elif steps >= thresholds.HARD_STEPS_IN_A_ROUND:
                growth = thresholds.SIGMA_GROWTH_HARD
            self.sigma = min(self.sigma * growth, thresholds.LARGEST_SIGMA * largest or np.inf)
        return self

    def _proximal_step(self, tol: float) -> int:
        """Returns how many Newton steps it took."""
        box, gram, sigma, steps = self.box, self.gram, self.sigma, 0
        anchor, before, slack = box.beta, box.residuals - self.intercept, tol * box.total
        pushed = anchor + sigma * before
        beta = np.clip(pushed, box.low, box.high)
        self.drift = self.drift + gram.combine(beta - anchor)
        self.reach = max(self.reach, min(thresholds.FIRST_REACH, np.abs(beta).max() / sigma))
        for _ in range(thresholds.WIDENINGS):
            near = np.flatnonzero(np.abs(pushed - beta) <= sigma * self.reach if self.reach < np.inf else [])
            whole = 2 * len(near) > len(box) or not len(near)
            rows: Array | slice = slice(None) if whole else near
            corner = Corner(
                gram.X if whole else take_rows(gram.X, rows), pushed[rows], box.low[rows], box.high[rows], sigma, gram
            )
            corner.minimise(
                self.drift,
                float(beta.sum()) - self.total,
                anchor[rows],
                slack,
                np.inf if whole else self.reach,
                self.options,
            )
            effect = gram.scores(corner.shift)
            box.residuals -= effect
            beta[rows], self.drift, steps = corner.beta, corner.drift, steps + corner.steps
            self.moved, self.intercept = self.moved + corner.shift, self.intercept + corner.intercept_change
            if whole or self.options.expired:
                break
            pushed -= sigma * (effect + corner.intercept_change)
            pushed[rows] = corner.pushed
            truth = np.clip(pushed, box.low, box.high)
            crossed = np.flatnonzero(truth != beta)
            if len(crossed):  # Rows that were left out have moved after all.
                self.drift, beta = self.drift + take_rows(gram.X, crossed).T @ (truth - beta)[crossed], truth
            elif not corner.escaped:
                break
            self.reach *= 2
        box.beta = beta
        if self.reach < np.inf:
            change = (box.residuals - self.intercept - before)[near if len(near) else rows]
            self.reach = 2 * float(np.sqrt(change @ change / len(change)))
        return steps
