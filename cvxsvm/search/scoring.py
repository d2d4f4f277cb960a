"""The score of one fold's held-out predictions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.multiclass import REST, class_scores
from cvxsvm.search.folds import Search

# Given C, γ and the training rows, a fitted estimator for scorers that want more than held-out predictions.
Refit = Callable[[float, float | None, Array], Any]


def scorer_for(scoring: Any) -> Any:
    """None for accuracy, which needs no scorer."""
    if scoring is None or scoring == "accuracy":
        return None
    from sklearn.metrics import get_scorer, get_scorer_names

    if not callable(scoring) and scoring not in get_scorer_names():
        raise InputError(
            f"{scoring!r} is not a scikit-learn scorer, such as accuracy, balanced_accuracy, f1_macro or roc_auc."
        )
    return get_scorer(scoring)


def fold_score(
    search: Search, where: tuple[int, int, int], tallied: Array, scorer: Any, break_ties: bool, refit: Refit | None
) -> float:
    problem, (train, test) = search.problem, search.splits[where[2]]
    by_votes = problem.pairs[0, 0] != REST
    predicted = class_scores(tallied, by_votes, break_ties).argmax(axis=1)
    weights = problem.sample_weights[test]
    if scorer is None:
        return float(weights @ (predicted == problem.codes[test]) / weights.sum()) if weights.any() else np.nan
    from cvxsvm.search.held_out import HeldOut

    X = problem.rows_against(test, train)
    decisions = tallied[1][:, 1] if len(problem.classes) == 2 else class_scores(tallied, by_votes)
    fitted = (lambda: refit(search.Cs[where[0]], search.gammas[where[1]], train)) if refit else None
    # Scorers such as f1 take the label 1 as positive, so where there is none, the later class stands for it.
    binary = len(problem.classes) == 2 and getattr(scorer, "_kwargs", {}).get("average") == "binary"
    classes = (
        np.arange(2)
        if binary and "pos_label" not in scorer._kwargs and 1 not in problem.classes.tolist()
        else problem.classes
    )
    stand_in = HeldOut(classes, X, classes[predicted], decisions, fitted)
    metric = getattr(scorer, "_score_func", scorer)
    weighted = (problem.sample_weights != 1).any() and "sample_weight" in inspect.signature(metric).parameters
    try:
        return float(
            scorer(stand_in, X, classes[problem.codes[test]], **{"sample_weight": weights} if weighted else {})
        )
    except (ValueError, AttributeError) as error:
        hint = "; with many classes, try balanced_accuracy or f1_macro" if len(classes) > 2 else ""
        raise InputError(f"The scorer cannot be used on these data ({str(error).splitlines()[0]}){hint}.") from error
