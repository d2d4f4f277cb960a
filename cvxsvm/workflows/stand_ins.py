"""What a scikit-learn scorer is handed during a search."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from cvxsvm.arrays import Array


class _HeldOut(BaseEstimator):
    """Answers for a fold's test rows from what the search computed, and for anything else by a real fit."""

    def __init__(self, X: Any, predicted: Array, fitted: Callable[[], Any] | None = None) -> None:
        self.X, self.predicted, self.fitted = X, predicted, fitted and cache(fitted)

    def predict(self, X: Any) -> Array:
        return self.predicted if X is self.X else self.__getattr__("predict")(X)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not vars(self).get("fitted"):
            raise AttributeError(f"An SVM in a search has no {name}.")
        return getattr(vars(self)["fitted"](), name)


class HeldOutNumbers(RegressorMixin, _HeldOut):
    pass


class HeldOutClasses(ClassifierMixin, _HeldOut):
    def __init__(self, classes: Array, X: Any, predicted: Array, decisions: Array, fitted: Callable[[], Any] | None):
        super().__init__(X, predicted, fitted)
        self.classes_, self.decisions = classes, decisions

    def decision_function(self, X: Any) -> Array:
        return self.decisions if X is self.X else self.__getattr__("decision_function")(X)
