"""``Gram`` in exact arithmetic, on the rows as the user gave them.

Each measure comes with an error: the true value is within that of it. Under a rational kernel every error is 0.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from cvxsvm.arrays import Array
from cvxsvm.data.exact import kernels
from cvxsvm.data.exact.kernels import Pairs
from cvxsvm.data.exact.numbers import ZERO, Reader, dot, objects, total, zeros
from cvxsvm.data.exact.rows import WholeRows
from cvxsvm.data.exact.work import NoExactAnswer, Work
from cvxsvm.data.gram import Source
from cvxsvm.data.kernels import Linear, Precomputed
from cvxsvm.data.matrices import take_rows
from cvxsvm.threads import slices

PRECISIONS = 192, 768, 3072  # Bits of a ball. The first gives 50 digits, unless most of them cancel.
_NEGLIGIBLE = fmpq(1, 2**4000)  # Below every precision. Writing out exp(−10¹⁶) as a fraction would never end.
_PIECE, _ENTRY = 100_000, 3  # Entries between two looks at the clock, and the operations for each.
_PRECISION = threading.RLock()  # FLINT has one precision for the whole process.


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with _PRECISION, ctx.workprec(bits or PRECISIONS[0]):
        yield


def exact_gram(source: Source, read: Reader, work: Work) -> ExactGram:
    rational = kernels.is_rational(source.kernel)
    points, index = np.unique(source.index, return_inverse=True)
    X = take_rows(source.X, points)
    rows = WholeRows.of(X[:, points] if isinstance(source.kernel, Precomputed) else X, read, work)
    kind = ExactLinearGram if isinstance(source.kernel, Linear) else ExactKernelGram
    return kind(rows, index, source.kernel, read, 0 if rational else PRECISIONS[0])


class ExactGram(ABC):
    def __init__(self, points: WholeRows, index: Array, kernel: Any, read: Reader, bits: int) -> None:
        self.points, self.index, self.kernel, self.read = points, index, kernel, read
        self.bits = bits  # Of its balls, or 0 if the kernel is rational.
        self.work = points.work
        self._columns: dict[int, Array] = {}
        self._last: tuple[Array, tuple[Array, Array]] | None = None

    def with_precision(self, bits: int) -> ExactGram:
        return type(self)(self.points, self.index, self.kernel, self.read, bits)

    @property
    def digits(self) -> float:
        """About how long an entry of K is."""
        return self.bits * np.log10(2) or kernels.digits(self.kernel, self.points, self.read)

    def diagonal(self) -> tuple[Array, Array]:
        """Kᵢᵢ."""
        with precision(self.bits):
            if isinstance(self.kernel, Precomputed):
                own = self.points.values[self.points.codes.diagonal()] * fmpq(1, self.points.denominator)
            else:
                own = kernels.values(self.kernel, Pairs(self.points), self.read)
            return enclosed(own[self.index])

    def scores(self, weights: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """w·φ(xᵢ), for all rows or for some."""
        if self._last is not None and np.array_equal(self._last[0], weights):
            return self._last[1] if rows is None else (self._last[1][0][rows], self._last[1][1][rows])
        points, places = np.unique(self.index if rows is None else self.index[rows], return_inverse=True)
        values, errors = self._scores(weights, points)
        if rows is None:
            self._last = weights.copy(), (values[places], errors[places])
        return values[places], errors[places]

    def _merged(self, coefficients: Array) -> tuple[Array, Array]:
        """The points whose rows' coefficients do not add up to 0, and those sums."""
        sums, used = zeros(len(self.points)), np.flatnonzero(coefficients)
        np.add.at(sums, self.index[used], coefficients[used])
        return np.flatnonzero(sums), sums[np.flatnonzero(sums)]

    @abstractmethod
    def _scores(self, weights: Array, points: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def combine(self, coefficients: Array) -> Array:
        """The weights of Σ coefficientsᵢ φ(xᵢ)."""

    @abstractmethod
    def squared_norm(self, weights: Array) -> tuple[fmpq, fmpq]: ...

    @abstractmethod
    def block(self, rows: Array) -> Array:
        """K on those rows, as fmpq or as balls."""


class ExactLinearGram(ExactGram):
    def _scores(self, weights: Array, points: Array) -> tuple[Array, Array]:
        return self.points[points].times(weights), zeros(len(points))

    def combine(self, coefficients: Array) -> Array:
        points, sums = self._merged(coefficients)
        return self.points[points].transposed.times(sums)

    def squared_norm(self, weights: Array) -> tuple[fmpq, fmpq]:
        return dot(weights, weights), ZERO

    def block(self, rows: Array) -> Array:
        chosen = self.points[self.index[rows]]
        return kernels.values(self.kernel, Pairs(chosen, chosen), self.read)

    def features(self, rows: Array) -> Array:
        """Those rows, without the columns that are 0 on all of them."""
        chosen = self.points[self.index[rows]]
        return (chosen.values * fmpq(1, chosen.denominator))[chosen.dense_codes(chosen.used)]


class ExactKernelGram(ExactGram):
    """Each column of K is computed when it is first needed, and kept."""

    def combine(self, coefficients: Array) -> Array:
        return coefficients

    def squared_norm(self, weights: Array) -> tuple[fmpq, fmpq]:
        used = np.flatnonzero(weights)
        scores, errors = self.scores(weights, used)
        return dot(weights[used], scores), total(np.abs(weights[used]) * errors)

    def block(self, rows: Array) -> Array:
        return self._entries(self.index[rows], self.index[rows])

    def _scores(self, weights: Array, points: Array) -> tuple[Array, Array]:
        columns, sums = self._merged(weights)
        if not len(columns):
            return zeros(len(points)), zeros(len(points))
        matrix, scores = arb_mat if self.bits else fmpq_mat, []
        with precision(self.bits):
            vector = matrix(len(sums), 1, sums.tolist())
            for piece in slices(len(points), max(_PIECE // len(columns), 1)):
                entries = self._entries(points[piece], columns)
                scores += (matrix(*entries.shape, entries.ravel().tolist()) * vector).entries()
            return enclosed(objects(scores))

    def _entries(self, points: Array, columns: Array) -> Array:
        if not len(columns):
            return np.zeros((len(points), 0), dtype=object)
        new = np.array(sorted(set(columns.tolist()) - self._columns.keys()), dtype=int)
        if len(new):
            self._compute(new)
        self.work.spend(len(points) * len(columns) / _ENTRY)
        return np.column_stack([self._columns[column][points] for column in columns.tolist()])

    def _compute(self, columns: Array) -> None:
        count = len(self.points)
        self.work.spend(_ENTRY * count * len(columns))
        self.work.hold(count * (len(self._columns) + len(columns)), self.digits, f"the kernel on {count:,} rows")
        for piece in slices(len(columns), max(_PIECE // count, 1)):
            self.work.options.tell(f"the exact kernel, column {piece.start + 1:,} of {len(columns):,}")
            chosen = self.points[columns[piece]]
            with precision(self.bits):
                if isinstance(self.kernel, Precomputed):
                    tile = chosen.values[chosen.dense_codes(np.arange(count))] * fmpq(1, chosen.denominator)
                else:
                    tile = kernels.values(self.kernel, Pairs(chosen, self.points), self.read)
            self._columns.update(zip(columns[piece].tolist(), tile))


def enclosed(numbers: Array) -> tuple[Array, Array]:
    """A rational number near each of these, and a rational bound on how far it is off."""
    values, errors = numbers.copy(), zeros(len(numbers))
    for at, ball in enumerate(numbers.tolist()):
        if isinstance(ball, arb):
            if not ball.is_finite():
                raise NoExactAnswer("The kernel's values are too large for ball arithmetic; scale the columns.")
            middle = ball.mid() if abs(ball.mid()) > _NEGLIGIBLE else arb(0)
            error = (ball - middle).abs_upper()
            values[at], errors[at] = middle.fmpq(), _NEGLIGIBLE if 0 < error < _NEGLIGIBLE else error.fmpq()
    return values, errors
