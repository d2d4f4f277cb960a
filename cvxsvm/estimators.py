"""scikit-learn estimators whose fits come with a certificate."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from cvxsvm.arrays import Array
from cvxsvm.data.kernels import Function, Precomputed
from cvxsvm.data.matrices import as_matrix
from cvxsvm.errors import InputError
from cvxsvm.files.libsvm_models import packed
from cvxsvm.model import support_fields
from cvxsvm.multiclass import REST, class_scores, tallies
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL, positive
from cvxsvm.problem import Problem
from cvxsvm.verifier import VERIFIED
from cvxsvm.workflows.displayed import progress_line
from cvxsvm.workflows.results import Result, TaskResult
from cvxsvm.workflows.solving import solve

_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


@dataclass(frozen=True, eq=False)
class FitCertificate:
    verdict: str
    gap: float  # The worst task's.
    objective: float  # Summed over the tasks.
    tasks: tuple[TaskResult, ...] = field(repr=False)


class _Classifier(ClassifierMixin, BaseEstimator):
    """What SVC and SVCCV share: reading the input, the fitted attributes, and prediction."""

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
        X, y = validate_data(self, X, **_ARRAYS), y if getattr(y, "ndim", 0) == 1 else column_or_1d(y, warn=True)
        shared = {
            name: getattr(self, name)
            for name in ("degree", "coef0", "class_weight", "multiclass", "constraints", "penalty")
        }
        names = getattr(self, "feature_names_in_", None)
        problem = Problem(X, y, self.kernel, sample_weight=sample_weight, feature_names=names, **shared, **more)
        if len(problem.classes) > 2 and problem.classes.dtype.kind == "f":
            check_classification_targets(y)
        return problem

    def _progress(self) -> Any:
        return progress_line() if self.verbose else None

    def _adopt(self, result: Result) -> None:
        problem, tasks, model = result.problem, result.tasks, result.model
        classes, coefficients = len(problem.classes), result.coefficients()
        self.model_, self.classes_, self.class_weight_ = model, problem.classes, problem.class_weights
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
        self.intercept_ = self._in_order(model.intercepts)
        self._sparse = sparse.issparse(problem.X) and not opaque
        if self._sparse:
            self.dual_coef_, self.support_vectors_ = (
                sparse.csr_matrix(self.dual_coef_),
                sparse.csr_matrix(self.support_vectors_),
            )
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
        weights = self._in_order(self.model_.weights)
        return sparse.csr_matrix(weights) if self._sparse else weights

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return as_matrix(validate_data(self, X, reset=False, **_ARRAYS))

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


class SVC(_Classifier):
    """A drop-in for ``sklearn.svm.SVC``, whose ``certificate_`` proves the fit optimal.

    The parameters and attributes are scikit-learn's. ``tol`` is the relative duality gap, ``max_iter`` counts the
    engine's rounds, and ``shrinking`` has no effect. ``kernel`` may also be an expression or a ``Kernel``.

    ``solver`` and ``formulation`` send the fit through CVXPY. ``multiclass`` is "ovo" or "ovr". ``time_limit`` is in
    seconds. ``constraints`` and ``penalty`` are as for ``Problem``.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = NATIVE_TOL,
        cache_size: float = DEFAULT_MEMORY,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        solver: str | None = None,
        formulation: str | None = None,
        multiclass: str = "ovo",
        time_limit: float | None = None,
        constraints: Any = None,
        penalty: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol, self.cache_size = shrinking, probability, tol, cache_size
        self.class_weight, self.verbose, self.max_iter, self.random_state = (
            class_weight,
            verbose,
            max_iter,
            random_state,
        )
        self.decision_function_shape, self.break_ties, self.multiclass = decision_function_shape, break_ties, multiclass
        self.solver, self.formulation, self.time_limit = solver, formulation, time_limit
        self.constraints, self.penalty = constraints, penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not isinstance(self.max_iter, Integral) or self.max_iter < -1:
            raise InputError(f"max_iter must be a whole number, or -1 for no limit, not {self.max_iter!r}.")
        memory = positive("cache_size", self.cache_size)
        problem = self._problem(X, y, sample_weight, C=self.C, gamma=self.gamma, memory=memory)
        limits = {
            "tol": self.tol,
            "time_limit": self.time_limit,
            "max_iter": math.inf if self.max_iter < 0 else self.max_iter,
        }
        self._adopt(solve(problem, self.solver, self.formulation, progress=self._progress(), **limits))
        if self.probability is True:
            self._calibrate(X, y, problem)
        return self

    def _calibrate(self, X: Any, y: Any, problem: Problem) -> None:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.model_selection import StratifiedKFold

        folds = StratifiedKFold(
            max(2, min(5, np.bincount(problem.codes).min())), shuffle=True, random_state=self.random_state
        )
        plain = clone(self).set_params(probability=False, decision_function_shape="ovr")
        self._calibrated = CalibratedClassifierCV(plain, cv=folds, ensemble=False).fit(
            X, y, sample_weight=problem.sample_weights
        )

    @available_if(lambda self: self.probability is True)
    def predict_proba(self, X: Any) -> Array:
        """Platt's sigmoid on cross-validated decisions."""
        check_is_fitted(self, "_calibrated")
        return self._calibrated.predict_proba(X)

    @available_if(lambda self: self.probability is True)
    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X))


