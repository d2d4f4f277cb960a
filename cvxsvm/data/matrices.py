"""Dense and sparse rows: checking, storing, centring and finding repeats."""

from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.errors import InputError

MAX_COLUMNS = 50_000_000
# Squares and their sums must stay finite.
LARGEST_VALUE = 1e100
_SAMPLE, _LEAST_SAMPLE, _SORTED_ENTRIES = 127, 9, 1000
_ALWAYS_DENSE = 50_000  # Up to so many entries, SciPy's overhead outweighs what the zeros save.
_SHORT_ROW = 16  # vecdot calls BLAS for each row, which pays only for longer ones.
_FEW_COLUMNS = 512  # Filling them all in is quicker than finding those in use.
_CANCELLED = 1e-3  # A difference this much smaller than its terms has lost three digits.


def as_matrix(X: Any, name: str = "X", *, copy: bool = False) -> Matrix:
    """Rows of finite float64 numbers, as a C-ordered array or a canonical CSR array. The input is never changed.

    With ``copy``, the result shares no memory with it.
    """
    try:
        if not sparse.issparse(X):
            X = np.asarray(X)
        if X.dtype.kind == "c":
            raise TypeError("complex numbers have no order")
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=float, copy=copy)
        else:
            X = np.array(X, dtype=float, order="C", copy=copy or None)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of real numbers: {error}.") from None
    if X.ndim == 1:
        X = X.reshape(-1, 1)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"{name} must have at least one row and one column, but its shape is {X.shape}.")
    check_width(X.shape[1])
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    _check_values(X, name)
    return X


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The data have {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def _check_values(X: Matrix, name: str) -> None:
    values = X.data if sparse.issparse(X) else X.ravel()
    with np.errstate(all="ignore"):
        if values @ values < LARGEST_VALUE**2:
            return
    bad = np.flatnonzero(~(np.abs(values) <= LARGEST_VALUE))
    if len(bad):
        at = bad[0]
        if sparse.issparse(X):
            row, column = np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
        else:
            row, column = divmod(at, X.shape[1])
        found = "NaN" if np.isnan(values[at]) else f"{values[at]:g}"
        raise InputError(
            f"{name} holds {found} at row {row}, column {column} (counting from 0); "
            f"every value must be finite and at most {LARGEST_VALUE:g} in size."
        )


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def density(X: Matrix) -> float:
    """The share of non-zero entries; for dense rows, estimated from a sample."""
    if sparse.issparse(X):
        return X.nnz / max(X.shape[0] * X.shape[1], 1)
    rows = sample(X)
    return float(np.count_nonzero(rows) / max(rows.size, 1))


def stored(X: Matrix, threshold: float) -> Matrix:
    """Choose the storage by density, whatever the file or the caller used. Small matrices are always dense."""
    if X.shape[0] * X.shape[1] <= _ALWAYS_DENSE or density(X) >= threshold:
        return dense(X)
    if sparse.issparse(X):
        return X
    # Several times quicker than SciPy's route through coordinates.
    filled = X != 0
    at = np.flatnonzero(filled)
    starts = np.searchsorted(at, np.arange(X.shape[0] + 1) * X.shape[1])
    return sparse.csr_array((X.ravel()[at], at % X.shape[1], starts), shape=X.shape)


def sample(X: Matrix, rows: int = _SAMPLE) -> Matrix:
    """Some rows from all over ``X``."""
    return X[:: max(1, X.shape[0] // rows)]


def widened(X: Matrix, columns: int) -> Matrix:
    """``X`` with zero columns added on the right."""
    if X.shape[1] == columns:
        return X
    X = sparse.csr_array(X)
    return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], columns))


def squared_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        return sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape) @ np.ones(X.shape[1], X.dtype)
    return np.vecdot(X, X) if X.shape[1] > _SHORT_ROW else np.einsum("ij,ij->i", X, X)


def scaled_rows(X: Matrix, factors: Array) -> Matrix:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * np.repeat(factors, np.diff(X.indptr)), X.indices, X.indptr), shape=X.shape)
    return X * factors[:, None]


