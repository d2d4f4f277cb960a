"""How good predictions are. The figures are scikit-learn's, under the names of its scorers."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import metrics

from cvxsvm.arrays import Array
from cvxsvm.model import Model
from cvxsvm.workflows.scorers import labels_for, scored
from cvxsvm.workflows.stand_ins import HeldOutClasses, HeldOutNumbers


def of_classes(model: Model, truth: Array, predicted: Array, scores: Array, chances: Array | None) -> dict[str, Any]:
    """Classes are positions in ``model.classes``, and a later position is a label that the model does not know.

    ``scores`` are as from ``decision_function``, and ``chances`` are the probabilities.
    """
    known, counts = np.arange(len(model.classes)), np.bincount(truth, minlength=len(model.classes))
    every = np.union1d(known, truth)
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        truth, predicted, labels=every, average=None, zero_division=np.nan
    )
    familiar = truth < len(known)
    confusion = np.zeros((len(known), len(known)), dtype=int)
    if familiar.any():
        confusion = metrics.confusion_matrix(truth[familiar], predicted[familiar], labels=known)
    found: dict[str, Any] = {
        "accuracy": float(np.mean(truth == predicted)),
        "baseline_accuracy": float(counts.max() / len(truth)),
        "balanced_accuracy": float(np.nanmean(recall)),
        "recall_per_class": recall[: len(known)].tolist(),
        "precision_per_class": precision[: len(known)].tolist(),
        "confusion": confusion.tolist(),
    }
    if not familiar.all():
        return found
    seen = np.flatnonzero(counts)
    if len(seen) > 1 and scores.ndim == 1:
        found["roc_auc"] = float(metrics.roc_auc_score(truth, scores))
    elif len(seen) > 1:
        ranking = (scores if chances is None else chances)[:, seen]
        found["roc_auc_ovr"] = float(metrics.roc_auc_score(truth[:, None] == seen, ranking))
    if chances is not None:
        found["neg_log_loss"] = -float(metrics.log_loss(truth, chances, labels=known))
    labels = labels_for(model.training.get("scoring", ""), model.classes)
    stand_in = HeldOutClasses(labels, truth, labels[predicted], scores, None, chances)
    return _tuned(model, stand_in, labels[truth]) | found


def of_numbers(model: Model, truth: Array, predicted: Array) -> dict[str, Any]:
    found = {"r2": metrics.r2_score(truth, predicted)} if np.ptp(truth) > 0 else {}  # It divides by their variance.
    found["neg_root_mean_squared_error"] = -metrics.root_mean_squared_error(truth, predicted)
    found["neg_mean_absolute_error"] = -metrics.mean_absolute_error(truth, predicted)
    found["baseline_root_mean_squared_error"] = float(truth.std())
    if isinstance(quantile := model.training.get("quantile"), float):
        found["neg_mean_pinball_loss"] = -metrics.mean_pinball_loss(truth, predicted, alpha=quantile)
        found["share_below"] = float(np.mean(truth <= predicted))
    return _tuned(model, HeldOutNumbers(truth, predicted), truth) | found


def _tuned(model: Model, stand_in: Any, truth: Array) -> dict[str, float]:
    """The score that chose the model, where it is one that has a name and these rows give it a value."""
    name = str(model.training.get("scoring"))
    with suppress(ValueError, AttributeError), warnings.catch_warnings(action="ignore"):
        if name in metrics.get_scorer_names() and np.isfinite(
            score := scored(metrics.get_scorer(name), stand_in, truth)
        ):
            return {name: score}
    return {}
