"""Scoring predictions that are already made, with any of scikit-learn's scorers and through their public interface."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.workflows.stand_ins import HeldOutClasses

# These take the label 1 as the positive one.
_OF_THE_POSITIVE_CLASS = "f1", "precision", "recall", "jaccard", "average_precision"


def labels_for(scoring: str, classes: Array) -> Array:
    """What to call the classes. Where a scorer needs a label 1 and there is none, the later class stands for it."""
    renamed = scoring in _OF_THE_POSITIVE_CLASS and len(classes) == 2 and 1 not in classes.tolist()
    return np.arange(2) if renamed else classes


def scored(scorer: Any, stand_in: Any, y: Array, weights: Array | None = None) -> float:
    """The weights are used if the scorer takes any."""
    if weights is not None and (weights != 1).any():
        try:
            return float(scorer(stand_in, stand_in.X, y, sample_weight=weights))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
    return float(scorer(stand_in, stand_in.X, y))


def needs_of(scorer: Callable[..., Any], labels: Array) -> set[str]:
    """Which of predict, decision_function and predict_proba a scorer calls, as a trial on made-up answers shows.

    If the trial fails, it may need any decision. It needs probabilities only if it fails without them.
    """
    codes = np.arange(2 * len(labels)) % len(labels)
    scores = np.eye(len(labels))[codes]
    for probabilities in (None, (scores + 1) / (len(labels) + 1)):
        decisions = scores[:, 1] - 1 / 2 if len(labels) == 2 else scores
        trial = HeldOutClasses(labels, scores, labels[codes], decisions, None, probabilities)
        try:
            scorer(trial, trial.X, labels[codes])
        except Exception:  # A scorer of the user's own may ask anything of these rows, which are not theirs.
            continue
        return trial.asked
    return {"predict", "decision_function"}
