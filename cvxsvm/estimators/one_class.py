"""The drop-in OneClassSVM."""

from typing import Any, Self

from sklearn.base import OutlierMixin

from cvxsvm.arrays import Array, freeze
from cvxsvm.estimators.base import SVM
from cvxsvm.options import DEFAULT_MEMORY, NATIVE_TOL


class OneClassSVM(OutlierMixin, SVM):
    """A drop-in for ``sklearn.svm.OneClassSVM``, with a ``certificate_``. A row on the boundary is an inlier."""

    _loss = "one-class"

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        nu: float = 0.5,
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """``y`` is not used."""
        self._adopt(self._solved(self._problem(X, y, sample_weight)))
        self.offset_ = -self.intercept_
        freeze(self.offset_)
        return self

    def _checked_y(self, y: Any) -> None:
        return None

    def decision_function(self, X: Any) -> Array:
        """Negative for an outlier."""
        X = self._rows(X)
        return self.model_.decisions(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """w·φ(x), which is the decision value plus ``offset_``."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """−1 for an outlier, and 1 for the others."""
        X = self._rows(X)
        return self.model_.predictions(X)
