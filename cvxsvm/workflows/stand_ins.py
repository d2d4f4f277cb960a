"""What a scikit-learn scorer is handed in place of an estimator, where the predictions are already made."""

from collections.abc import Callable
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from cvxsvm.arrays import Array


class _HeldOut(BaseEstimator):
    """Answers for the rows ``X`` from what was computed, and for anything else by a real fit."""

    def __init__(self, X: Any, predicted: Array, fitted: Callable[[], Any] | None = None) -> None:
        self.X, self.predicted, self.fitted = X, predicted, fitted and cache(fitted)
        self.asked: set[str] = set()  # The methods that have been called.

    def predict(self, X: Any) -> Array:
        self.asked.add("predict")
        return self.predicted if X is self.X else self.__getattr__("predict")(X)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not vars(self).get("fitted"):
            raise AttributeError(f"An SVM in a search has no {name}.")
        return getattr(vars(self)["fitted"](), name)


class HeldOutNumbers(RegressorMixin, _HeldOut):
    pass


class HeldOutClasses(ClassifierMixin, _HeldOut):
    def __init__(
        self,
        classes: Array,
        X: Any,
        predicted: Array,
        decisions: Array,
        fitted: Callable[[], Any] | None,
        probabilities: Array | None = None,
    ) -> None:
        super().__init__(X, predicted, fitted)
        self.classes_, self.decisions, self.probabilities = classes, decisions, probabilities

    def decision_function(self, X: Any) -> Array:
        self.asked.add("decision_function")
        return self.decisions if X is self.X else self.__getattr__("decision_function")(X)

    @available_if(lambda self: self.probabilities is not None)
    def predict_proba(self, X: Any) -> Array | None:
        self.asked.add("predict_proba")
        return self.probabilities if X is self.X else self.__getattr__("predict_proba")(X)
