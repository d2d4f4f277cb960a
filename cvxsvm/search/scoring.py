"""The score of one fold's held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind, Loss
from cvxsvm.multiclass import REST, class_scores
from cvxsvm.problem import Problem
from cvxsvm.search.folds import TALLIES, Search, Split

# Given C, γ and the training rows, a fitted estimator for scorers that want more than held-out predictions.
Refit = Callable[[float, float | None, Array], Any]
_EXAMPLES = {
    Kind.CLASSES: "accuracy, balanced_accuracy, f1_macro or roc_auc",
    Kind.NUMBERS: "r2, neg_mean_absolute_error or neg_root_mean_squared_error",
}


def scorer_for(scoring: Any, loss: Loss) -> tuple[Any, str]:
    """The scorer and its name. Accuracy needs no scorer, and has None."""
    kind = loss.kind
    if scoring is None and "quantile" in loss.options:  # R² would reward a fit for lying near the mean.
        from sklearn.metrics import make_scorer, mean_pinball_loss

        scorer = make_scorer(mean_pinball_loss, greater_is_better=False, alpha=loss.options["quantile"])
        return scorer, "neg_mean_pinball_loss"
    if scoring is None:
        scoring = "r2" if kind is Kind.NUMBERS else "accuracy"
    if scoring == "accuracy" and kind is Kind.CLASSES:
        return None, scoring
    from sklearn.metrics import get_scorer, get_scorer_names

    if not callable(scoring) and scoring not in get_scorer_names():
        raise InputError(f"{scoring!r} is not a scikit-learn scorer, such as {_EXAMPLES[kind]}.")
    return get_scorer(scoring), scoring if isinstance(scoring, str) else "score"


@dataclass(frozen=True, eq=False)
class Scoring:
    scorer: Any  # None for accuracy.
    name: str
    needs: set[str]  # The methods of an estimator that it calls.
    break_ties: bool
    refit: Refit | None

    @classmethod
    def of(cls, scoring: Any, problem: Problem, break_ties: bool, refit: Refit | None) -> Scoring:
        (scorer, name), needs = scorer_for(scoring, problem.loss), {"predict"}
        if scorer is not None and problem.loss.kind is Kind.CLASSES:
            from cvxsvm.workflows.scorers import labels_for, needs_of

            needs = needs_of(scorer, labels_for(name, problem.classes))
        return cls(scorer, name, needs, break_ties, refit)

    @property
    def needs_probabilities(self) -> bool:
        return "predict_proba" in self.needs

    def score(self, search: Search, where: tuple[int, int], split: Split, outcome: Array) -> float:
        """``where`` is the position among the values and the γ. ``outcome`` is that of the split's test rows."""
        problem, (train, test) = search.problem, split
        weights, by_votes = problem.sample_weights[test], problem.pairs[0, 0] != REST
        if np.isnan(outcome).any():
            return np.nan
        if isinstance(problem.y, np.ndarray):
            from cvxsvm.workflows.stand_ins import HeldOutNumbers

            return self._scored(problem, HeldOutNumbers(problem.rows_against(test, train), outcome), problem.y, test)
        predicted = class_scores(outcome[:TALLIES], by_votes, self.break_ties).argmax(axis=1)
        if self.scorer is None:
            return float(weights @ (predicted == problem.codes[test]) / weights.sum()) if weights.any() else np.nan
        from cvxsvm.workflows.scorers import labels_for
        from cvxsvm.workflows.stand_ins import HeldOutClasses

        decisions = outcome[1][:, 1] if len(problem.classes) == 2 else class_scores(outcome[:TALLIES], by_votes)
        value, gamma, labels = search.values[where[0]], search.gammas[where[1]], labels_for(self.name, problem.classes)
        fitted = self.refit and partial(self.refit, value, gamma, train)
        chances = outcome[TALLIES] if search.calibrates else None
        stand_in = HeldOutClasses(
            labels, problem.rows_against(test, train), labels[predicted], decisions, fitted, chances
        )
        return self._scored(problem, stand_in, labels[problem.codes], test)

    def _scored(self, problem: Problem, stand_in: Any, y: Array, test: Array) -> float:
        from cvxsvm.workflows.scorers import scored

        try:
            return scored(self.scorer, stand_in, y[test], problem.sample_weights[test])
        except (ValueError, AttributeError) as error:
            hint = "; with many classes, try balanced_accuracy or f1_macro" if len(problem.classes) > 2 else ""
            hint = f"; try {_EXAMPLES[Kind.NUMBERS]}" if problem.loss.kind is Kind.NUMBERS else hint
            cause = str(error).splitlines()[0]
            raise InputError(f"The scorer cannot be used on these data ({cause}){hint}.") from error
