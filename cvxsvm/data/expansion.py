"""Σⱼ coefficientsⱼ K(vectorⱼ, x) for new rows x: the support vectors, laid out once for prediction."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import PointGram, tiled_product
from cvxsvm.data.kernels.algebra import STEEP, Kernel
from cvxsvm.data.matrices import dense, shifted
from cvxsvm.data.points import Points
from cvxsvm.threads import serial_blas

_SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)


class Expansion:
    """``coefficients`` has a row for each task. With many, each class's vectors meet only the tasks that it is in."""

    def __init__(self, kernel: Kernel, vectors: Matrix, classes: Array, coefficients: Matrix) -> None:
        gram, self.tasks = PointGram.of(vectors, kernel, np.arange(len(classes))), coefficients.shape[0]
        self.kernel, self.centre, self.points = kernel, gram.centre, gram.points[np.dtype(float)]
        sizes, self.offsets = abs(coefficients.copy()), np.zeros(self.tasks)
        self.sizes = sizes @ gram.noise + 8 * np.sqrt(sizes**2 @ gram.noise**2)
        if gram.pull is not None:
            self.offsets = np.array([gram.offset(dense(coefficients[[task]])[0]) for task in range(self.tasks)])
        starts = np.flatnonzero(np.diff(classes, prepend=-1)) if self.tasks > 10 else [0]
        by_vector, parts = coefficients.T.tocsr(), []
        for start, end in zip(starts, [*starts[1:], len(classes)]):
            block = by_vector[start:end]
            tasks = np.unique(block.indices)
            parts.append(
                (self.points[start:end], block[:, tasks].toarray(), slice(None) if len(tasks) == self.tasks else tasks)
            )
        self.parts: dict[Any, list[Any]] = {np.float64: parts}

    def _rows(self, X: Matrix) -> Points:
        return Points.of(shifted(X if self.points.frequent is not None else dense(X), self.centre), like=self.points)

    def _product(self, rows: Points, dtype: Any) -> Array:
        if dtype not in self.parts:
            self.parts[dtype] = [(points.astype(dtype), *rest) for points, *rest in self.parts[np.float64]]
        with serial_blas():
            return tiled_product(self.kernel, rows.astype(dtype), self.parts[dtype], self.tasks) + self.offsets

    def scores(self, X: Matrix) -> Array:
        return self._product(self._rows(X), np.float64)

    @np.errstate(all="ignore")
    def rough_scores(self, X: Matrix) -> tuple[Array, Array]:
        """The scores in float32, and a bound on their errors."""
        rows = self._rows(X)
        noise = np.sqrt(self.kernel.diagonal(rows) * self.kernel.amplification(rows))
        radius = np.sqrt(self.points.largest_norm)
        if not (1e-10 < radius < 1e10 and self.kernel.steepness * radius < STEEP and 1e-20 < self.sizes.max() < 1e20):
            return np.zeros((len(rows), self.tasks)), np.full((len(rows), self.tasks), np.inf)
        scores = self._product(rows, np.float32)
        return scores, np.where(np.isfinite(scores), _SINGLE_ROUNDING * np.outer(noise, self.sizes), np.inf)
