"""The engine for the linear kernel: it picks a method by the shape of X."""

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram, MatrixGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box, scattered
from cvxsvm.solvers.native.kernel_engine import KernelEngine
from cvxsvm.solvers.native.newton.proximal import Newton, first_sigma

_PRODUCT_BYTES = 16  # For each entry of XXᵀ: itself in float64, and as much again for the work on it.


class LinearEngine:
    """The weights that it takes and returns are in the task's units."""

    def __init__(self, gram: LinearGram) -> None:
        self.gram = gram
        self.by_rows: KernelEngine | None = None

    def improve(self, box: Box, weights: Array | None, tol: float, options: Options, *, again: bool) -> Array:
        """``again`` says that a first answer fell short, so the methods that do not mind conditioning take over."""
        X = self.gram.X
        count, width = X.shape
        if not again and width > min(thresholds.NARROW, 2 * count):
            if sparse.issparse(X) and X.nnz > thresholds.COMPILED_ENTRIES:
                from cvxsvm.solvers.native.coordinate import coordinate_descent

                return coordinate_descent(self.gram, box, tol, options) * box.unit
            if count < 2 * width and _PRODUCT_BYTES * count**2 < options.memory:
                return self._through_products(box, tol, options)
        weights = self._by_newton(box, None if weights is None else weights / box.unit, tol, options)
        # Under a curved loss Newton's method ends exactly, and every support vector is free.
        if box.curvatures is None and (again or count <= thresholds.POLISHED_ROWS):
            box.refresh(self.gram.scores(weights))
            trial = box[np.arange(len(box))]
            steps = affordable_steps(box, thresholds.AMPLE_WORK if again else thresholds.QUICK_WORK)
            polished, done = active_set(self.gram, trial, weights, steps, options)
            if done or trial.gap(trial.intercepts()) < box.gap(box.intercepts()):
                weights, box.beta, box.residuals = polished, trial.beta, trial.residuals
        return weights * box.unit

    def sketch(self, box: Box, weights: Array | None, options: Options, *, signs_only: bool) -> Array:
        """A fold's fit. Here a loose answer costs as much as a tight one."""
        loose = thresholds.FOLD_GAP_FOR_SIGNS
        weights = self.improve(box, weights, loose if signs_only else thresholds.FOLD_GAP, options, again=False)
        if box.gap(box.intercepts()) < thresholds.NEAR_MISS * loose:
            return weights
        return self.improve(box, weights, loose, options, again=True)

    def _by_newton(self, box: Box, weights: Array | None, tol: float, options: Options) -> Array:
        if weights is None:  # It meets the sums on its way, so β starts from 0.
            box.beta = np.zeros(len(box))
            weights, intercepts, sigma = self._start(box, options)
        else:
            if box.stale:
                box.refresh(self.gram.scores(weights))
            resumed = thresholds.RESUMED_SIGMA * float(np.abs(box.beta).max()) / max(box.typical, 1)
            intercepts, sigma = box.intercepts(), max(first_sigma(self.gram, box), resumed)
        drift = self.gram.combine(box.beta) - weights if box.beta.any() else -weights
        weights = weights + Newton(self.gram, box, drift, intercepts, sigma, options).run(thresholds.AIM * tol).moved
        box.rebalance()
        return weights * box.rescale(np.inf)

    def _through_products(self, box: Box, tol: float, options: Options) -> Array:
        """With few rows, XXᵀ is the smaller matrix."""
        if self.by_rows is None:
            rows = np.arange(self.gram.X.shape[0])
            products = MatrixGram.of(self.gram.block(rows, rows), self.gram.places(np.arange(len(box))))
            self.by_rows = KernelEngine(products, reused=True, tiny=len(rows) <= thresholds.TINY)
        box.refresh(self.by_rows.gram.scores(box.beta))
        return self.gram.combine(self.by_rows.improve(box, None, tol, options, again=False))

    def _start(self, box: Box, options: Options) -> tuple[Array, Array, float]:
        """w, b and σ from a rough solve on a sample of the rows. It also sets the residuals."""
        width, box.residuals, box.stale = self.gram.X.shape[1], box.targets.copy(), False
        needed = max(thresholds.SAMPLE_PER_COLUMN * width, thresholds.LEAST_SAMPLE)
        cold = np.zeros(width), np.zeros(len(box.sums)), first_sigma(self.gram, box)
        if len(box) < thresholds.THINNING * needed:
            return cold
        rows = np.flatnonzero((scattered(len(box)) < 1 / thresholds.THINNING) & (box.low < box.high))
        if any(np.count_nonzero(ends[rows]) < needed for ends in (box.low, box.high) if ends.any()):
            return cold
        sample, part = LinearEngine(self.gram.subset(rows)), box.thinned(rows, thresholds.THINNING)
        weights, intercepts, sigma = sample._start(part, options)
        rough = Newton(sample.gram, part, -weights, intercepts, sigma, options)
        rough.run(thresholds.SAMPLE_GAP, enough_free=thresholds.THINNING * width)
        box.refresh(self.gram.scores(weights + rough.moved))
        return weights + rough.moved, rough.intercepts, rough.sigma / thresholds.THINNING
