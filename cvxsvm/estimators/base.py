"""What every estimator shares: reading the input, the fit, and the fitted attributes."""

import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from cvxsvm.arrays import Array, Matrix, freeze
from cvxsvm.data.kernels import Function, Kernel, Precomputed
from cvxsvm.data.matrices import as_matrix, take_rows
from cvxsvm.data.objects import OnObjects, are_objects
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.model import wrong_width
from cvxsvm.options import DEFAULT_MEMORY, positive
from cvxsvm.problem import Problem
from cvxsvm.verifier import VERIFIED
from cvxsvm.workflows.delivery import summary_of
from cvxsvm.workflows.displayed import progress_line
from cvxsvm.workflows.results import Result, Summary, TaskResult
from cvxsvm.workflows.solving import solve

_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
_LOOSEST = 0.1  # scikit-learn takes any tol, but a relative gap near 1 would let w = 0 pass.
# An estimator's parameter with one of these names goes to the Problem as it is.
_OF_THE_PROBLEM = (
    *("kernel", "C", "epsilon", "nu", "gamma", "degree", "coef0"),
    *("class_weight", "multiclass", "constraints", "penalty"),
)


@dataclass(frozen=True, eq=False)
class FitCertificate:
    verdict: str
    gap: float  # The worst task's.
    objective: float  # Summed over the tasks.
    tasks: Sequence[TaskResult] = field(repr=False)
    vouched: bool = False  # Whether it rests on the user's word that the precomputed matrix is a kernel.


