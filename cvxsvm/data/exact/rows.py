"""A matrix of floats as whole numbers over one denominator."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat, fmpz, fmpz_mat
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.exact.numbers import Reader, objects
from cvxsvm.data.exact.work import NoExactAnswer, Work
from cvxsvm.threads import slices

MOST_ENTRIES = 5_000_000  # That are not 0. Reading and checking so many takes about half a minute.
_PIECE = 50_000  # Entries between two looks at the clock.
_READING = 4  # Operations to read one float.


@dataclass(frozen=True, eq=False)
class WholeRows:
    """Entry (i, j) is values[codes[i, j]] / denominator. Each distinct float is read once, and code 0 stands for 0."""

    codes: Matrix  # Sparse.
    values: Array  # Of fmpz. After the first they ascend.
    denominator: fmpz
    work: Work

    @classmethod
    def of(cls, X: Matrix, read: Reader, work: Work) -> WholeRows:
        entries = int(X.nnz if sparse.issparse(X) else np.count_nonzero(X))
        work.spend(entries)
        check_entries(entries)
        X = sparse.csr_array(X)
        distinct, places = np.unique(X.data, return_inverse=True)
        numbers: list[fmpq] = []
        for piece in slices(len(distinct), _PIECE):
            work.spend(_READING * len(distinct[piece]))
            numbers += map(read, distinct[piece].tolist())
        denominator = fmpz(math.lcm(*{int(number.q) for number in numbers}))
        values = objects([fmpz(0), *(number.p * (denominator // number.q) for number in numbers)])
        return cls(sparse.csr_array((places + 1, X.indices, X.indptr), shape=X.shape), values, denominator, work)

    def __len__(self) -> int:
        return self.codes.shape[0]

    def __getitem__(self, key: Array | tuple[slice, list[int]]) -> WholeRows:
        return replace(self, codes=self.codes[key])

    @property
    def transposed(self) -> WholeRows:
        return replace(self, codes=self.codes.T.tocsr())

    @cached_property
    def digits(self) -> float:
        """Of the longest whole number."""
        largest = max(self.denominator, *np.abs(self.values[[min(1, len(self.values) - 1), -1]]))
        return math.log10(int(largest) + 1)

    def times(self, vector: Array) -> Array:
        """The matrix times a vector of fmpq."""
        wholes, below = fmpq_mat(len(vector), 1, vector.tolist()).numer_denom()
        return self._row_sums(objects(wholes.entries()), self.codes.indices) * fmpq(1, below * self.denominator)

    @cached_property
    def squared_norms(self) -> Array:
        """Whole numbers, over the square of the denominator."""
        return self._row_sums(self.values, self.codes.data)

    def _row_sums(self, factors: Array, chosen: Array) -> Array:
        """For each row, the sum of its stored entries, the k-th of all times ``factors[chosen[k]]``."""
        sums, starts = np.full(len(self), fmpz(0), dtype=object), self.codes.indptr
        filled = np.flatnonzero(np.diff(starts))
        for piece in slices(len(filled), max(_PIECE * len(filled) // (self.codes.nnz or 1), 1)):
            rows = filled[piece]
            entries = slice(starts[rows[0]], starts[rows[-1] + 1])
            self.work.spend(entries.stop - entries.start)
            terms = self.values[self.codes.data[entries]] * factors[chosen[entries]]
            sums[rows] = np.add.reduceat(terms, starts[rows] - entries.start)
        return sums

    @cached_property
    def used(self) -> Array:
        """The columns that hold anything."""
        return np.unique(self.codes.indices)

    def dense_codes(self, columns: Array) -> Array:
        self.work.spend(len(self) * len(columns))
        self.work.hold(len(self) * len(columns), self.digits, f"{len(self):,} rows of {len(columns):,} columns")
        return self.codes[:, columns].toarray()

    def matrix(self, columns: Array) -> fmpz_mat:
        """The whole numbers in those columns."""
        return fmpz_mat(len(self), len(columns), self.values[self.dense_codes(columns).ravel()].tolist())

    def products(self, others: WholeRows) -> Array:
        """The inner product of each row with each of ``others``, over the square of the denominator."""
        self.work.spend(len(self) * len(others))
        products = self.matrix(self.used) * others.matrix(self.used).transpose()
        return objects(products.entries()).reshape(len(self), len(others))

    def manhattan(self, others: WholeRows) -> Array:
        """The same for ‖x − x′‖₁, over the denominator. It is Σxₖ + Σx′ₖ − 2Σmin(xₖ, x′ₖ)."""
        columns, order = np.union1d(self.used, others.used), np.argsort(self.values)
        self.work.spend(len(self) * len(others) * len(columns) / 10)
        ascending, ranks = objects(map(int, self.values[order])), np.argsort(order)  # Python's own add sooner.
        left, right = ranks[self.dense_codes(columns)], ranks[others.dense_codes(columns)]
        smaller = np.array([ascending[np.minimum(row, right)].sum(axis=1) for row in left], dtype=object)
        return ascending[left].sum(axis=1)[:, None] + ascending[right].sum(axis=1) - 2 * smaller


def check_entries(count: int) -> None:
    if count > MOST_ENTRIES:
        raise NoExactAnswer(
            f"Exact arithmetic takes at most {MOST_ENTRIES:,} entries that are not 0, and these data have {count:,}."
        )
