"""What all kernel matrices share, and the kind that is held whole."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram.base import ROUNDING, Features, Gram, Measures, Source
from cvxsvm.data.kernels import Kernel, Precomputed
from cvxsvm.data.kernels.algebra import FLOAT32_RANGE
from cvxsvm.data.matrices import dense
from cvxsvm.threads import slices

LARGEST_ENTRY = 1e200
_ENTRIES_TO_MERGE = 1e6  # In a smaller product, finding the repeated rows costs more than computing them twice.
Dot = Callable[[Array, Array], Array]  # For each entry, the inner product of the two vectors that it is part of.


def _by_column(left: Array, right: Array) -> Array:
    return left.T @ right


def _with_few_terms(errors: Array, noise: Array, sizes: Array, dot: Dot) -> Array:
    """Among many terms the errors average out, but each of a few can be several times the allowance."""
    return errors + 4 * np.minimum(errors, noise * (ROUNDING * np.sqrt(dot(noise**2, sizes**2))))


def pivoted_cholesky(matrix: Array, sizes: Array | None = None) -> tuple[Array, Array]:
    """L and an order with L Lᵀ = matrix[order][:, order]. L has as many columns as the rank, and no jitter.

    A pivot counts as zero when it is at rounding level for its row's entry of ``sizes`` (the diagonal by default).
    """
    from scipy.linalg.lapack import dpstrf

    sizes = matrix.diagonal() if sizes is None else sizes
    scale = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    unit, tolerance = np.divide(matrix, scale[:, None], order="C"), ROUNDING * max(np.sqrt(len(matrix)), 4)
    unit /= scale  # In place, as is the rest: each copy of a large block would take a good share of the memory budget.
    if unit.diagonal().max(initial=0) <= tolerance:
        return np.zeros((len(matrix), 0)), np.arange(len(matrix))
    factor, order, rank, _ = dpstrf(unit.T, lower=1, tol=tolerance, overwrite_a=1)
    factor = np.tril(factor[:, :rank])
    factor *= scale[order - 1, None]
    return factor, order - 1


@dataclass(frozen=True, eq=False)
class KernelGram(Gram):
    """Rows are numbers into a store of distinct points, which all subsets share."""

    index: Array
    repeats: bool
    own: Array  # Kᵢᵢ of each point.
    noise: Array  # An entry's rounding is within ROUNDING·noiseᵢ·noiseⱼ.

    @abstractmethod
    def _block(self, rows: Array, columns: Array, out: Array) -> None: ...

    @abstractmethod
    def _product(self, rows: Array, columns: Array, coefficients: Array, dtype: Any) -> Array: ...

    @property
    @abstractmethod
    def positive(self) -> bool:
        """Whether each entry is positive, and accurate relative to its own size."""

    @property
    def width(self) -> int:
        """About how many multiplications an entry costs."""
        return 100

    @property
    def displacement(self) -> float:
        """How far centring moved the rows in feature space, which the user's intercept must absorb."""
        return 0.0

    @property
    def fits_float32(self) -> bool:
        """Whether its entries can be computed in float32 with no harm but rounding."""
        return bool(1 / FLOAT32_RANGE < self.diagonal.max() < FLOAT32_RANGE)

    def packed(self, dtype: Any) -> KernelGram:
        """The same operator, arranged for many passes in one precision."""
        return self

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def diagonal(self) -> Array:
        return self.own[self.index]

    def block(self, rows: Array, columns: Array, dtype: Any = np.float64, out: Array | None = None) -> Array:
        out = np.empty((len(rows), len(columns)), dtype) if out is None else out
        self._block(self.index[rows], self.index[columns], out)
        return out

    def combine(self, coefficients: Array) -> Array:
        return coefficients

    def scores(self, weights: Array, rows: Array | slice = slice(None), dtype: Any = np.float64) -> Array:
        table = weights.reshape(len(weights), -1)
        used = np.flatnonzero(table[:, 0] != 0 if table.shape[1] == 1 else table.any(axis=1))
        targets, columns, table = self.index[rows], self.index[used], table[used]
        back: Array | slice = slice(None)
        if not len(used):
            return np.zeros((len(targets), *weights.shape[1:]))
        if self.repeats and len(targets) * len(columns) > _ENTRIES_TO_MERGE:
            targets, back = np.unique(targets, return_inverse=True)
            columns, merged = np.unique(columns, return_inverse=True)
            table = np.column_stack([np.bincount(merged, column, len(columns)) for column in table.T])
        return self._product(targets, columns, table, dtype)[back].reshape(-1, *weights.shape[1:])

    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        dual = coefficients if shift is None else coefficients + shift
        vectors = weights[:, None] if np.array_equal(weights, dual) else np.column_stack([weights, dual])
        sizes, noise, count = np.abs(vectors), self.noise[self.index, None], vectors.shape[1]
        errors = self._score_errors(noise, sizes, _by_column)
        if self.positive and np.vdot(sizes, errors) > slack:  # Sharper bounds take more columns in the same pass.
            gain = noise / np.sqrt(self.diagonal)[:, None]
            both = self.scores(np.hstack([vectors, sizes * gain]))
            scores, errors = both[:, :count], ROUNDING * gain * both[:, count:]
        else:
            scores = scores[:, None] if scores is not None and count == 1 else self.scores(vectors)
        errors = _with_few_terms(errors, noise, sizes, _by_column)
        norms, norm_errors = np.einsum("ij,ij->j", vectors, scores), np.einsum("ij,ij->j", sizes, errors)
        distance = float((weights - dual) @ (scores[:, 0] - scores[:, -1]))
        return Measures(
            scores[:, 0], errors[:, 0], norms[0], norm_errors[0], norms[-1], norm_errors[-1], max(distance, 0.0)
        )

    def score_errors(self, rows: Array, weights: Array, dot: Dot) -> Array:
        """The rough bounds of ``measure`` for several vectors end to end, on those ``rows``."""
        sizes, noise = np.abs(weights), self.noise[self.index[rows]]
        return _with_few_terms(self._score_errors(noise, sizes, dot), noise, sizes, dot)

    def _score_errors(self, noise: Array, sizes: Array, dot: Dot) -> Array:
        return (noise + self.displacement) * (ROUNDING * dot(noise, sizes))

    def offset(self, weights: Array) -> float:
        return 0.0

    def subset(self, rows: Array) -> Self:
        return replace(self, index=self.index[rows])

    def twice(self) -> Self:
        return replace(self, index=np.tile(self.index, 2), repeats=True)

    def distinct(self) -> tuple[Array, Array]:
        """The first row at each point, and for each row its point's place among those."""
        _, first, places = np.unique(self.index, return_index=True, return_inverse=True)
        return first, places

    def averaged(self, shares: Matrix) -> MatrixGram:
        groups, members = shares.shape[0], shares.indices
        lowest, highest = (f.reduceat(self.index[members], shares.indptr[:-1]) for f in (np.minimum, np.maximum))
        single, mixed = np.flatnonzero(lowest == highest), np.flatnonzero(lowest != highest)
        matrix, leaders = np.empty((groups, groups)), members[shares.indptr[single]]
        matrix[np.ix_(single, single)] = self.block(leaders, leaders)
        if len(mixed):
            matrix[:, mixed] = shares[:, members] @ self.scores(dense(shares[mixed]).T, members)
            matrix[mixed] = matrix[:, mixed].T
        return MatrixGram(np.arange(groups), False, matrix.diagonal(), shares @ self.noise[self.index], matrix)

    def unaveraged(self, weights: Array, shares: Matrix) -> Array:
        return shares.T @ weights

    def features(self) -> Features:
        from scipy.linalg import solve_triangular

        rows, places = self.distinct()
        factor, order = pivoted_cholesky(self.block(rows, rows))
        rank = factor.shape[1]

        def weights(w: Array) -> Array:
            alpha = np.zeros(len(self))
            if rank:
                solved = solve_triangular(factor[:rank], w, lower=True, trans="T", check_finite=False)
                alpha[rows[order[:rank]]] = solved
            return alpha

        return Features(factor[np.argsort(order)[places]] if rank else np.zeros((len(self), 1)), weights)

    def identities(self) -> Array:
        return self.index


