"""The kernels that the others are built from. A parameter left as None is filled in by the problem."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels.algebra import FLOAT32_RANGE, MAX_POWER, STEEP, Kernel, call_text, whole, whole_power
from cvxsvm.data.matrices import dense, used_columns
from cvxsvm.data.points import Points
from cvxsvm.errors import InputError
from cvxsvm.options import positive

UNSET: Any = None
# Rows with γ‖x‖² above this lose digits in ‖x‖² + ‖x′‖² − 2x·x′.
_FAR = 128.0
# np.exp is ten times slower where it underflows, and e⁻⁶⁰⁰ is as good as zero.
_FLOOR = -600.0
_NEGLIGIBLE = -45.0  # e⁻⁴⁵ is far below the rounding of an entry of 1.
_PAIR_COST = 8  # A distance by itself takes about as long as so many in a block.


@dataclass(frozen=True)
class _Parametric(Kernel):
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            if name == "coef0" and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"coef0 must be a finite number, not {value!r}.")
            checked = whole(name, value, MAX_POWER) if name == "degree" else value
            object.__setattr__(self, name, positive(name, value) if name == "gamma" else checked)

    def fits_float32(self, a: Points) -> Array:
        return self._in_range(a) & (vars(self)["gamma"] < FLOAT32_RANGE)


@dataclass(frozen=True)
class Linear(Kernel):
    """x·x′."""

    definite = centrable = True

    def tile(self, a: Points, b: Points) -> Array:
        return a.products(b)

    def diagonal(self, a: Points) -> Array:
        return a.norms

    def fits_float32(self, a: Points) -> Array:
        return self._in_range(a)

    def __str__(self) -> str:
        return "linear"


@dataclass(frozen=True)
class Polynomial(_Parametric):
    """(γ x·x′ + coef0)^degree."""

    degree: int = UNSET
    gamma: float = UNSET
    coef0: float = UNSET

    def tile(self, a: Points, b: Points) -> Array:
        return whole_power(a.products(b, self.gamma, constant=float(self.coef0)), self.degree)

    def diagonal(self, a: Points) -> Array:
        return whole_power(self.gamma * a.norms + float(self.coef0), self.degree)

    def amplification(self, a: Points) -> float:
        return max(self.degree, 1.0)

    @property
    def definite(self) -> bool:
        return self.coef0 >= 0

    def __str__(self) -> str:
        return call_text("poly", degree=self.degree, gamma=self.gamma, coef0=self.coef0)


@dataclass(frozen=True)
class _Radial(_Parametric):
    gamma: float = UNSET
    definite = stationary = True

    def diagonal(self, a: Points) -> Array:
        return np.ones(len(a))

    @staticmethod
    def exponential(tile: Array) -> Array:
        """In place."""
        return np.exp(tile, out=tile)


@dataclass(frozen=True)
class RBF(_Radial):
    """exp(−γ‖x − x′‖²)."""

    def tile(self, a: Points, b: Points) -> Array:
        tile = a.products(b, 2 * self.gamma, -self.gamma)
        reach = self.gamma * a.largest_norm, self.gamma * b.largest_norm
        if min(reach) > _FAR:
            self._redo_far_pairs(tile, a, b)
        if max(reach) > _FAR and tile.dtype == np.float64:
            np.maximum(tile, _FLOOR, out=tile)
        return self.exponential(tile)

    def _redo_far_pairs(self, tile: Array, a: Points, b: Points) -> None:
        """Subtract coordinates for pairs that lie far from the centre and may be near each other."""
        rows, columns = (np.flatnonzero(self.gamma * side.norms > _FAR) for side in (a, b))
        doubt = 64 * np.finfo(tile.dtype).eps * self.gamma * (a.norms[rows, None] + b.norms[columns].max())
        near = np.nonzero(~(tile[np.ix_(rows, columns)] < _NEGLIGIBLE - doubt))
        if len(near[0]) * _PAIR_COST > len(rows) * len(columns):
            tile[np.ix_(rows, columns)] = -self.gamma * _distances(a[rows], b[columns], "sqeuclidean")
            return
        step = 1 + 2**20 // a.common.shape[1]
        for start in range(0, len(near[0]), step):
            i, j = rows[near[0][start : start + step]], columns[near[1][start : start + step]]
            difference = a[i].matrix - b[j].matrix
            tile[i, j] = -self.gamma * (difference * difference).sum(axis=1)

    def amplification(self, a: Points) -> Array:
        # A row beyond 4·_FAR is near far rows alone, and those pairs are computed directly.
        return 1 + np.minimum(self.gamma * a.norms, 4 * _FAR)

    @property
    def steepness(self) -> float:
        return math.sqrt(self.gamma)

    def __str__(self) -> str:
        return call_text("rbf", gamma=self.gamma)


@dataclass(frozen=True)
class Laplacian(_Radial):
    """exp(−γ‖x − x′‖₁)."""

    def tile(self, a: Points, b: Points) -> Array:
        tile = self.distances(a, b).astype(a.common.dtype, copy=False)
        tile *= -self.gamma
        return self.exponential(np.maximum(tile, _FLOOR, out=tile))

    def distances(self, a: Points, b: Points) -> Array:
        return _distances(a, b, "cityblock")

    def effort(self, width: int) -> int:
        return 100 + 30 * width

    def amplification(self, a: Points) -> Array:
        return 1 + np.minimum(self.gamma * np.sqrt(a.norms), STEEP)  # Centring rounds each coordinate.

    @property
    def steepness(self) -> float:
        return self.gamma

    def __str__(self) -> str:
        return call_text("laplacian", gamma=self.gamma)


def _distances(a: Points, b: Points, metric: str) -> Array:
    from scipy.spatial.distance import cdist

    if a.frequent is None:
        return cdist(a.matrix, b.matrix, metric)
    if metric == "cityblock":
        from sklearn.metrics.pairwise import manhattan_distances

        # It takes 32-bit indices only.
        left, right = (
            sparse.csr_array((M.data, *sparse.safely_cast_index_arrays(M)), shape=M.shape) for M in (a.matrix, b.matrix)
        )
        return manhattan_distances(left, right)
    both, _ = used_columns(sparse.vstack([a.matrix, b.matrix], format="csr"))
    return cdist(both[: len(a)], both[len(a) :], metric)


@dataclass(frozen=True)
class Sigmoid(_Parametric):
    """tanh(γ x·x′ + coef0). It is a kernel on some data only, so its matrix is checked."""

    gamma: float = UNSET
    coef0: float = UNSET

    def tile(self, a: Points, b: Points) -> Array:
        return np.tanh(a.products(b, self.gamma, constant=float(self.coef0)))

    def __str__(self) -> str:
        return call_text("sigmoid", gamma=self.gamma, coef0=self.coef0)


def checked_values(values: Any, rows: int, columns: int) -> Array:
    """What a kernel function returned, as an array of our own."""
    tile = np.array(dense(values))
    if tile.shape != (rows, columns):
        raise InputError(
            f"The kernel function must return a {rows} × {columns} matrix for those rows, "
            f"but its result has the shape {tile.shape}."
        )
    return tile


@dataclass(frozen=True)
class Function(Kernel):
    """A user's ``function(A, B)``, which returns the matrix of K between two sets of rows."""

    function: Callable[[Matrix, Matrix], Any]
    whole: bool = field(default=False, compare=False)  # Whether the rows were integers, which it may use as indices.

    def values(self, A: Matrix, B: Matrix) -> Array:
        """The function's matrix, in the precision that it chose."""
        left = self.handed(A)
        return checked_values(self.function(left, left if B is A else self.handed(B)), A.shape[0], B.shape[0])

    def handed(self, rows: Matrix) -> Matrix:
        """A copy, as the function may write into its arguments, which are the training data."""
        if self.whole and not sparse.issparse(rows) and not (rows % 1).any():
            return rows.astype(np.int64)
        return rows.copy()

    def tile(self, a: Points, b: Points) -> Array:
        return self.values(a.matrix, b.matrix).astype(a.common.dtype, copy=False)

    def __str__(self) -> str:
        return call_text("function", getattr(self.function, "__name__", "callable"))


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Says that X is the kernel matrix itself.

    With ``vouched``, the user promises that it is symmetric and positive semidefinite, and that is not checked.
    """

    vouched: bool = field(default=False, kw_only=True)

    def tile(self, a: Points, b: Points) -> Array:
        raise InputError("A precomputed kernel cannot be combined with others; combine the matrices first.")

    def __str__(self) -> str:
        return "precomputed(vouched=1)" if self.vouched else "precomputed"
