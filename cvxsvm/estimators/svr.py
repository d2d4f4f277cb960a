"""The drop-in SVR and NuSVR."""

from typing import Any

from sklearn.base import RegressorMixin

from cvxsvm.arrays import Array
from cvxsvm.estimators.base import SVM
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL
from cvxsvm.workflows.results import Result, Summary


class Regressor(RegressorMixin, SVM):
    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return self.model_.predictions(X)


class SVR(Regressor):
    """A drop-in for ``sklearn.svm.SVR``, with a ``certificate_``. The parameters that it adds are those of ``SVC``."""

    _loss = "epsilon"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        tol: float = NATIVE_TOL,
        cache_size: float = DEFAULT_MEMORY,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str | None = None,
        formulation: str | None = None,
        time_limit: float | None = None,
        constraints: Any = None,
        penalty: Any = None,
    ) -> None:
        self._keep(locals())


class NuSVR(Regressor):
    """A drop-in for ``sklearn.svm.NuSVR``, with a ``certificate_``. ``epsilon_`` is half the width of its tube."""

    _loss = "nu-epsilon"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = NATIVE_TOL,
        cache_size: float = DEFAULT_MEMORY,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str | None = None,
        formulation: str | None = None,
        time_limit: float | None = None,
        constraints: Any = None,
        penalty: Any = None,
    ) -> None:
        self._keep(locals())

    def _describe(self, result: Result, summary: Summary) -> None:
        super()._describe(result, summary)
        self.epsilon_ = result.epsilon