class SVCCV(_Classifier):
    """An SVC that chooses C and γ by cross-validation, with the scores of ``GridSearchCV`` on the same folds.

    ``cv`` and ``scoring`` are as in scikit-learn. ``scale`` ("standard" or "minmax") is learned inside each fold.
    After ``fit`` there are ``best_params_``, ``best_score_``, ``cv_results_`` and SVC's attributes for the final fit.
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        scale: str = "none",
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = NATIVE_TOL,
        cache_size: float = DEFAULT_MEMORY,
        class_weight: Any = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        multiclass: str = "ovo",
        time_limit: float | None = None,
        constraints: Any = None,
        penalty: Any = None,
    ) -> None:
        self.Cs, self.gammas, self.cv, self.scoring, self.scale = Cs, gammas, cv, scoring, scale
        self.kernel, self.degree, self.coef0, self.tol, self.cache_size = kernel, degree, coef0, tol, cache_size
        self.class_weight, self.verbose, self.multiclass, self.time_limit = (
            class_weight,
            verbose,
            multiclass,
            time_limit,
        )
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.constraints, self.penalty = constraints, penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        from scipy.stats import rankdata
        from sklearn.model_selection import check_cv

        from cvxsvm.workflows.tuning import tune

        problem = self._problem(X, y, sample_weight, memory=positive("cache_size", self.cache_size)).scaled(self.scale)

        def refit(C: float, gamma: float | None, train: Array) -> SVC:
            settings = {name: value for name, value in self.get_params().items() if name in SVC().get_params()}
            rows = problem.X[train][:, train] if isinstance(problem.kernel, Precomputed) else problem.X[train]
            return SVC(C=C, gamma=gamma or "scale", **settings).fit(
                rows, problem.classes[problem.codes[train]], problem.sample_weights[train]
            )

        search = {"groups": groups, "tol": self.tol, "time_limit": self.time_limit, "break_ties": self.break_ties}
        cv = check_cv(self.cv, problem.codes, classifier=True)
        tuning = tune(problem, self.Cs, self.gammas, cv, self.scoring, progress=self._progress(), refit=refit, **search)
        self._adopt(tuning.fit)
        if not tuning.complete:
            warnings.warn("The time limit cut the search short.", ConvergenceWarning, stacklevel=2)
        scores = tuning.scores.reshape(-1, tuning.scores.shape[2])
        params = [{"C": C} | ({} if gamma is None else {"gamma": gamma}) for C in tuning.Cs for gamma in tuning.gammas]
        means = scores.mean(axis=1)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(-np.nan_to_num(means, nan=-np.inf), method="min").astype(np.int32),
        }
        self.best_params_, self.best_score_ = tuning.best_params, tuning.best_score
        self.best_index_, self.n_splits_ = params.index(self.best_params_), scores.shape[1]
        self.C_, self.gamma_ = self.best_params_["C"], self.best_params_.get("gamma")
        return self

    def _rows(self, X: Any) -> Any:
        X = super()._rows(X)
        return self.model_.preparation.scaled(X)
