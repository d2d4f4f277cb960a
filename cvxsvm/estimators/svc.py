"""The drop-in SVC and NuSVC."""

from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cvxsvm.arrays import Array
from cvxsvm.estimators.classifier import Classifier
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL


class WithProbabilities(Classifier):
    probability: Any
    class_weight: Any
    random_state: Any

    @property
    def _calibrates(self) -> bool:
        return isinstance(self.probability, bool | np.bool_ | int) and bool(self.probability)

    def _calibration(self) -> dict[str, Any]:
        return {"probability": True, "seed": check_random_state(self.random_state)} if self._calibrates else {}

    def _sigmoids(self) -> Array:
        check_is_fitted(self, "model_")
        return np.zeros((0, 2)) if self.model_.sigmoids is None else self.model_.sigmoids

    @property
    def probA_(self) -> Array:
        return self._sigmoids()[:, 0]

    @property
    def probB_(self) -> Array:
        return -self._sigmoids()[:, 1]  # LIBSVM's f is positive for the other class.

    @available_if(lambda self: self._calibrates)
    def predict_proba(self, X: Any) -> Array:
        """A sigmoid for each pair of classes on cross-validated decisions, coupled as in LIBSVM."""
        X = self._rows(X)
        if self.model_.sigmoids is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False.")
        return self.model_.probabilities(self.model_.decisions(X))

    @available_if(lambda self: self._calibrates)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):  # A class with no weight has the probability 0.
            return np.log(self.predict_proba(X))


class SVC(WithProbabilities):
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


class NuSVC(WithProbabilities):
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
