"""The linear kernel, which works with X and never with XXᵀ."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram.base import ROUNDING, Features, Gram, Measures
from cvxsvm.data.matrices import (
    dense,
    distinct_rows,
    find_centre,
    shifted,
    squared_norms,
    stored,
    take_rows,
    used_columns,
)
from cvxsvm.threads import in_parallel, slices

# Above this share of non-zeros, dense products are quicker.
_DENSE = 0.2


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

    def block(self, rows: Array, columns: Array, dtype: Any = np.float64) -> Array:
        left = take_rows(self.X, rows)
        return dense(left @ (left if columns is rows else take_rows(self.X, columns)).T).astype(dtype, copy=False)

    def _pieces(self) -> list[slice]:
        return [slice(None)] if sparse.issparse(self.X) else slices(len(self), max(1, 2**21 // self.X.shape[1]))

    def _rows(self, piece: slice) -> Matrix:
        return self.X if sparse.issparse(self.X) else self.X[piece]

    def combine(self, coefficients: Array) -> Array:
        return np.sum(in_parallel(lambda piece: self._rows(piece).T @ coefficients[piece], self._pieces()), axis=0)

    def scores(self, weights: Array) -> Array:
        return np.concatenate(in_parallel(lambda piece: self._rows(piece) @ weights, self._pieces()))

    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        dual = self.combine(coefficients) if shift is None else self.combine(coefficients) + shift
        sizes, lengths = np.abs(coefficients), np.sqrt(self.diagonal)
        primal, length = float(weights @ weights), float(np.linalg.norm(dual))
        errors, drift = ROUNDING * np.sqrt(primal) * lengths, ROUNDING * float(sizes @ lengths)
        drift += 0.0 if shift is None else ROUNDING * float(np.linalg.norm(shift))
        dual_error = drift * (2 * length + drift)
        if sizes @ errors + dual_error > slack:  # Columns of unlike scale: bound each one by itself.
            errors, drifts = np.empty(len(self)), np.zeros(len(weights)) if shift is None else ROUNDING * np.abs(shift)
            for piece in self._pieces():
                absolute = abs(self._rows(piece))
                errors[piece] = ROUNDING * (absolute @ np.abs(weights))
                drifts += ROUNDING * (absolute.T @ sizes[piece])
            dual_error = float(drifts @ (2 * np.abs(dual) + drifts))
        # The intercept that users see absorbs w·centre, and is rounded at that size.
        errors += ROUNDING * float(np.abs(weights) @ np.abs(self.centre))
        distance = float(np.sum((weights - dual) ** 2))
        scores = self.scores(weights) if scores is None else scores
        return Measures(scores, errors, primal, ROUNDING * primal, length**2, dual_error, distance)

    def offset(self, weights: Array) -> float:
        return math.fsum((weights * self.centre)[self.centre != 0])

    def subset(self, rows: Array) -> LinearGram:
        X = take_rows(self.X, rows)
        return LinearGram(X, self.centre, X if self.original is self.X else take_rows(self.original, rows))

    def averaged(self, shares: Matrix) -> LinearGram:
        X = stored(shares @ self.X, _DENSE)
        return LinearGram(X, np.zeros_like(self.centre), X)

    def unaveraged(self, weights: Array, shares: Matrix) -> Array:
        return weights

    def features(self) -> Features:
        return Features(self.X, lambda w: w)

    def identities(self) -> Array:
        return distinct_rows(self.original)[1]

    def exact(self, rows: Array) -> list[list[Any]]:
        return [list(map(Fraction, row)) for row in used_columns(take_rows(self.original, rows))[0].tolist()]
