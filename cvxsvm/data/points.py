"""Rows laid out so that a tile of almost any kernel is one matrix product."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.matrices import squared_norms, stored

# Above this share of non-zeros, a column is cheaper in a dense product than in a sparse one.
FREQUENT = 0.12
_DENSE_ENTRIES = 2**25
_SPARSE_PRODUCT = 100  # It costs as much as so many dense columns.
_NARROW, _VERY_NARROW = 150, 64  # Such rows are quicker dense: the first if memory allows, the second always.


@dataclass(frozen=True, eq=False)
class Points:
    """``common`` holds the frequent columns, then ‖x‖² and 1. ``rare`` holds the other columns of sparse rows."""

    common: Array
    rare: Any = None
    frequent: Array | None = None
    _derived: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, X: Matrix, like: Points | None = None) -> Points:
        """Lay out ``X``. Two sets of points that meet in a tile need one layout, so pass the first as ``like``."""
        frequent = _frequent_columns(X) if like is None else like.frequent
        common = np.empty((X.shape[0], (X.shape[1] if frequent is None else len(frequent)) + 2))
        common[:, -2], common[:, -1] = squared_norms(X), 1.0
        if frequent is None:
            common[:, :-2] = X.toarray() if sparse.issparse(X) else X
            return cls(common)
        rare = sparse.csr_array(X, copy=True)
        common[:, :-2] = rare[:, frequent].toarray()
        rare.data[np.isin(rare.indices, frequent)] = 0
        rare.eliminate_zeros()
        return cls(common, _narrow(rare), frequent)

    def __len__(self) -> int:
        return len(self.common)

    def __getitem__(self, rows: Array | slice) -> Points:
        common = self.common[rows] if isinstance(rows, slice) else self.common.take(rows, axis=0)
        return Points(common, None if self.rare is None else self.rare[rows], self.frequent)

    def astype(self, dtype: Any) -> Points:
        with np.errstate(over="ignore"):
            rare = None if self.rare is None else self.rare.astype(dtype, copy=False)
            return Points(self.common.astype(dtype, copy=False), rare, self.frequent)

    @property
    def norms(self) -> Array:
        """‖x‖² for each row."""
        return self.common[:, -2]

    @property
    def largest_norm(self) -> float:
        if "largest" not in self._derived:
            self._derived["largest"] = float(self.norms.max(initial=0))
        return self._derived["largest"]

    @property
    def matrix(self) -> Matrix:
        """The rows in their own column order."""
        if self.frequent is None:
            return self.common[:, :-2]
        common = sparse.csr_array(self.common[:, :-2])
        placed = sparse.csr_array((common.data, self.frequent[common.indices], common.indptr), shape=self.rare.shape)
        return self.rare + placed

    def products(self, other: Points, scale: float = 1.0, norms: float = 0.0, constant: float = 0.0) -> Array:
        """The tile ``scale·x·x′ + norms·(‖x‖² + ‖x′‖²) + constant``."""
        key = (scale, norms, constant)
        if key not in other._derived:  # One block of columns meets many blocks of rows.
            right = other.common * scale
            right[:, -2], right[:, -1] = norms, norms * other.norms + constant
            other._derived[key] = right.T, None if other.rare is None else _narrow((other.rare * scale).T.tocsr())
        right, rare = other._derived[key]
        tile = self.common @ right
        if rare is not None:
            from sklearn.utils.sparsefuncs import sparse_matmul_to_dense

            tile += sparse_matmul_to_dense(self.rare, rare)
        return tile


def _narrow(X: Matrix) -> Matrix:
    """With 32-bit indices, so that any two matrices that meet have the same kind."""
    return sparse.csr_array((X.data, *sparse.safely_cast_index_arrays(X)), shape=X.shape)


def laid_out(X: Matrix) -> Matrix:
    """``X`` in the storage that suits kernel tiles, whatever the caller used."""
    if not sparse.issparse(X):
        return X if X.shape[1] <= _NARROW else stored(X, FREQUENT)
    return X.toarray() if _frequent_columns(X) is None else X


def _frequent_columns(X: Matrix) -> Array | None:
    """The columns to keep dense, or None for all of them."""
    rows, width = X.shape
    if not sparse.issparse(X) or width <= _VERY_NARROW or (width <= _NARROW and rows * width <= _DENSE_ENTRIES):
        return None
    counts = np.bincount(X.indices, minlength=width)
    room = max(_DENSE_ENTRIES, 2 * X.nnz) // rows
    count = min(np.count_nonzero(counts >= FREQUENT * rows), room)
    if width <= min(count + _SPARSE_PRODUCT, room):
        return None
    return np.sort(np.argsort(-counts, kind="stable")[:count])
