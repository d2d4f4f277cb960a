"""For explicit features: proximal steps on the dual, each solved by semismooth Newton steps in (w, b).

With a proximal weight 1/σ, the best β for a given (w, b) is clip(β₀ + σ(r − b)). That rounds the hinge's corner, so
Newton's method applies, and its Hessian I + σXᵀX sums over only the rows in the corner. σ grows each round. The
method does not mind unscaled columns or a large C.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.matrices import take_rows
from cvxsvm.options import Options
from cvxsvm.solvers.box import Box
from cvxsvm.solvers.native.hessian import Hessian

GROWTH = 5.0
_ROUNDS, _STEPS = 80, 50
# Below this much work in a pass over the rows, choosing among them costs more than it saves.
_SCREEN_ENTRIES = 100_000


def first_sigma(gram: LinearGram, box: Box) -> float:
    widths = box.high - box.low
    return float(min(widths.sum() / np.count_nonzero(widths), 10 / (np.mean(gram.diagonal) or 1.0)))


def newton(
    gram: LinearGram, box: Box, drift: Array, intercept: float, sigma: float, tol: float, options: Options
) -> tuple[Array, float, float]:
    """Improve ``box`` in place. ``drift`` is Σβᵢxᵢ − w. Returns the change in w, the intercept and the last σ."""
    X, moved = gram.X, np.zeros(len(drift))
    screening = (X.nnz * 4 if sparse.issparse(X) else X.size) > _SCREEN_ENTRIES and len(box) > 4 * X.shape[1]
    balance, reach, best, stalled = float(box.beta.sum()), 0.5, np.inf, 0
    if not box.elsewhere:
        balance = 0.0
    for _ in range(_ROUNDS):
        anchor, before = box.beta, box.residuals - intercept
        pushed = anchor + sigma * before
        beta = np.clip(pushed, box.low, box.high)
        drift = drift + gram.combine(beta - anchor)
        near = np.abs(pushed - beta) <= sigma * reach
        for _ in range(6):
            rows = np.flatnonzero(near) if screening and 2 * np.count_nonzero(near) < len(box) else slice(None)
            part = X if isinstance(rows, slice) else take_rows(X, rows)
            corner = _Corner(part, pushed[rows], box.low[rows], box.high[rows], sigma, options)
            shift, lift, drift = corner.minimise(drift, float(beta.sum()) - balance, anchor[rows], tol * box.total)
            beta[rows], effect = corner.beta, gram.scores(shift)
            box.residuals -= effect
            moved, intercept = moved + shift, intercept + lift
            if isinstance(rows, slice):
                break
            pushed -= sigma * (effect + lift)
            pushed[rows] = corner.pushed
            truth = np.clip(pushed, box.low, box.high)
            if not len(crossed := np.flatnonzero(truth != beta)):
                break
            drift, beta = drift + take_rows(X, crossed).T @ (truth - beta)[crossed], truth
            if len(crossed) * 50 < np.count_nonzero(beta != anchor):
                break
            near |= np.abs(pushed - beta) <= sigma * reach
            near[crossed] = True
        box.beta = beta
        total = box.total or np.inf
        gap = box.gap(intercept) + (float(drift @ drift) + 2 * abs(beta.sum() - balance) * (1 + abs(intercept))) / total
        options.tell(f"Newton's method: gap {gap:.0e}")
        best, stalled = (gap, 0) if gap < best / 2 else (best, stalled + (best < 1e-5))
        if gap <= tol or stalled >= 3 or options.expired:
            break
        if screening:
            change = np.abs(box.residuals - intercept - before)[near]
            reach = 2 * float(np.sqrt(change @ change / max(len(change), 1))) + reach / 10
        # The rounding in β is σ times that in the residuals.
        sigma = min(sigma * (GROWTH if corner.converged else 1.0), 1e7 * float(np.abs(beta).max()) or sigma * GROWTH)
    return moved, intercept, sigma


class _Corner:
    """One proximal step: a convex, piecewise quadratic function of (w, b)."""

    def __init__(self, X: Matrix, pushed: Array, low: Array, high: Array, sigma: float, options: Options) -> None:
        self.X, self.pushed, self.low, self.high, self.sigma, self.options = X, pushed, low, high, sigma, options
        self.beta, self.converged = np.minimum(np.maximum(pushed, low), high), False

    def minimise(self, drift: Array, imbalance: float, anchor: Array, slack: float) -> tuple[Array, float, Array]:
        """The negative gradient is (``drift``, ``imbalance``). Returns the changes in w and b, and the new drift."""
        hessian, transposed = Hessian(self.X, self.sigma, self.options.memory), self.X.T
        shift, lift = np.zeros(len(drift)), 0.0
        for _ in range(_STEPS):
            inside = self.beta == self.pushed
            inside &= self.low < self.high
            direction, rise = hessian.solve(inside, drift, imbalance)
            slope = float(direction @ drift + rise * imbalance)
            if not slope > 0 or self.options.expired:
                self.converged = slope == 0
                break
            effect = self.X @ direction + rise
            length, exact = self._search(effect, slope, float(direction @ direction))
            self.pushed = self.pushed - (self.sigma * length) * effect
            beta = np.minimum(np.maximum(self.pushed, self.low), self.high)
            change, self.beta = beta - self.beta, beta
            drift = drift + transposed @ change - length * direction
            imbalance += float(change.sum())
            shift, lift = shift + length * direction, lift + length * rise
            travelled = beta - anchor
            if exact or slope < max(1e-2 * float(travelled @ travelled) / self.sigma, 1e-9 * slack):
                self.converged = True
                break
        return shift, lift, drift

    def _search(self, effect: Array, slope: float, curvature: float) -> tuple[float, bool]:
        """The exact minimum along a direction, and whether that is the whole Newton step."""
        speed, end = self.sigma * effect, 1.0
        for _ in range(30):
            change = np.minimum(np.maximum(self.pushed - end * speed, self.low), self.high) - self.beta
            left = slope - end * curvature + float(effect @ change)
            if abs(left) <= 1e-6 * slope or 0 < left < 0.2 * slope:
                return end, end == 1 and abs(left) <= 1e-6 * slope
            if left < 0:
                break
            end *= 4
        # Each row that moves adds curvature between the two lengths at which it crosses its bounds.
        rows = np.flatnonzero(change)
        speed, pushed = speed[rows], self.pushed[rows]
        first, second = (pushed - self.low[rows]) / speed, (pushed - self.high[rows]) / speed
        enter, leave, added = np.minimum(first, second), np.maximum(first, second), speed * effect[rows]
        late, early = enter > 0, leave < end
        times = np.concatenate([[0.0], enter[late], leave[early]])
        steps = np.concatenate([[curvature + added[~late].sum()], added[late], -added[early]])
        order = np.argsort(times)
        times, curvatures = np.append(times[order], end), np.maximum(np.cumsum(steps[order]), curvature)
        fallen = np.cumsum(curvatures * (times[1:] - times[:-1]))
        piece = min(int(np.searchsorted(fallen, slope)), len(fallen) - 1)
        remaining = slope - (fallen[piece - 1] if piece else 0.0)
        return (min(float(times[piece] + remaining / curvatures[piece]), end) if curvatures[piece] else end), False
