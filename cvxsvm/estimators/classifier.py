"""What the classifiers share: scikit-learn's order of the tasks, and prediction."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from cvxsvm.arrays import Array, Matrix
from cvxsvm.errors import InputError
from cvxsvm.estimators.base import SVM
from cvxsvm.files.libsvm_models import packed
from cvxsvm.multiclass import REST
from cvxsvm.problem import Problem
from cvxsvm.workflows.results import Result, Summary


class Classifier(ClassifierMixin, SVM):
    # For a classifier that does not have them as parameters.
    decision_function_shape = "ovr"
    break_ties = True

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> Problem:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape must be 'ovr' or 'ovo', not {self.decision_function_shape!r}.")
        problem = super()._problem(X, y, sample_weight)
        if len(problem.classes) > 2 and problem.classes.dtype.kind == "f" and (problem.classes % 1).any():
            check_classification_targets(y)
        return problem

    def _describe(self, result: Result, summary: Summary) -> None:
        problem = result.problem
        self.classes_, self.class_weight_ = problem.classes.copy(), problem.class_weights
        super()._describe(result, summary)
        self.model_ = result.model.settling_ties(self.break_ties)
        self.n_iter_ = summary.rounds.astype(np.int32)
        self.n_support_ = np.bincount(problem.codes[self.support_], minlength=len(self.classes_)).astype(np.int32)

    def _dual_table(self, coefficients: Matrix, vector_classes: Array) -> Array:
        if len(self.classes_) > 2 and self.model_.pairs[0, 0] != REST:
            return packed(coefficients, self.model_.pairs, vector_classes, len(self.classes_))
        return super()._dual_table(coefficients, vector_classes)

    def _in_order(self, by_task: Array) -> Array:
        """In scikit-learn's order and sign: with more than two classes, a pair's f is positive for its first class."""
        pairs, classes = self.model_.pairs, len(self.classes_)
        if classes == 2:
            return by_task
        first, second = pairs.T
        rest = first[0] == REST
        table = np.zeros((classes if rest else classes * (classes - 1) // 2, *by_task.shape[1:]))
        if rest:
            table[second] = by_task
        else:
            before = first * (2 * classes - first - 1) // 2  # The pairs whose first class is an earlier one.
            table[before + second - first - 1] = -by_task
        return table

    def decision_function(self, X: Any) -> Array:
        X = self._rows(X)
        decisions, pairs = self.model_.decisions(X), self.model_.pairs
        if self.decision_function_shape == "ovo" and pairs[0, 0] != REST and len(self.classes_) > 2:
            return self._in_order(decisions.T).T
        return self.model_.class_scores(decisions)

    def predict(self, X: Any) -> Array:
        X = self._rows(X)
        return self.classes_[self.model_.codes(X, self.break_ties)]