def take_rows(X: Matrix, rows: Array | slice) -> Matrix:
    return X[rows] if sparse.issparse(X) or isinstance(rows, slice) else X.take(rows, axis=0)


def used_columns(X: Matrix) -> tuple[Array, Array | slice]:
    """A dense copy of the columns that hold anything, and which they are."""
    if not sparse.issparse(X):
        return X, slice(None)
    if X.shape[1] <= _FEW_COLUMNS:
        return X.toarray(), slice(None)
    columns, positions = np.unique(X.indices, return_inverse=True)
    return sparse.csr_array((X.data, positions, X.indptr), shape=(X.shape[0], len(columns))).toarray(), columns


def find_centre(X: Matrix, *, only_far: bool = False) -> Array:
    """A median of each column: one of its own values, so that whole numbers stay whole and sparse columns sparse.

    With ``only_far``, columns that lie within their own spread of zero get 0, which can save a copy of the data.
    """
    # Sorting is the cost, so wide rows get a smaller sample.
    count = _SAMPLE if sparse.issparse(X) else min(max(_SORTED_ENTRIES // X.shape[1], _LEAST_SAMPLE), _SAMPLE)
    rows, columns = sample(X, count), np.arange(X.shape[1])
    if sparse.issparse(X):
        columns = np.flatnonzero(2 * np.bincount(rows.indices, minlength=X.shape[1]) >= rows.shape[0])
        rows = rows[:, columns].toarray()
    ordered = np.sort(rows, axis=0)
    median, tail = ordered[len(ordered) // 2], len(ordered) // 10
    if only_far:
        median = np.where(np.abs(median) > 2 * (ordered[-1 - tail] - ordered[tail]), median, 0.0)
    centre = np.zeros(X.shape[1])
    centre[columns] = median
    return centre


def shifted(X: Matrix, centre: Array) -> Matrix:
    """``X`` minus ``centre`` in every row."""
    if not centre.any():
        return X
    if sparse.issparse(X):
        return X - sparse.csr_array(centre[None, :])[np.zeros(X.shape[0], dtype=int)]  # This keeps the indices sorted.
    return X - centre


def distinct_rows(X: Matrix) -> tuple[Array, Array]:
    """Indices ``first`` and ``copy_of`` with ``X[first][copy_of] == X`` exactly, and no repeats in ``X[first]``."""
    count = X.shape[0]
    direction = np.cos(np.arange(1.0, X.shape[1] + 1) ** 1.5)
    # Unlike BLAS, einsum rounds a row's sum the same way wherever the row stands.
    keys = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    order, everyone = keys.argsort(), np.arange(count)
    new = np.ones(count, dtype=bool)
    new[1:] = keys[order[1:]] != keys[order[:-1]]
    if new.all():
        return everyone, everyone
    leader = np.empty(count, dtype=np.intp)
    leader[order] = np.minimum.reduceat(order, new.nonzero()[0])[new.cumsum() - 1]
    followers = (leader != everyone).nonzero()[0]
    differing = (take_rows(X, followers) != take_rows(X, leader[followers])).nonzero()[0]
    seen: dict[bytes, int] = {}
    for row in followers[sorted(set(differing.tolist()))]:  # Different rows that share a key.
        entries = sparse.csr_array(X[[row]])
        leader[row] = seen.setdefault(entries.indices.tobytes() + entries.data.tobytes(), row)
    leads = leader == everyone
    return leads.nonzero()[0], (leads.cumsum() - 1)[leader]


def entry_variance(X: Matrix, weights: Array) -> float:
    """The variance of all entries, with each row counted ``weights`` times."""
    total, width = weights.sum() * X.shape[1], X.shape[1]
    mean = weights @ (X @ np.ones(width)) / total
    variance = weights @ squared_norms(X) / total - mean**2
    if variance < _CANCELLED * mean**2:  # The quick formula cancelled; such data are dense.
        X = dense(X) - dense(X[[np.argmax(weights)]])[0, 0]
        variance = weights @ squared_norms(X - weights @ X.sum(axis=1) / total) / total
    return float(variance)
