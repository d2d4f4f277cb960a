"""What the estimators share: reading the input, the fitted attributes, and prediction."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from cvxsvm.arrays import Array, freeze
from cvxsvm.data.kernels import Function, Precomputed
from cvxsvm.data.matrices import as_matrix
from cvxsvm.errors import InputError
from cvxsvm.files.libsvm_models import packed
from cvxsvm.model import support_fields
from cvxsvm.multiclass import REST, class_scores, tallies
from cvxsvm.problem import Problem
from cvxsvm.verifier import VERIFIED
from cvxsvm.workflows.delivery import coefficients as coefficients_of
from cvxsvm.workflows.displayed import progress_line
from cvxsvm.workflows.results import Result, TaskResult

_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


@dataclass(frozen=True, eq=False)
class FitCertificate:
    verdict: str
    gap: float  # The worst task's.
    objective: float  # Summed over the tasks.
    tasks: tuple[TaskResult, ...] = field(repr=False)


class Classifier(ClassifierMixin, BaseEstimator):
    kernel: Any
    decision_function_shape: str
    break_ties: bool
    verbose: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, Precomputed) or self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _problem(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Problem:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape must be 'ovr' or 'ovo', not {self.decision_function_shape!r}.")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y = self._validated(X, reset=True), y if getattr(y, "ndim", 0) == 1 else column_or_1d(y, warn=True)
        shared = {
            name: getattr(self, name)
            for name in ("degree", "coef0", "class_weight", "multiclass", "constraints", "penalty")
        }
        names = getattr(self, "feature_names_in_", None)
        problem = Problem(
            X, y, self.kernel, sample_weight=sample_weight, feature_names=names, copy_rows=False, **shared, **more
        )
        if len(problem.classes) > 2 and problem.classes.dtype.kind == "f":
            check_classification_targets(y)
        return problem

    def _validated(self, X: Any, *, reset: bool) -> Any:
        # A plain table needs no converting, and check_array changes the process's warning filters while it converts.
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"
        return validate_data(self, X, reset=reset, skip_check_array=plain, **_ARRAYS)

    def _progress(self) -> Any:
        return progress_line() if self.verbose else None

    def _adopt(self, result: Result) -> None:
        problem, tasks, model = result.problem, result.tasks, result.model
        classes, coefficients = len(problem.classes), coefficients_of(problem, tasks)
        self.model_, self.classes_, self.class_weight_ = model, problem.classes.copy(), problem.class_weights
        self.certificate_ = FitCertificate(result.verdict, result.gap, sum(task.objective for task in tasks), tasks)
        self.shape_fit_, self.fit_status_ = problem.X.shape, int(result.verdict != VERIFIED)
        self.n_iter_ = np.array([max((run.rounds for run in task.main.runs), default=1) for task in tasks], np.int32)

        support, parts = support_fields(problem.X, problem.kernel, problem.codes, coefficients, model.vectors)
        self.support_, self.n_support_ = (
            support.astype(np.int32),
            np.bincount(parts["vector_classes"], minlength=classes).astype(np.int32),
        )
        opaque = isinstance(problem.kernel, Precomputed | Function)
        self.support_vectors_ = np.empty((0, 0)) if opaque else parts["vectors"]
        if classes > 2 and problem.pairs[0, 0] != REST:
            self.dual_coef_ = packed(parts["coefficients"], problem.pairs, parts["vector_classes"], classes)
        else:
            self.dual_coef_ = self._in_order(parts["coefficients"].toarray())
        self.intercept_ = self._in_order(model.intercepts if model.weights is None else model.unscaled()[1])
        self._sparse = sparse.issparse(problem.X) and not opaque
        if self._sparse:
            self.dual_coef_, self.support_vectors_ = (
                sparse.csr_matrix(self.dual_coef_),
                sparse.csr_matrix(self.support_vectors_),
            )
        for derived in (self.dual_coef_, self.intercept_, self.support_vectors_):
            freeze(derived)
        if result.verdict != VERIFIED:
            warnings.warn(
                f"The fit is not certified; its gap is {result.gap:.1e}. {result.summary}",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _in_order(self, by_task: Array) -> Array:
        """In scikit-learn's order and sign: with more than two classes, a pair's f is positive for its first class."""
        pairs, classes = self.model_.pairs, len(self.classes_)
        if classes == 2:
            return by_task
        first, second = pairs.T
        rest = first[0] == REST
        table = np.zeros((classes if rest else classes * (classes - 1) // 2, *by_task.shape[1:]))
        table[second if rest else first * (2 * classes - first - 1) // 2 + second - first - 1] = (
            by_task if rest else -by_task
        )
        return table

    @property
    def coef_(self) -> Any:
        if self.model_.weights is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._in_order(self.model_.unscaled()[0])
        weights = sparse.csr_matrix(weights) if self._sparse else weights
        freeze(weights)  # As in scikit-learn: it is derived, so changing it would change no prediction.
        return weights

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return as_matrix(self._validated(X, reset=False))

    def decision_function(self, X: Any) -> Array:
        X = self._rows(X)
        decisions, pairs, classes = self.model_.decisions(X), self.model_.pairs, len(self.classes_)
        if classes == 2:
            return decisions[:, 0]
        if self.decision_function_shape == "ovo" and pairs[0, 0] != REST:
            return self._in_order(decisions.T).T
        return class_scores(tallies(decisions, pairs, classes), pairs[0, 0] != REST)

    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return self.classes_[self.model_.codes(X, self.break_ties)]