@dataclass(frozen=True, eq=False)
class MatrixGram(KernelGram):
    matrix: Array
    computed_from: tuple[Matrix, Kernel] | None = field(default=None, kw_only=True)  # Unless the user gave it.
    positive = False
    centre = None

    @classmethod
    def of(cls, matrix: Array, index: Array | None = None) -> MatrixGram:
        index = np.arange(len(matrix)) if index is None else index
        return cls(index, len(index) > len(matrix), matrix.diagonal(), np.sqrt(np.abs(matrix.diagonal())), matrix)

    def _block(self, rows: Array, columns: Array, out: Array) -> None:
        with np.errstate(over="ignore"):
            for piece in slices(len(rows), max(1, 2**18 // len(self.matrix))):
                out[piece] = self.matrix.take(rows[piece], axis=0).take(columns, axis=1, mode="clip")

    def _product(self, rows: Array, columns: Array, coefficients: Array, dtype: Any) -> Array:
        total = np.zeros((len(self.matrix), coefficients.shape[1]))
        if 4 * len(columns) > len(self.matrix):  # Reading it all is quicker than copying that much.
            np.add.at(total, columns, coefficients)
            return (self.matrix @ total)[rows]
        for piece in slices(len(columns), max(1, 2**18 // len(self.matrix))):
            total += self.matrix.take(columns[piece], axis=0).T @ coefficients[piece]
        return total[rows]

    def source(self) -> Source:
        X, kernel = self.computed_from or (self.matrix, Precomputed())
        return Source(X, kernel, self.index)
