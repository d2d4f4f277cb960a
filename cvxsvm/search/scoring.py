"""The score of one fold's held-out predictions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind, Loss
from cvxsvm.multiclass import REST, class_scores
from cvxsvm.problem import Problem
from cvxsvm.search.folds import Search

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


def fold_score(
    search: Search, where: tuple[int, int, int], outcome: Array, scorer: Any, break_ties: bool, refit: Refit | None
) -> float:
    """``where`` is the position among the values, the γ and the fold."""
    problem, (train, test) = search.problem, search.splits[where[2]]
    weights, by_votes = problem.sample_weights[test], problem.pairs[0, 0] != REST
    if np.isnan(outcome).any():
        return np.nan
    if isinstance(problem.y, np.ndarray):
        from cvxsvm.search.held_out import HeldOutNumbers

        return _scored(problem, scorer, HeldOutNumbers(problem.rows_against(test, train), outcome), problem.y, test)
    predicted = class_scores(outcome, by_votes, break_ties).argmax(axis=1)
    if scorer is None:
        return float(weights @ (predicted == problem.codes[test]) / weights.sum()) if weights.any() else np.nan
    from cvxsvm.search.held_out import HeldOutClasses

    decisions = outcome[1][:, 1] if len(problem.classes) == 2 else class_scores(outcome, by_votes)
    fitted = (lambda: refit(search.values[where[0]], search.gammas[where[1]], train)) if refit else None
    classes = problem.classes
    # Scorers such as f1 take the label 1 as positive, so where there is none, the later class stands for it.
    binary = len(classes) == 2 and getattr(scorer, "_kwargs", {}).get("average") == "binary"
    if binary and "pos_label" not in scorer._kwargs and 1 not in classes.tolist():
        classes = np.arange(2)
    stand_in = HeldOutClasses(classes, problem.rows_against(test, train), classes[predicted], decisions, fitted)
    return _scored(problem, scorer, stand_in, classes[problem.codes], test)


def _scored(problem: Problem, scorer: Any, stand_in: Any, y: Array, test: Array) -> float:
    metric = getattr(scorer, "_score_func", scorer)
    weighted = (problem.sample_weights != 1).any() and "sample_weight" in inspect.signature(metric).parameters
    weights = {"sample_weight": problem.sample_weights[test]} if weighted else {}
    try:
        return float(scorer(stand_in, stand_in.X, y[test], **weights))
    except (ValueError, AttributeError) as error:
        hint = "; with many classes, try balanced_accuracy or f1_macro" if len(problem.classes) > 2 else ""
        hint = f"; try {_EXAMPLES[Kind.NUMBERS]}" if problem.loss.kind is Kind.NUMBERS else hint
        raise InputError(f"The scorer cannot be used on these data ({str(error).splitlines()[0]}){hint}.") from error
