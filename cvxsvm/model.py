"""A trained classifier: everything that prediction needs, and no solver."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import PointGram, tiled_product
from cvxsvm.data.kernels import Function, Kernel, Precomputed
from cvxsvm.data.matrices import as_matrix, dense, shifted, take_rows, widened
from cvxsvm.data.points import Points
from cvxsvm.data.preparation import Preparation
from cvxsvm.errors import InputError
from cvxsvm.multiclass import winners
from cvxsvm.threads import serial_blas, slices


@dataclass(frozen=True, eq=False)
class Model:
    """Task t decides by f(x) = weights[t]·x + intercepts[t] under the linear kernel, and otherwise by
    f(x) = Σⱼ coefficients[t, j] K(vectors[j], x) + intercepts[t]. It is positive for the class pairs[t, 1].
    """

    classes: Array
    pairs: Array
    kernel: Kernel
    intercepts: Array
    preparation: Preparation
    weights: Array | None = None
    vectors: Matrix | None = None  # For a precomputed kernel, a column of training row numbers.
    vector_classes: Array | None = None  # In ascending order.
    coefficients: Matrix | None = None  # Sparse.
    training: dict[str, Any] = field(default_factory=dict)  # C, the weights' source, the verdict and the gap.
    _prepared: dict[int, Any] = field(default_factory=dict, repr=False, init=False)

    def decisions(self, X: Matrix) -> Array:
        """f for each checked, prepared row and each task. Extra columns count as zero in the training data."""
        with np.errstate(all="ignore"):
            if self.weights is not None:
                scores = (X if X.shape[1] == self.weights.shape[1] else X[:, : self.weights.shape[1]]) @ self.weights.T
            else:
                with serial_blas():
                    pieces = slices(X.shape[0], max(2**22 // (1 if sparse.issparse(X) else X.shape[1]) // 4, 8192))
                    scores = np.concatenate([self._scores(X if len(pieces) == 1 else X[piece]) for piece in pieces])
        if not np.isfinite(scores).all():
            row = np.argmin(np.isfinite(scores).all(axis=1))
            raise InputError(f"The kernel overflows on row {row} (counting from 0), far outside the training data.")
        return scores + self.intercepts

    def _scores(self, X: Matrix) -> Array:
        assert self.vectors is not None and self.coefficients is not None
        if self.vectors.shape[0] == 0:
            return np.zeros((X.shape[0], len(self.pairs)))
        if isinstance(self.kernel, Precomputed):
            return dense(X[:, self.vectors[:, 0].astype(int)] @ self.coefficients.T)
        if isinstance(self.kernel, Function):
            blocks = (self.kernel.values(X[piece], self.vectors) for piece in slices(X.shape[0], 1024))
            return np.concatenate([block @ self.coefficients.T for block in blocks])
        centre, layout, parts, offsets = self._parts(X.shape[1])
        rows = Points.of(shifted(X if layout.frequent is not None else dense(X), centre), like=layout)
        return tiled_product(self.kernel, rows, parts, len(self.pairs)) + offsets

    def _parts(self, width: int) -> tuple[Array, Points, list[tuple[Points, Array, Any]], Array]:
        """The support vectors, laid out once. With many classes, each class's meet only the tasks that it is in."""
        if width not in self._prepared:
            assert self.vectors is not None and self.vector_classes is not None and self.coefficients is not None
            gram = PointGram.of(widened(self.vectors, width), self.kernel, np.arange(self.vectors.shape[0]))
            points, offsets = gram.points[np.dtype(float)], np.zeros(len(self.pairs))
            if gram.pull is not None:
                offsets = np.array([gram.offset(dense(self.coefficients[[task]])[0]) for task in range(len(offsets))])
            starts = np.flatnonzero(np.diff(self.vector_classes, prepend=-1)) if len(self.pairs) > 10 else [0]
            by_vector, parts = self.coefficients.T.tocsr(), []
            for start, end in zip(starts, [*starts[1:], len(points)]):
                block = by_vector[start:end]
                tasks = np.unique(block.indices)
                where = slice(None) if len(tasks) == len(self.pairs) else tasks
                parts.append((points[start:end], block[:, tasks].toarray(), where))
            self._prepared[width] = gram.centre, points, parts, offsets
        return self._prepared[width]

    def labels(self, decisions: Array, break_ties: bool = True) -> Array:
        return self.classes[winners(decisions, self.pairs, len(self.classes), break_ties)]

    def decision_function(self, X: Any) -> Array:
        """f for rows of numbers in the training data's units: one column for each task, or a vector for two classes."""
        decisions = self.decisions(self._checked(X))
        return decisions[:, 0] if len(self.pairs) == 1 else decisions

    def predict(self, X: Any) -> Array:
        """The class of each row of numbers. For a file or a table with categories, use ``cvxsvm.predict``."""
        return self.labels(self.decisions(self._checked(X)))

    def _checked(self, X: Any) -> Matrix:
        names, own = getattr(X, "columns", None), self.preparation.feature_names
        if names is not None and own is not None and self.preparation.named:
            by_name = {str(name): name for name in names}
            if absent := [name for name in own if name not in by_name]:
                raise InputError(f"X lacks the column {absent[0]!r}, which the model needs.")
            X = X[[by_name[name] for name in own]]
        X = as_matrix(X)
        if X.shape[1] != self.preparation.width:
            raise InputError(f"The model takes {self.preparation.width:,} columns, but X has {X.shape[1]:,}.")
        return self.preparation.scaled(X)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}


def expansion(X: Matrix, kernel: Kernel, codes: Array, coefficients: Matrix) -> tuple[Array, dict[str, Any]]:
    """The training rows that any task uses, grouped by class, and the fields of a Model that hold them."""
    support = np.flatnonzero(np.bincount(coefficients.indices, minlength=len(codes)))
    support = support[np.argsort(codes[support], kind="stable")]
    vectors = support[:, None].astype(float) if isinstance(kernel, Precomputed) else take_rows(X, support)
    return support, {"vectors": vectors, "vector_classes": codes[support], "coefficients": coefficients[:, support]}
