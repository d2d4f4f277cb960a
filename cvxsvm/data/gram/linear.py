"""The linear kernel, which works with X and never with XXᵀ."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram.base import ROUNDING, Features, Gram, Measures, Source
from cvxsvm.data.kernels import Linear
from cvxsvm.data.matrices import (
    dense,
    distinct_rows,
    find_centre,
    shifted,
    squared_norms,
    stored,
    take_rows,
)
from cvxsvm.threads import in_parallel, slices

# Above this share of non-zeros, dense products are quicker.
_DENSE = 0.2
_MIRRORED = 200  # Columns from which half a product and its mirror image are quicker than the whole.
_PIECE = 2**21  # Entries that one thread multiplies at a time.


@dataclass(frozen=True, eq=False)
class LinearGram(Gram):
    X: Matrix  # The user's rows minus the centre.
    centre: Array
    original: Matrix

    @classmethod
    def of(cls, X: Matrix, *, centred: bool = True) -> LinearGram:
        X = stored(X, _DENSE)
        centre = find_centre(X, only_far=True) if centred else np.zeros(X.shape[1])
        return cls(shifted(X, centre), centre, X)

    def __len__(self) -> int:
        return self.X.shape[0]

    @cached_property
    def diagonal(self) -> Array:
        return squared_norms(self.X)

    def places(self, rows: Array) -> Array:
        """Where ``rows`` stand in X."""
        return rows

    def take(self, rows: Array) -> Matrix:
        return take_rows(self.X, self.places(rows))

    def merged(self, values: Array) -> Array:
        """A value for each row, summed for each row of X."""
        return values

    def block(self, rows: Array, columns: Array, dtype: Any = np.float64, out: Array | None = None) -> Array:
        left = self.take(rows)
        # NumPy computes half of a product with its own transpose and then mirrors it, which narrow rows do not repay.
        right = left if columns is rows and left.shape[1] > _MIRRORED else self.take(columns)
        if out is not None and not sparse.issparse(left):
            return np.matmul(left, right.T, out=out)
        return dense(left @ right.T).astype(dtype, order="C", copy=False)

    @cached_property
    def _pieces(self) -> list[slice]:
        if self.X.size <= _PIECE or sparse.issparse(self.X):
            return [slice(None)]
        return slices(self.X.shape[0], max(1, _PIECE // self.X.shape[1]))

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T  # SciPy checks a sparse matrix each time that it is turned.

    def _rows(self, piece: slice) -> Matrix:
        return self.X if sparse.issparse(self.X) else self.X[piece]

    def combine(self, coefficients: Array) -> Array:
        if len(self._pieces) == 1:
            return self._transposed @ coefficients
        return np.sum(in_parallel(lambda piece: self.X[piece].T @ coefficients[piece], self._pieces), axis=0)

    def scores(self, weights: Array) -> Array:
        if len(self._pieces) == 1:
            return self.X @ weights
        return np.concatenate(in_parallel(lambda piece: self.X[piece] @ weights, self._pieces))

    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        """The weights and the coefficients may also have a column for each of several tasks."""
        dual = self.combine(coefficients) if shift is None else self.combine(coefficients) + shift
        sizes, primal, length = np.abs(coefficients), _squares(weights), np.sqrt(_squares(dual))
        rough = slack > 0
        if rough:
            lengths = np.sqrt(self.diagonal)
            errors, drift = ROUNDING * np.sqrt(primal) * lengths, ROUNDING * float(sizes @ lengths)
            drift += 0.0 if shift is None else ROUNDING * float(np.linalg.norm(shift))
            dual_error = drift * (2 * length + drift)
            rough = not sizes @ errors + dual_error > slack
        if not rough:  # Columns of unlike scale: bound each one by itself.
            errors, drifts = np.empty(sizes.shape), np.zeros(dual.shape) if shift is None else ROUNDING * np.abs(shift)
            for piece in self._pieces:
                absolute = abs(self._rows(piece))
                errors[piece] = ROUNDING * (absolute @ np.abs(weights))
                drifts += ROUNDING * (absolute.T @ sizes[piece])
            dual_error = np.vecdot(drifts.T, (2 * np.abs(dual) + drifts).T)
        # The intercept that users see absorbs w·centre, and is rounded at that size.
        errors += ROUNDING * (np.abs(self.centre) @ np.abs(weights))
        scores = self.scores(weights) if scores is None else scores
        return Measures(scores, errors, primal, ROUNDING * primal, length**2, dual_error, _squares(weights - dual))

    def offset(self, weights: Array) -> float:
        return math.fsum((weights * self.centre)[self.centre != 0])

    def subset(self, rows: Array) -> LinearGram:
        X = self.take(rows)
        return LinearGram(X, self.centre, X if self.original is self.X else take_rows(self.original, self.places(rows)))

    def twice(self) -> LinearGram:
        return _Twice(self.X, self.centre, self.original, self)

    def averaged(self, shares: Matrix) -> LinearGram:
        X = stored(shares @ self.X, _DENSE)
        return LinearGram(X, np.zeros_like(self.centre), X)

    def unaveraged(self, weights: Array, shares: Matrix) -> Array:
        return weights

    def features(self) -> Features:
        return Features(self.X, lambda w: w)

    def identities(self) -> Array:
        return distinct_rows(self.original)[1]

    def source(self) -> Source:
        return Source(self.original, Linear(), self.places(np.arange(len(self))))


@dataclass(frozen=True, eq=False)
class _Twice(LinearGram):
    """The rows of ``once``, and then the same again. X holds them once."""

    once: LinearGram

    def __len__(self) -> int:
        return 2 * len(self.once)

    @cached_property
    def diagonal(self) -> Array:
        return _doubled(self.once.diagonal)

    def places(self, rows: Array) -> Array:
        return rows % len(self.once)

    def merged(self, values: Array) -> Array:
        return values[: len(self.once)] + values[len(self.once) :]

    def combine(self, coefficients: Array) -> Array:
        return self.once.combine(self.merged(coefficients))

    def scores(self, weights: Array) -> Array:
        return _doubled(self.once.scores(weights))

    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        known = None if scores is None else scores[: len(self.once)]
        measures = self.once.measure(weights, self.merged(coefficients), slack, shift, known)
        return replace(measures, scores=_doubled(measures.scores), score_errors=_doubled(measures.score_errors))

    def averaged(self, shares: Matrix) -> LinearGram:
        return self.once.averaged(shares[:, : len(self.once)] + shares[:, len(self.once) :])

    def features(self) -> Features:
        return Features(self.take(np.arange(len(self))), lambda w: w)

    def identities(self) -> Array:
        return _doubled(self.once.identities())


def _doubled(values: Array) -> Array:
    return np.concatenate([values, values])


def _squares(vectors: Array) -> Any:
    """The squared length of a vector, or of each column."""
    return np.vecdot(vectors.T, vectors.T)
