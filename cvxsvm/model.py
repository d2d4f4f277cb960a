"""A trained model: everything that prediction needs, and no solver."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix, ReadOnly
from cvxsvm.data.expansion import Expansion
from cvxsvm.data.kernels import Function, Kernel, Precomputed
from cvxsvm.data.labels import Kind
from cvxsvm.data.matrices import as_matrix, dense, shifted, squared_norms, take_rows, widened
from cvxsvm.data.objects import OnObjects
from cvxsvm.data.points import Points, laid_out
from cvxsvm.data.preparation import Preparation
from cvxsvm.errors import InputError
from cvxsvm.losses.outliers import Sphere
from cvxsvm.multiclass import REST, class_scores, sure_winners, tallies, winners
from cvxsvm.probabilities import probabilities
from cvxsvm.threads import slices

_ENTRIES_FOR_FLOAT32 = 500_000  # With fewer kernel entries, converting the rows costs what it saves.
_ROWS_FOR_A_DIAGONAL = 64  # A kernel function gives a whole block, of which the rest is wasted.
_BATCH_NUMBERS, _LEAST_BATCH = 2**22, 1024  # A batch's rows and decisions take about 32 MB, unless it would be tiny.


@dataclass(frozen=True, eq=False)
class Model(ReadOnly):
    """Task t decides by f(x) = weights[t]·x + intercepts[t] under the linear kernel, and otherwise by
    f(x) = Σⱼ coefficients[t, j] K(vectors[j], x) + intercepts[t]. It is positive for the class pairs[t, 1].

    A regression has one task and no classes, and predicts f. An outlier has the class −1 and f < 0. A sphere's f is
    intercepts[0] − ‖x − weights[0]‖² under the linear kernel, and otherwise the sum above minus K(x, x).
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
    loss: str = "hinge"
    kind: Kind = Kind.CLASSES
    training: dict[str, Any] = field(default_factory=dict)  # C, the weights' source, the verdict and the gap.
    sigmoids: Array | None = None  # A and B for each task, if it has probabilities: 1/(1 + exp(A·f + B)).
    _prepared: dict[int, Any] = field(default_factory=dict, repr=False, init=False)

    def decisions(self, X: Matrix) -> Array:
        """f for each checked, prepared row and each task. Extra columns count as zero in the training data."""
        if self.is_sphere:
            decisions = np.concatenate([self._inside_sphere(rows) for rows in self.batches(X)])
        else:
            decisions = self.scores(X) + self.intercepts
        if not np.isfinite(decisions).all():
            raise InputError("The kernel overflows on a row that lies far outside the training data.")
        return decisions

    def scores(self, X: Matrix) -> Array:
        """w·φ(x) for each row and task."""
        return np.concatenate([self._scores(rows) for rows in self.batches(X)])

    @property
    def is_sphere(self) -> bool:
        return self.loss == Sphere.name

    @np.errstate(all="ignore")
    def _inside_sphere(self, X: Matrix) -> Array:
        if self.weights is None:
            return self._scores(X) + self.intercepts - self._own_entries(X)[:, None]
        # Only the centre's large coordinates are subtracted, which keeps both the digits and a sparse row's zeros.
        centre = np.pad(self.weights[0], (0, X.shape[1] - self.weights.shape[1]))
        far = np.where(centre**2 > self.intercepts[0], centre, 0.0)
        moved, near = shifted(X, far), centre - far
        return self.intercepts - (squared_norms(moved) - 2 * (moved @ near) + near @ near)[:, None]

    def _own_entries(self, X: Matrix) -> Array:
        """K(x, x)."""
        if isinstance(self.kernel, Precomputed):
            raise InputError("A sphere needs K(x, x) for each new row, which a precomputed kernel does not give.")
        if isinstance(self.kernel, Function):
            pieces = (X[piece] for piece in slices(X.shape[0], _ROWS_FOR_A_DIAGONAL))
            return np.concatenate([self.kernel.values(rows, rows).diagonal() for rows in pieces])
        return np.asarray(self.kernel.diagonal(Points.of(laid_out(X))))

    def of_task(self, number: int) -> Model:
        """One task of a kernel model, with only the vectors that it uses."""
        assert self.vectors is not None and self.coefficients is not None and self.vector_classes is not None
        row, task = self.coefficients[[number]], slice(number, number + 1)
        return replace(
            self,
            pairs=self.pairs[task],
            intercepts=self.intercepts[task],
            sigmoids=None,
            vectors=take_rows(self.vectors, row.indices),
            vector_classes=self.vector_classes[row.indices],
            coefficients=row[:, row.indices],
        )

    @property
    def breaks_ties(self) -> bool:
        """Whether a tied vote goes to the class with the larger decisions, and not to the first."""
        return bool(self.training.get("break_ties", True))

    def settling_ties(self, break_ties: bool) -> Model:
        """This model, which remembers that rule for tied votes."""
        return self if break_ties else replace(self, training=self.training | {"break_ties": False})

    def codes(self, X: Matrix, break_ties: bool | None = None) -> Array:
        """The position in ``classes`` of each checked, prepared row's class."""
        if self.kind is Kind.OUTLIERS:
            return self.winners(self.decisions(X))
        return np.concatenate([self._codes(rows, break_ties) for rows in self.batches(X)])

    def winners(self, decisions: Array, break_ties: bool | None = None) -> Array:
        """The same, from the ``decisions`` on some rows."""
        if self.kind is Kind.OUTLIERS:  # A row on the boundary is inside.
            return (decisions[:, 0] >= 0).astype(int)
        return winners(decisions, self.pairs, len(self.classes), self.breaks_ties if break_ties is None else break_ties)

    def class_scores(self, decisions: Array) -> Array:
        """f for two classes, and otherwise a score for each class that is largest for the one predicted."""
        if len(self.classes) == 2:
            return decisions[:, 0]
        return class_scores(tallies(decisions, self.pairs, len(self.classes)), self.pairs[0, 0] != REST)

    def predictions(self, X: Matrix) -> Array:
        """The class or the number for each checked, prepared row."""
        return self.decisions(X)[:, 0] if self.kind is Kind.NUMBERS else self.classes[self.codes(X)]

    def batches(self, X: Matrix) -> Iterator[Matrix]:
        """Pieces of ``X`` whose decisions take little memory."""
        width = 0 if sparse.issparse(X) or self.weights is not None else X.shape[1]
        pieces = slices(X.shape[0], max(_BATCH_NUMBERS // (width + 4 * len(self.pairs)), _LEAST_BATCH))
        return (X if len(pieces) == 1 else X[piece] for piece in pieces)

    def _codes(self, X: Matrix, break_ties: bool | None) -> Array:
        """Float32 settles most rows, and those that its rounding could sway are done again."""
        codes, unsure = np.zeros(X.shape[0], dtype=int), np.arange(X.shape[0])
        entries = 0 if self.vectors is None or self.weights is not None else X.shape[0] * self.vectors.shape[0]
        large = entries > _ENTRIES_FOR_FLOAT32 and self.kernel.definite
        if large and (rough := self._expansion(X.shape[1]).rough_scores(X)) is not None:
            scores, errors = rough
            codes, sure = sure_winners(scores + self.intercepts, errors, self.pairs, len(self.classes))
            unsure = np.flatnonzero(~sure)
        if len(unsure):
            rows = X if len(unsure) == len(codes) else take_rows(X, unsure)
            codes[unsure] = self.winners(self.decisions(rows), break_ties)
        return codes

    @np.errstate(all="ignore")
    def _scores(self, X: Matrix) -> Array:
        if self.weights is not None:
            return (X if X.shape[1] == self.weights.shape[1] else X[:, : self.weights.shape[1]]) @ self.weights.T
        assert self.vectors is not None and self.coefficients is not None
        if self.vectors.shape[0] == 0:
            return np.zeros((X.shape[0], len(self.pairs)))
        if isinstance(self.kernel, Precomputed):
            return dense(X[:, self.vectors[:, 0].astype(int)] @ self.coefficients.T)
        if isinstance(self.kernel, Function):
            blocks = (self.kernel.values(X[piece], self.vectors) for piece in slices(X.shape[0], _LEAST_BATCH))
            return np.concatenate([block @ self.coefficients.T for block in blocks])
        return self._expansion(X.shape[1]).scores(X)

    def _expansion(self, width: int) -> Expansion:
        if width not in self._prepared:
            assert self.vector_classes is not None
            self._prepared[width] = Expansion(
                self.kernel, widened(self.vectors, width), self.vector_classes, self.coefficients
            )
        return self._prepared[width]

    def unscaled(self) -> tuple[Array, Array]:
        """A linear model's w and b for features that have not been scaled."""
        assert self.weights is not None
        if self.preparation.factor is None:
            return self.weights, self.intercepts
        weights = self.weights * self.preparation.factor
        return weights, self.intercepts - weights @ self.preparation.centre

    def decision_function(self, X: Any) -> Array:
        """f for rows of numbers in the training data's units: one column for each task, or a vector for two classes."""
        decisions = self.decisions(self._checked(X))
        return decisions[:, 0] if len(self.pairs) == 1 else decisions

    def predict(self, X: Any) -> Array:
        """The class or number for each row of numbers. For a file or a table with text, use ``cvxsvm.predict``."""
        return self.predictions(self._checked(X))

    def probabilities(self, decisions: Array) -> Array:
        """Of each class, from the ``decisions`` on some rows."""
        if self.sigmoids is None:
            raise InputError("This model has no probabilities; fit it with --probability, or probability=True.")
        return probabilities(decisions, self.sigmoids, self.pairs, len(self.classes))

    def predict_proba(self, X: Any) -> Array:
        """For rows of numbers, the probability of each of ``classes``."""
        return self.probabilities(self.decisions(self._checked(X)))

    def _checked(self, X: Any) -> Matrix:
        if isinstance(self.kernel, OnObjects):
            return as_matrix(self.kernel.against(X))
        names, own = getattr(X, "columns", None), self.preparation.feature_names
        if names is not None and own is not None and self.preparation.named:
            by_name = {str(name): name for name in names}
            if absent := [name for name in own if name not in by_name]:
                raise InputError(f"X lacks the column {absent[0]!r}, which the model needs.")
            X = X[[by_name[name] for name in own]]
        X = as_matrix(X)
        if X.shape[1] != self.preparation.width:
            raise wrong_width("X", X.shape[1], self.preparation.width, precomputed=isinstance(self.kernel, Precomputed))
        return self.preparation.scaled(X)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}


def wrong_width(name: str, width: int, wanted: int, *, precomputed: bool) -> InputError:
    if precomputed:
        return InputError(
            f"Under a precomputed kernel, each new row must hold its kernel values against the {wanted:,} training "
            f"rows, but {name} has {width:,} columns."
        )
    return InputError(f"The model takes {wanted:,} columns, but {name} has {width:,}.")


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """The training rows that any task uses, grouped by class."""

    rows: Array
    classes: Array
    coefficients: Matrix  # Sparse, with a line for each task and a column for each of those rows.

    @classmethod
    def of(cls, values: Array, rows: Array, starts: Array, codes: Array) -> SupportVectors:
        """From all the tasks' coefficients end to end, with each one's row, and where each task starts."""
        used = values.nonzero()[0]
        values, rows = values[used], rows[used]
        support = np.bincount(rows).nonzero()[0]
        support = support[codes[support].argsort(kind="stable")]
        places = np.zeros(len(codes), np.intp)
        places[support] = np.arange(len(support))
        own = values, places[rows], used.searchsorted(starts)
        coefficients = sparse.csr_array(own, shape=(len(starts) - 1, len(support)))
        coefficients.sort_indices()
        return cls(support, codes[support], coefficients)

    def fields(self, X: Matrix, kernel: Kernel) -> dict[str, Any]:
        """Those of a Model that hold them."""
        vectors = self.rows[:, None].astype(float) if isinstance(kernel, Precomputed) else take_rows(X, self.rows)
        return {"vectors": vectors, "vector_classes": self.classes, "coefficients": self.coefficients}
