"""Σⱼ coefficientsⱼ K(vectorⱼ, x) for new rows x: the support vectors, laid out once for prediction."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import PointGram, tiled_product
from cvxsvm.data.kernels.algebra import FLOAT32_RANGE, STEEP, Kernel
from cvxsvm.data.matrices import dense, shifted
from cvxsvm.data.points import Points
from cvxsvm.threads import serial_blas

_SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)
# An entry that underflows in float32 is off by less than the rounding of one whose rows are this long.
_SHORTEST = FLOAT32_RANGE**-0.5

_FEW_TASKS, _FEW_COEFFICIENTS = 10, 50_000  # Up to either, one wide product is quicker than one for each class.


class Expansion:
    """``coefficients`` has a row for each task. With many, each class's vectors meet only the tasks that it is in."""

    def __init__(self, kernel: Kernel, vectors: Matrix, classes: Array, coefficients: Matrix) -> None:
        self.gram = gram = PointGram.of(vectors, kernel, np.arange(len(classes)))
        self.kernel, self.points, self.coefficients = kernel, gram.points[np.dtype(float)], coefficients
        self.tasks = coefficients.shape[0]
        if gram.pull is not None:
            rows = [dense(coefficients[[task]])[0] for task in range(self.tasks)]
            self.offsets, self.totals = np.array(list(map(gram.offset, rows))), np.array(list(map(math.fsum, rows)))
        self.parts: dict[Any, list[Any]] = {np.float64: list(self._by_class(classes))}

    def _by_class(self, classes: Array) -> Iterator[tuple[Points, Array, Any]]:
        if self.tasks <= _FEW_TASKS or self.tasks * len(classes) <= _FEW_COEFFICIENTS:
            yield self.points, self.coefficients.toarray().T, slice(None)
            return
        starts, by_vector = np.flatnonzero(np.diff(classes, prepend=-1)), self.coefficients.T.tocsr()
        for start, end in zip(starts, [*starts[1:], len(classes)]):
            block = by_vector[start:end]
            tasks, places = np.unique(block.indices, return_inverse=True)
            table = np.zeros((end - start, len(tasks)))
            table[np.repeat(np.arange(end - start), np.diff(block.indptr)), places] = block.data
            yield self.points[start:end], table, slice(None) if len(tasks) == self.tasks else tasks

    def _rows(self, X: Matrix) -> Points:
        rows = X if self.points.frequent is not None else dense(X)
        return Points.of(shifted(rows, self.gram.centre), like=self.points)

    def _product(self, rows: Points, dtype: Any) -> Array:
        if dtype not in self.parts:
            self.parts[dtype] = [(points.astype(dtype), *rest) for points, *rest in self.parts[np.float64]]
        with serial_blas():
            scores = tiled_product(self.kernel, rows.astype(dtype), self.parts[dtype], self.tasks)
        if self.gram.pull is not None:  # What centring took from the kernel's linear part; see PointGram.
            scores += np.outer(rows.matrix @ self.gram.pull, self.totals) + self.offsets
        return scores

    def scores(self, X: Matrix) -> Array:
        return self._product(self._rows(X), np.float64)

    @cached_property
    def _sizes(self) -> Array | None:
        """For each task, what the rounding of its sum is proportional to. None if float32 will not do."""
        sizes, noise = abs(self.coefficients), np.maximum(self.gram.noise, _SHORTEST)
        in_range = ((sizes.data > FLOAT32_RANGE**-2) & (sizes.data < FLOAT32_RANGE)).all()
        steep = self.kernel.steepness * np.sqrt(self.points.largest_norm) >= STEEP
        if steep or not in_range or not self.gram.fits_float32:
            return None
        return sizes @ noise + 8 * np.sqrt(sizes**2 @ noise**2)

    @np.errstate(all="ignore")
    def rough_scores(self, X: Matrix) -> tuple[Array, Array] | None:
        """The scores in float32, and a bound on their errors, which is infinite for a row beyond that precision."""
        if self._sizes is None:
            return None
        rows = self._rows(X)
        noise = np.maximum(np.sqrt(self.kernel.diagonal(rows) * self.kernel.amplification(rows)), _SHORTEST)
        noise[~self.kernel.fits_float32(rows)] = np.inf
        scores = self._product(rows, np.float32)
        return scores, np.where(np.isfinite(scores), _SINGLE_ROUNDING * np.outer(noise, self._sizes), np.inf)
