"""The drop-in SVC and NuSVC."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.estimators.classifier import Classifier
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL
from cvxsvm.problem import Problem


class _WithProbabilities(Classifier):
    probability: Any
    class_weight: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        problem = self._problem(X, y, sample_weight)
        self._adopt(self._solved(problem))
        self.__dict__.pop("_calibrated", None)  # It belongs to an earlier fit.
        if self._calibrates:
            self._calibrate(problem)
        return self

    @property
    def _calibrates(self) -> bool:
        return isinstance(self.probability, bool | np.bool_ | int) and bool(self.probability)

    def _calibrate(self, problem: Problem) -> None:
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.model_selection import StratifiedKFold

        if (fewest := np.bincount(problem.codes).min()) < 2:
            raise InputError("probability=True needs at least two rows of each class.")
        folds = StratifiedKFold(min(5, fewest), shuffle=True, random_state=self.random_state)
        plain = clone(self).set_params(probability=False, decision_function_shape="ovr")
        if isinstance(self.class_weight, Mapping):  # The folds see each label as its position in classes_.
            plain.set_params(class_weight=dict(enumerate(problem.class_weights.tolist())))
        with config_context(enable_metadata_routing=False):  # The weights go to our own fit, which always takes them.
            calibrated = CalibratedClassifierCV(plain, cv=folds, ensemble=False)
            self._calibrated = calibrated.fit(problem.X, problem.codes, sample_weight=problem.sample_weights)

    @available_if(lambda self: self._calibrates)
    def predict_proba(self, X: Any) -> Array:
        """Platt's sigmoid on cross-validated decisions."""
        check_is_fitted(self, "_calibrated")
        return self._calibrated.predict_proba(self._rows(X))

    @available_if(lambda self: self._calibrates)
    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X))


class SVC(_WithProbabilities):
    """A drop-in for ``sklearn.svm.SVC``, whose ``certificate_`` proves the fit optimal.

    The parameters and attributes are scikit-learn's. ``tol`` is the relative duality gap, ``max_iter`` counts the
    engine's rounds, and ``shrinking`` has no effect. ``kernel`` may also be an expression or a ``Kernel``.

    ``solver`` and ``formulation`` send the fit through CVXPY. ``multiclass`` is "ovo" or "ovr". ``time_limit`` is in
    seconds. ``constraints`` and ``penalty`` are as for ``Problem``.
    """

    _loss = "hinge"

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
        self._keep(locals())


class NuSVC(_WithProbabilities):
    """A drop-in for ``sklearn.svm.NuSVC``, with the other parameters of our ``SVC``. Class weights count as repeats."""

    _loss = "nu-hinge"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        self._keep(locals())