class SVM(BaseEstimator):
    """A subclass names its loss, and lists its parameters in ``__init__`` as scikit-learn requires."""

    _loss: ClassVar[str]
    tol: float
    max_iter: int
    verbose: Any
    solver: str | None
    formulation: str | None
    time_limit: float | None

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store the arguments of ``__init__``, unchecked and unchanged."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def __sklearn_tags__(self) -> Any:
        tags, kernel = super().__sklearn_tags__(), getattr(self, "kernel", None)
        tags.input_tags.pairwise = isinstance(kernel, Precomputed) or str(kernel).startswith("precomputed")
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._adopt(self._solved(self._problem(X, y, sample_weight)))
        return self

    def _settings(self) -> dict[str, Any]:
        """The arguments of the Problem."""
        settings = {name: getattr(self, name) for name in _OF_THE_PROBLEM if hasattr(self, name)}
        memory = positive("cache_size", getattr(self, "cache_size", DEFAULT_MEMORY))
        return settings | {"loss": self._loss, "memory": memory}

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        settings, y = self._settings(), self._checked_y(y)
        function = callable(kernel := settings.get("kernel", "")) and not isinstance(kernel, Kernel)
        if function and (are_objects(X) or np.ndim(X) == 1):  # As in scikit-learn, they get to it unchecked.
            settings["kernel"] = OnObjects(kernel, copy.copy(X))
            return Problem(settings["kernel"].against(X), y, sample_weight=sample_weight, copy_rows=False, **settings)
        X = self._validated(np.asarray(X) if function and isinstance(X, list) else X, reset=True)
        names = getattr(self, "feature_names_in_", None)
        return Problem(X, y, sample_weight=sample_weight, feature_names=names, copy_rows=False, **settings)

    def _checked_y(self, y: Any) -> Any:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return y if getattr(y, "ndim", 0) == 1 else column_or_1d(y, warn=True)

    def _validated(self, X: Any, *, reset: bool) -> Any:
        # A plain table needs no converting, and check_array changes the process's warning filters while it converts.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"
        if plain and not hasattr(self, "feature_names_in_") and (reset or X.shape[1] == self.n_features_in_):
            self.n_features_in_: int = X.shape[1]  # Looking for its column names would take a tenth of a small fit.
            return X
        return validate_data(self, X, reset=reset, skip_check_array=plain, **_ARRAYS)

    def _progress(self) -> Any:
        return progress_line() if self.verbose else None

    def _solved(self, problem: Problem) -> Result:
        if not isinstance(self.max_iter, Integral) or self.max_iter < -1:
            raise InputError(f"max_iter must be a whole number, or -1 for no limit, not {self.max_iter!r}.")
        return solve(
            problem,
            self.solver,
            self.formulation,
            tol=self._tolerance(),
            time_limit=self.time_limit,
            progress=self._progress(),
            max_iter=math.inf if self.max_iter < 0 else self.max_iter,
            **self._calibration(),
        )

    def _tolerance(self) -> float:
        return min(positive("tol", self.tol), _LOOSEST)

    def _calibration(self) -> dict[str, Any]:
        """The arguments of ``solve`` that ask for probabilities."""
        return {}

    def _adopt(self, result: Result) -> None:
        tasks, self.model_, summary = result.tasks, result.model, summary_of(result)
        self.certificate_ = FitCertificate(
            summary.verdict, summary.gap, summary.objective, tasks, result.problem.vouched
        )
        self._describe(result, summary)
        if result.verdict != VERIFIED:
            message = f"The fit is not certified; its gap is {result.gap:.1e}. {result.summary}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif self.model_.kind is Kind.OUTLIERS and not result.together and tasks[0].causes:  # It would pass anything.
            warnings.warn(tasks[0].causes[0], UserWarning, stacklevel=3)

    def _describe(self, result: Result, summary: Summary) -> None:
        """Set the attributes that scikit-learn's estimator of the same name has."""
        problem, model, support = result.problem, result.model, summary.support
        opaque = isinstance(problem.kernel, Precomputed | Function)
        self.shape_fit_, self.fit_status_ = problem.X.shape, int(result.verdict != VERIFIED)
        self.n_iter_: Any = int(summary.rounds.max())
        self.support_, self.n_support_ = support.rows.astype(np.int32), np.array([len(support.rows)], dtype=np.int32)
        vectors = take_rows(problem.X, support.rows) if model.vectors is None else model.vectors
        self.support_vectors_ = np.empty((0, 0)) if opaque else vectors
        self.dual_coef_ = self._dual_table(support.coefficients, support.classes)
        self.intercept_: Any = self._in_order(model.intercepts if model.weights is None else model.unscaled()[1])
        self._sparse = sparse.issparse(problem.X) and not opaque
        if self._sparse:
            self.dual_coef_ = sparse.csr_matrix(self.dual_coef_)
            self.support_vectors_ = sparse.csr_matrix(self.support_vectors_)
        for derived in (self.dual_coef_, self.intercept_, self.support_vectors_):
            freeze(derived)

    def _dual_table(self, coefficients: Matrix, vector_classes: Array) -> Array:
        return self._in_order(coefficients.toarray())

    def _in_order(self, by_task: Array) -> Array:
        """In scikit-learn's order and sign, which for one task are ours."""
        return by_task

    @property
    def coef_(self) -> Any:
        check_is_fitted(self, "model_")
        if self.model_.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._in_order(self.model_.unscaled()[0])
        weights = sparse.csr_matrix(weights) if self._sparse else weights
        freeze(weights)  # As in scikit-learn: it is derived, so changing it would change no prediction.
        return weights

    def _rows(self, X: Any) -> Any:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        kernel, width = self.model_.kernel, self.model_.preparation.width
        if isinstance(kernel, OnObjects):
            return as_matrix(kernel.against(X))
        if isinstance(kernel, Precomputed) and len(shape := np.shape(X)) == 2 and shape[1] != width:
            error = wrong_width("X", shape[1], width, precomputed=True)
            # The second sentence is scikit-learn's own, which its checks look for.
            raise InputError(
                f"{error} X has {shape[1]} features, but {type(self).__name__} is expecting {width} features as input."
            )
        return self.model_.preparation.scaled(as_matrix(self._validated(X, reset=False)))
