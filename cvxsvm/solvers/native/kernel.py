"""The engine for kernels: a rough solve in float32, then a float64 finish on the rows near the margin."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.options import Options
from cvxsvm.solvers.box import Box
from cvxsvm.solvers.native.block import by_factor, settle
from cvxsvm.solvers.native.columns import Columns
from cvxsvm.solvers.native.decomposition import LARGEST_BLOCK, columns_for, descend

# Up to this many rows, NumPy alone finishes before Numba would have loaded.
TINY = 300
ROUGH = 3e-3


class KernelEngine:
    def __init__(self, gram: KernelGram, signs: Array, reused: bool) -> None:
        self.gram, self.signs, self.reused = gram, signs, reused
        self.columns: Columns | None = None
        self.single = 1e-20 < gram.diagonal.max() < 1e20  # Whether float32 is still worth trying.

    def improve(self, box: Box, weights: Array | None, tol: float, options: Options, *, again: bool) -> Array:
        """``again`` says that ``box`` comes from a certificate at the same C, so its residuals are exact."""
        if len(box) <= TINY and not self.reused:
            rows = np.arange(len(box))
            by_factor(self.gram.block(rows, rows), box, tol / 100, options)
        elif again:
            self._finish(box, box.violation() if box.violation() < 0.01 else np.inf, tol, options)
        else:
            reach = self.approach(box, ROUGH, options)
            self._finish(box, reach, tol, options)
        return box.beta.copy()

    def approach(self, box: Box, target: float, options: Options) -> float:
        """Get near the optimum cheaply. Returns how far the residuals may still be from their final values."""
        if self.single:
            if self.columns is None:
                self.columns = columns_for(self.gram, np.float32, options.memory * 3 // 4, reused=self.reused)
            start = box.beta.copy()
            for goal in (max(target, 0.1), target):
                self.single = self._noise(box) < 0.05 and descend(
                    self.columns, box, max(goal, self._noise(box)), options
                )
                if not self.single:
                    break
            if not self.reused:
                self.columns = None
            if options.expired or (self.single and self._noise(box) < 0.05):
                return max(target, self._noise(box))
            self.single, self.columns = False, None
            if not np.isfinite(box.beta).all():
                box.beta = start
            box.residuals = self.signs - self.gram.scores(box.beta)
        descend(columns_for(self.gram, np.float64, options.memory // 2), box, target, options)
        return target

    def _noise(self, box: Box) -> float:
        """About what float32 has cost the residuals."""
        noise = self.gram.noise[self.gram.index]
        return 3e-7 * float(np.mean(noise) * np.linalg.norm(noise * box.beta))

    def _finish(self, box: Box, reach: float, tol: float, options: Options) -> None:
        if options.expired:
            return
        near = np.flatnonzero(box.urges(box.intercept()) > -5 * reach - 1e-3)
        if len(near) < 2:
            return
        part, gram = box[near], self.gram.subset(near)
        outside = box.beta.copy()
        outside[near] = 0
        part.residuals = self.signs[near] - self.gram.scores(outside, near)
        target = part.violation_for(tol / 4)
        if len(near) <= LARGEST_BLOCK and 24 * len(near) ** 2 <= max(options.memory, 2**24) * 2:
            rows = np.arange(len(near))
            K = gram.block(rows, rows)
            part.residuals -= K @ part.beta
            settle(K, part, target, options)
        else:
            part.residuals -= gram.scores(part.beta)
            descend(columns_for(gram, np.float64, options.memory // 2, reused=True), part, target, options)
        box.beta[near], box.residuals[near] = part.beta, part.residuals
