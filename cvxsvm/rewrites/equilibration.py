"""A conic form in units that make its rows, its columns, its answer and its optimum about 1 in size."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.conic import ConicForm

_PASSES = 8  # Each takes the root of what is left uneven, so these are enough for float64's whole range.


@dataclass(frozen=True, eq=False)
class Equilibration:
    form: ConicForm  # Its variables are x/columns, and its objective is the original one over ``value``.
    columns: Array
    rows: Array
    value: float

    @classmethod
    def none(cls, form: ConicForm) -> Equilibration:
        return cls(form, np.ones(len(form.c)), np.ones(len(form.b)), 1.0)

    @classmethod
    def of(cls, form: ConicForm, x: Array | None = None, value: float | None = None) -> Equilibration:
        """Ruiz's method. ``x`` and ``value`` are from an earlier answer, where there is one."""
        columns, rows = np.ones(len(form.c)), np.ones(len(form.b))
        for _ in range(_PASSES if len(rows) else 0):
            sizes = _scaled(form.A_sizes, rows, columns)
            largest = sizes.max(axis=1).toarray()
            for table in (*form.cones.balls, form.cones.triples):  # A cone keeps its shape only if scaled as a whole.
                largest[table] = largest[table].max(axis=1, keepdims=True)
            rows, columns = rows / _root(largest), columns / _root(sizes.max(axis=0).toarray())
        size = _typical(rows * form.b) if x is None else _typical(x / columns)
        columns, rows = columns * size, rows / size
        P, c = _scaled(form.P, columns, columns), columns * form.c
        value = value or _typical(np.concatenate([c, P.diagonal()]))
        A = _scaled(form.A, rows, columns)
        return cls(
            ConicForm(P / value, c / value, A, rows * form.b, form.cones, form.offset / value), columns, rows, value
        )

    def restore(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self.columns * x, self.value * self.rows * y


def _scaled(matrix: Matrix, rows: Array, columns: Array) -> Matrix:
    return sparse.csr_array(sparse.diags_array(rows) @ matrix @ sparse.diags_array(columns))


def _root(sizes: Array) -> Array:
    return np.sqrt(np.where(sizes > 0, sizes, 1.0))


def _typical(values: Array) -> float:
    """The root mean square of those that are not 0."""
    return float(np.linalg.norm(values) / np.sqrt(max(int(np.count_nonzero(values)), 1))) or 1.0
