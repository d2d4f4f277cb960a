"""The drop-in LinearSVC and LinearSVR. scikit-learn's penalise the intercept, and these leave it free on purpose."""

from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from cvxsvm.arrays import Array, freeze
from cvxsvm.errors import InputError
from cvxsvm.estimators.base import SVM
from cvxsvm.estimators.classifier import Classifier
from cvxsvm.estimators.svr import Regressor
from cvxsvm.losses import SCIKIT_LEARNS_NAMES
from cvxsvm.options import NATIVE_TOL
from cvxsvm.workflows.results import Result, Summary


class _Linear(SVM):
    """It keeps w alone, and no training rows."""

    _losses: ClassVar[tuple[str, ...]]
    loss: str
    fit_intercept: bool
    C: float
    constraints: Any

    def _settings(self) -> dict[str, Any]:
        if self.loss not in self._losses:
            raise InputError(f"loss must be {' or '.join(map(repr, self._losses))}, not {self.loss!r}.")
        loss = SCIKIT_LEARNS_NAMES[self.loss]
        return {"loss": loss, "C": self.C, "intercept": self.fit_intercept, "constraints": self.constraints}

    def _describe(self, result: Result, summary: Summary) -> None:
        self.n_iter_, self._sparse = int(summary.rounds.max()), False
        self.intercept_ = self._in_order(result.model.intercepts) if self.fit_intercept else 0.0
        freeze(self.intercept_)


class LinearSVC(_Linear, Classifier):
    """A drop-in for ``sklearn.svm.LinearSVC``, with a ``certificate_``.

    The intercept is not penalised, so ``intercept_scaling`` has no effect; nor have ``dual`` and ``random_state``.
    """

    _losses = "squared_hinge", "hinge"
    penalty: str
    multi_class: str
    class_weight: Any

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        multi_class: str = "ovr",
        class_weight: Any = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        dual: Any = "auto",
        tol: float = NATIVE_TOL,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        solver: str | None = None,
        formulation: str | None = None,
        time_limit: float | None = None,
        constraints: Any = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> dict[str, Any]:
        if self.penalty not in ("l1", "l2"):
            raise InputError(f"penalty must be 'l1' or 'l2', not {self.penalty!r}.")
        if self.multi_class != "ovr":
            raise InputError(f"multi_class must be 'ovr', not {self.multi_class!r}.")
        return super()._settings() | {"norm": self.penalty, "multiclass": "ovr", "class_weight": self.class_weight}

    def _describe(self, result: Result, summary: Summary) -> None:
        self.classes_ = result.problem.classes.copy()
        super()._describe(result, summary)

    def sparsify(self) -> Self:
        """Give ``coef_`` as a sparse matrix from now on."""
        check_is_fitted(self, "model_")
        self._sparse = True
        return self

    def densify(self) -> Self:
        check_is_fitted(self, "model_")
        self._sparse = False
        return self


class LinearSVR(_Linear, Regressor):
    """A drop-in for ``sklearn.svm.LinearSVR``, with a ``certificate_``.

    The intercept is not penalised, so ``intercept_scaling`` has no effect; nor have ``dual`` and ``random_state``.
    """

    _losses = "epsilon_insensitive", "squared_epsilon_insensitive"
    epsilon: float

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        dual: Any = "auto",
        tol: float = NATIVE_TOL,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        solver: str | None = None,
        formulation: str | None = None,
        time_limit: float | None = None,
        constraints: Any = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"epsilon": self.epsilon}

    @property
    def coef_(self) -> Array:
        return super().coef_[0]
