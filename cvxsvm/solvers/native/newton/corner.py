"""One proximal step of the Newton engine: minimising a convex, piecewise quadratic function of (w, b)."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.newton.hessian import Hessian


class Corner:
    """β is ``pushed`` clipped to the box, and moving (w, b) lowers each ``pushed`` by σᵢ times the change in f."""

    def __init__(self, hessian: Hessian, pushed: Array, low: Array, high: Array) -> None:
        self.hessian, self.pushed, self.low, self.high = hessian, pushed, low, high
        self.gram: LinearGram = hessian.gram
        self.sums, self.sigmas = hessian.sums, hessian.sigmas
        self.beta, self.shift, self.rises = self._clipped(pushed), np.zeros(hessian.width), np.zeros(len(self.sums))
        self.steps, self.escaped = 0, False

    def _clipped(self, values: Array) -> Array:
        return np.minimum(np.maximum(values, self.low), self.high)

    def minimise(
        self,
        drift: Array,
        imbalances: Array,
        options: Options,
        *,
        anchor: Array,
        sigma: float,
        slack: float,
        reach: float,
    ) -> None:
        """The negative gradient is (``drift``, ``imbalances``). Gives up once f has moved by about ``reach``."""
        movable, start, limit = self.low < self.high, self.pushed, reach / 2 * len(anchor) ** 0.5
        while self.steps < thresholds.NEWTON_STEPS and not options.expired:
            self.steps += 1
            direction, rises = self.hessian.solve((self.beta == self.pushed) & movable, drift, imbalances)
            slope = float(direction @ drift + rises @ imbalances)
            if not slope > 0:
                break
            effect = self.gram.scores(direction) + self.sums.spread(rises)
            speed = self.sigmas * effect
            length, exact = self._search(effect, speed, slope, float(direction @ direction))
            if reach < np.inf and length > (most := limit / np.sqrt(effect @ effect)):
                length, self.escaped = most, True
            self.pushed = self.pushed - length * speed
            beta, step = self._clipped(self.pushed), length * direction
            change, self.beta = beta - self.beta, beta
            drift, imbalances = drift + self.gram.combine(change) - step, imbalances + self.sums.of(change)
            self.shift, self.rises = self.shift + step, self.rises + length * rises
            if exact or self.escaped or slope < thresholds.LEAST_GAIN * slack:
                break
            travelled = beta - anchor
            if slope < thresholds.ROUND_ACCURACY * float(travelled @ travelled) / sigma:
                break
            if reach < np.inf and np.linalg.norm((self.pushed - start) / self.sigmas) > limit:
                self.escaped = True
                break
        self.drift = drift

    def _search(self, effect: Array, speed: Array, slope: float, curvature: float) -> tuple[float, bool]:
        """The exact minimum along a direction, and whether that is the whole Newton step."""
        end = 1.0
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
