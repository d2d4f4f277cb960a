"""The engine for the linear kernel: it picks a method by the shape of X."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram, MatrixGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.kernel_engine import KernelEngine
from cvxsvm.solvers.native.newton.proximal import Newton, first_sigma

_GOLDEN = 0.6180339887498949  # Its multiples fall evenly, whatever period the rows' order has.
_PRODUCT_BYTES = 16  # For each entry of XXᵀ: itself in float64, and as much again for the work on it.


class LinearEngine:
    def __init__(self, gram: LinearGram, targets: Array) -> None:
        self.gram, self.targets = gram, targets
        self.by_rows: KernelEngine | None = None

    def improve(self, box: Box, weights: Array | None, tol: float, options: Options, *, again: bool) -> Array:
        """``again`` says that a first answer fell short, so the methods that do not mind conditioning take over."""
        X = self.gram.X
        count, width = X.shape
        if not again and width > min(thresholds.NARROW, 2 * count):
            if sparse.issparse(X) and X.nnz > thresholds.COMPILED_ENTRIES:
                from cvxsvm.solvers.native.coordinate import coordinate_descent

                return coordinate_descent(self.gram, self.targets, box, tol, options)
            if count < 2 * width and _PRODUCT_BYTES * count**2 < options.memory:
                return self._through_products(box, tol, options)
        if weights is None:
            weights, intercept, sigma = self._start(box, options)
        else:
            intercept = box.intercept()
            sigma = max(first_sigma(self.gram, box), thresholds.RESUMED_SIGMA * float(np.abs(box.beta).max()))
        drift = self.gram.combine(box.beta) - weights if box.beta.any() else -weights
        weights = weights + Newton(self.gram, box, drift, intercept, sigma, options).run(thresholds.AIM * tol).moved
        box.rebalance(0.0)
        if again or count <= thresholds.POLISHED_ROWS:
            box.residuals = self.targets - self.gram.scores(weights)
            trial = box[np.arange(count)]
            steps = affordable_steps(box, thresholds.AMPLE_WORK if again else thresholds.QUICK_WORK)
            polished, done = active_set(self.gram, trial, weights, steps, options)
            if done or trial.gap(trial.intercept()) < box.gap(box.intercept()):
                weights, box.beta, box.residuals = polished, trial.beta, trial.residuals
        return weights

    def sketch(self, box: Box, weights: Array | None, options: Options, *, signs_only: bool) -> Array:
        """A fold's fit. Here a loose answer costs as much as a tight one."""
        loose = thresholds.FOLD_GAP_FOR_SIGNS
        weights = self.improve(box, weights, loose if signs_only else thresholds.FOLD_GAP, options, again=False)
        if box.gap(box.intercept()) < thresholds.NEAR_MISS * loose:
            return weights
        return self.improve(box, weights, loose, options, again=True)

    def _through_products(self, box: Box, tol: float, options: Options) -> Array:
        """With few rows, XXᵀ is the smaller matrix."""
        if self.by_rows is None:
            rows = np.arange(len(box))
            self.by_rows = KernelEngine(
                MatrixGram.of(self.gram.block(rows, rows)), self.targets, reused=True, tiny=len(box) <= thresholds.TINY
            )
        box.residuals = self.targets - self.by_rows.gram.scores(box.beta)
        return self.gram.combine(self.by_rows.improve(box, None, tol, options, again=False))

    def _start(self, box: Box, options: Options) -> tuple[Array, float, float]:
        """w, b and σ from a rough solve on a sample of the rows."""
        count, width = self.gram.X.shape
        rows = np.flatnonzero(np.arange(count) * _GOLDEN % 1 < 1 / thresholds.THINNING)
        rows = rows[box.low[rows] < box.high[rows]]
        fewest = min(np.count_nonzero(box.high[rows]), np.count_nonzero(box.low[rows]))
        if fewest < max(thresholds.SAMPLE_PER_COLUMN * width, thresholds.LEAST_SAMPLE):
            return np.zeros(width), 0.0, first_sigma(self.gram, box)
        sample = LinearEngine(self.gram.subset(rows), self.targets[rows])
        part = Box(
            box.low[rows] * thresholds.THINNING,
            box.high[rows] * thresholds.THINNING,
            np.zeros(len(rows)),
            self.targets[rows],
        )
        weights, intercept, sigma = sample._start(part, options)
        rough = Newton(sample.gram, part, -weights, intercept, sigma, options).run(
            thresholds.SAMPLE_GAP, enough_free=thresholds.THINNING * width
        )
        box.residuals = self.targets - self.gram.scores(weights + rough.moved)
        return weights + rough.moved, rough.intercept, rough.sigma / thresholds.THINNING
