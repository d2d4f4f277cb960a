"""One proximal step of the Newton engine: minimising a convex, piecewise quadratic function of (w, b)."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.newton.hessian import Hessian
from cvxsvm.threads import cores


class Corner:
    """β is ``pushed`` clipped to the box, and moving (w, b) lowers ``pushed`` by σ times the change in f."""

    def __init__(self, X: Matrix, pushed: Array, low: Array, high: Array, sigma: float, source: LinearGram) -> None:
        self.X, self.pushed, self.low, self.high, self.sigma = X, pushed, low, high, sigma
        self.beta, self.shift, self.intercept_change = self._clipped(pushed), np.zeros(X.shape[1]), 0.0
        self.steps, self.escaped = 0, False
        self.compiled = (
            sparse.issparse(X) and source.X.nnz > thresholds.COMPILED_HESSIAN and source.X.has_sorted_indices
        )
        threaded = not sparse.issparse(X) and X.size > thresholds.THREADED_PRODUCT and cores() > 1
        gram = LinearGram(X, source.centre, X)
        self.times: Any = gram.scores if threaded else X.dot
        self.transposed_times: Any = gram.combine if threaded else X.T.dot

    def _clipped(self, values: Array) -> Array:
        return np.minimum(np.maximum(values, self.low), self.high)

    def minimise(
        self, drift: Array, imbalance: float, anchor: Array, slack: float, reach: float, options: Options
    ) -> None:
        """The negative gradient is (``drift``, ``imbalance``). Gives up once f has moved by about ``reach``."""
        hessian, movable = Hessian(self.X, self.sigma, options.memory, self.compiled), self.low < self.high
        start, limit = self.pushed, reach / 2 * np.sqrt(len(anchor))
        while self.steps < thresholds.NEWTON_STEPS and not options.expired:
            self.steps += 1
            direction, rise = hessian.solve((self.beta == self.pushed) & movable, drift, imbalance)
            slope = float(direction @ drift + rise * imbalance)
            if not slope > 0:
                break
            effect = self.times(direction) + rise
            length, exact = self._search(effect, slope, float(direction @ direction))
            if reach < np.inf and length > (most := limit / np.sqrt(effect @ effect)):
                length, self.escaped = most, True
            self.pushed = self.pushed - (self.sigma * length) * effect
            beta = self._clipped(self.pushed)
            change, self.beta = beta - self.beta, beta
            drift = drift + self.transposed_times(change) - length * direction
            imbalance += float(change.sum())
            self.shift, self.intercept_change = self.shift + length * direction, self.intercept_change + length * rise
            travelled = beta - anchor
            proximal = float(travelled @ travelled) / self.sigma
            if (
                exact
                or self.escaped
                or slope < max(thresholds.ROUND_ACCURACY * proximal, thresholds.LEAST_GAIN * slack)
            ):
                break
            if reach < np.inf and np.linalg.norm(self.pushed - start) > self.sigma * limit:
                self.escaped = True
                break
        self.drift = drift

    def _search(self, effect: Array, slope: float, curvature: float) -> tuple[float, bool]:
        """The exact minimum along a direction, and whether that is the whole Newton step."""
        speed, end = self.sigma * effect, 1.0
        for _ in range(thresholds.SEARCH_TRIES):
            change = self._clipped(self.pushed - end * speed) - self.beta
            left = slope - end * curvature + float(effect @ change)
            if -thresholds.EXACT_SEARCH * slope <= left < thresholds.GOOD_SEARCH * slope:
                return end, end == 1 and left <= thresholds.EXACT_SEARCH * slope
            if not left > 0:
                break
            end *= thresholds.SEARCH_GROWTH
        # Each row that moves adds curvature between the two lengths at which it crosses its bounds.
        rows = (change != 0).nonzero()[0]
        speed, pushed = speed[rows], self.pushed[rows]
        first, second = (pushed - self.low[rows]) / speed, (pushed - self.high[rows]) / speed
        enter, leave, added = np.minimum(first, second), np.maximum(first, second), speed * effect[rows]
        late, early = enter > 0, leave < end
        times = np.concatenate([[0.0], enter[late], leave[early], [end]])
        steps = np.concatenate([[curvature + added @ ~late], added[late], -added[early], [0.0]])
        order = times.argsort()
        times, curvatures = times[order], np.maximum(steps[order[:-1]].cumsum(), curvature)
        fallen = (curvatures * (times[1:] - times[:-1])).cumsum()
        piece = min(int(fallen.searchsorted(slope)), len(fallen) - 1)
        remaining = slope - (fallen[piece - 1] if piece else 0.0)
        return (min(float(times[piece] + remaining / curvatures[piece]), end) if curvatures[piece] else end), False
