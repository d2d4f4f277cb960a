"""Kernel matrices: computed tile by tile from the rows, or held whole."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram.base import ROUNDING, Features, Gram, Measures
from cvxsvm.data.kernels import Kernel, Polynomial
from cvxsvm.data.kernels.algebra import STEEP
from cvxsvm.data.matrices import dense, find_centre, shifted, used_columns
from cvxsvm.data.points import Points, laid_out
from cvxsvm.errors import InputError
from cvxsvm.threads import cores, slices, spread

LARGEST_ENTRY = 1e200
_TILE_ROWS, _TILE_COLUMNS = 512, 512


def _row_pieces(rows: int, columns: int, width: int) -> list[slice]:
    """Tiles stay in the processor's cache, and are shared out evenly when that pays for a thread."""
    count = -(-rows // (_TILE_ROWS * max(1, _TILE_COLUMNS // max(columns, 1))))
    if rows * columns * (width + 50) > 2e7:
        count = -(-count // cores()) * cores()
    return slices(rows, -(-rows // max(count, 1)))


def tiled_product(kernel: Kernel, left: Points, parts: Sequence[tuple[Points, Array, Any]], outputs: int) -> Array:
    """Sum K(left, points) @ coefficients into the columns ``where``, over the parts (points, coefficients, where)."""
    blocks = [
        (points[piece], coefficients[piece].astype(left.common.dtype), where)
        for points, coefficients, where in parts
        for piece in slices(len(points), _TILE_COLUMNS)
    ]
    result = np.zeros((len(left), outputs))

    def fill(piece: slice) -> None:
        rows, total = left[piece], result[piece]
        with np.errstate(all="ignore"):
            for points, coefficients, where in blocks:
                total[:, where] += kernel.tile(rows, points) @ coefficients

    spread(fill, _row_pieces(len(left), sum(len(block[0]) for block in blocks), left.common.shape[1]))
    return result


def pivoted_cholesky(matrix: Array, sizes: Array | None = None) -> tuple[Array, Array]:
    """L and an order with L Lᵀ = matrix[order][:, order]. L has as many columns as the rank, and no jitter.

    A pivot counts as zero when it is at rounding level for its row's entry of ``sizes`` (the diagonal by default).
    """
    from scipy.linalg.lapack import dpstrf

    sizes = matrix.diagonal() if sizes is None else sizes
    scale = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    unit, tolerance = matrix / scale[:, None] / scale, ROUNDING * max(np.sqrt(len(matrix)), 4)
    if unit.diagonal().max(initial=0) <= tolerance:
        return np.zeros((len(matrix), 0)), np.arange(len(matrix))
    factor, order, rank, _ = dpstrf(unit.T, lower=1, tol=tolerance, overwrite_a=1)
    return np.tril(factor[:, :rank]) * scale[order - 1, None], order - 1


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

    def packed(self, dtype: Any) -> KernelGram:
        """The same operator, arranged for many passes in one precision."""
        return self

    def __len__(self) -> int:
        return len(self.index)

    @property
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
        used = np.flatnonzero(table.any(axis=1))
        targets, columns, table = self.index[rows], self.index[used], table[used]
        back: Array | slice = slice(None)
        if not len(used):
            return np.zeros((len(targets), *weights.shape[1:]))
        if self.repeats and len(targets) * len(columns) > 1e6:
            targets, back = np.unique(targets, return_inverse=True)
            columns, merged = np.unique(columns, return_inverse=True)
            table = np.column_stack([np.bincount(merged, column, len(columns)) for column in table.T])
        return self._product(targets, columns, table, dtype)[back].reshape(-1, *weights.shape[1:])

    def measure(
        self, weights: Array, coefficients: Array, slack: float, shift: Array | None = None, scores: Array | None = None
    ) -> Measures:
        dual = coefficients if shift is None else coefficients + shift
        vectors = weights[:, None] if np.array_equal(weights, dual) else np.column_stack([weights, dual])
        scores = self.scores(vectors) if scores is None or vectors.shape[1] > 1 else scores[:, None]
        sizes, noise = np.abs(vectors), self.noise[self.index]
        errors = ROUNDING * np.outer(noise + self.displacement, noise @ sizes)
        if self.positive and np.sum(sizes * errors) > slack:
            gain = (noise / np.sqrt(self.diagonal))[:, None]
            errors = ROUNDING * gain * self.scores(sizes * gain)
        # Among many terms the errors average out, but each of a few can be several times the allowance.
        errors += 4 * np.minimum(errors, ROUNDING * np.outer(noise, np.sqrt(noise**2 @ sizes**2)))
        norms, norm_errors = np.sum(vectors * scores, axis=0), np.sum(sizes * errors, axis=0)
        distance = float((weights - dual) @ (scores[:, 0] - scores[:, -1]))
        return Measures(
            scores[:, 0], errors[:, 0], norms[0], norm_errors[0], norms[-1], norm_errors[-1], max(distance, 0.0)
        )

    def offset(self, weights: Array) -> float:
        return 0.0

    def subset(self, rows: Array) -> Self:
        return replace(self, index=self.index[rows])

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

    def spread(self, weights: Array, shares: Matrix) -> Array:
        return shares.T @ weights

    def features(self) -> Features:
        from scipy.linalg import solve_triangular

        rows = np.arange(len(self))
        factor, order = pivoted_cholesky(self.block(rows, rows))
        rank = factor.shape[1]

        def weights(w: Array) -> Array:
            alpha = np.zeros(len(self))
            if rank:
                alpha[order[:rank]] = solve_triangular(factor[:rank], w, lower=True, trans="T", check_finite=False)
            return alpha

        return Features(factor[np.argsort(order)] if rank else np.zeros((len(self), 1)), weights)

    def identities(self) -> Array:
        return self.index


@dataclass(frozen=True, eq=False)
class PointGram(KernelGram):
    kernel: Kernel
    original: Matrix
    points: dict[Any, Points]  # By precision.
    centre: Array
    pull: Array | None  # The kernel's linear part takes (x, centre) to x·pull. None where that is 0.

    @staticmethod
    def _arrange(X: Matrix, kernel: Kernel, centred: bool) -> tuple[Array, Points]:
        """The centre to subtract, and the rows without it."""
        rows = laid_out(X)
        centre = find_centre(rows) if centred and kernel.centrable else np.zeros(X.shape[1])
        points = Points.of(shifted(rows, centre))
        if kernel.steepness * np.sqrt(points.largest_norm) > STEEP and centre.any():
            return np.zeros(X.shape[1]), Points.of(rows)
        return centre, points

    @classmethod
    def of(cls, X: Matrix, kernel: Kernel, index: Array, *, centred: bool = True) -> PointGram:
        centre, points = cls._arrange(X, kernel, centred)
        with np.errstate(all="ignore"):
            diagonal = np.array(kernel.diagonal(points))
            noise = np.sqrt(np.abs(diagonal) * kernel.amplification(points))
        if not (diagonal < LARGEST_ENTRY).all():
            raise InputError(f"The kernel {kernel} overflows on these data; scale the columns or lower its parameters.")
        pull = None
        if centre.any() and not kernel.stationary:  # Far along an axis, only the linear part is left on the diagonal.
            columns, pull = np.flatnonzero(centre), np.zeros(len(centre))
            axes = sparse.eye_array(len(centre), format="csr")[columns] * 2.0**200
            pull[columns] = centre[columns] * kernel.diagonal(Points.of(axes)) / 2.0**400
        return cls(index, len(index) > X.shape[0], diagonal, noise, kernel, X, {np.dtype(float): points}, centre, pull)

    @property
    def positive(self) -> bool:
        return self.kernel.stationary

    @property
    def width(self) -> int:
        points = next(iter(self.points.values()))
        return points.common.shape[1] + (0 if points.rare is None else 200) + self.kernel.effort(points.common.shape[1])

    def packed(self, dtype: Any) -> KernelGram:
        points, index = {np.dtype(dtype): self._taken(self.index, dtype)}, self.index
        return replace(
            self,
            index=np.arange(len(index)),
            repeats=False,
            own=self.own[index],
            noise=self.noise[index],
            points=points,
        )

    def _points(self, dtype: Any) -> Points:
        if (dtype := np.dtype(dtype)) not in self.points:
            self.points[dtype] = self.points[np.dtype(float)].astype(dtype)
        return self.points[dtype]

    def _taken(self, rows: Array, dtype: Any) -> Points:
        points = self._points(dtype)
        return points if len(rows) == len(points) and (np.diff(rows) == 1).all() else points[rows]

    def _block(self, rows: Array, columns: Array, out: Array) -> None:
        left, right = self._taken(rows, out.dtype), self._taken(columns, out.dtype)
        if self.width > 60 and len(rows) > _TILE_ROWS and np.array_equal(rows, columns):
            self._symmetric_block(left, out)
            return
        flip = len(columns) > len(rows)  # The longer side is shared among the threads.
        long, short = (right, left) if flip else (left, right)
        blocks = [(piece, short[piece]) for piece in slices(len(short), _TILE_COLUMNS)]

        def fill(piece: slice) -> None:
            points = long[piece]
            with np.errstate(all="ignore"):
                for where, others in blocks:
                    if flip:
                        out[where, piece] = self.kernel.tile(others, points)
                    else:
                        out[piece, where] = self.kernel.tile(points, others)

        spread(fill, _row_pieces(len(long), len(short), self.width))

    def _symmetric_block(self, points: Points, out: Array) -> None:
        """Where an entry costs more to compute than to copy."""
        blocks = [(piece, points[piece]) for piece in slices(len(points), min(_TILE_ROWS, len(points) // 4))]

        def fill(pair: Any) -> None:
            (rows, left), (columns, right) = pair
            with np.errstate(all="ignore"):
                out[rows, columns] = tile = self.kernel.tile(left, right)
            if rows != columns:
                out[columns, rows] = tile.T

        spread(fill, list(combinations_with_replacement(blocks, 2)))

    def _product(self, rows: Array, columns: Array, coefficients: Array, dtype: Any) -> Array:
        part = self._taken(columns, dtype), coefficients, slice(None)
        return tiled_product(self.kernel, self._taken(rows, dtype), [part], coefficients.shape[1])

    def offset(self, weights: Array) -> float:
        if self.pull is None:
            return 0.0
        # f with the user's rows has the extra terms Σαⱼ(xⱼ − c)·c + Σαⱼ c·c, from the kernel's linear part.
        along = self._points(float).matrix @ self.pull
        return math.fsum(weights * along[self.index]) + math.fsum(weights) * float(self.centre @ self.pull)

    @property
    def displacement(self) -> float:
        return 0.0 if self.pull is None else math.sqrt(self.centre @ self.pull)

    def exact(self, rows: Array) -> list[list[Any]] | None:
        if not isinstance(kernel := self.kernel, Polynomial):
            return None
        X = np.vectorize(Fraction, otypes=[object])(used_columns(self.original[self.index[rows]])[0])
        return ((X @ X.T * Fraction(kernel.gamma) + Fraction(kernel.coef0)) ** kernel.degree).tolist()


@dataclass(frozen=True, eq=False)
class MatrixGram(KernelGram):
    matrix: Array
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
        for piece in slices(len(columns), max(1, 2**18 // len(self.matrix))):
            total += self.matrix.take(columns[piece], axis=0).T @ coefficients[piece]
        return total[rows]

    def exact(self, rows: Array) -> list[list[Any]]:
        return [list(map(Fraction, row)) for row in self.block(rows, rows).tolist()]
