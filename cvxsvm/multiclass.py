"""From many classes to two-class tasks, and from the tasks' decisions back to a class."""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array

STRATEGIES = ("ovo", "ovr")
REST = -1


def pairings(present: Array, strategy: str) -> Array:
    """A row (negative class, positive class) for each task. Two classes are the case of one task."""
    if strategy == "ovr" and len(present) > 2:
        return np.column_stack([np.full(len(present), REST), present])
    return np.array(list(combinations(present, 2)))


def class_scores(decisions: Array, pairs: Array, classes: int, break_ties: bool = True) -> Array:
    """A score for each class, largest for the one predicted. A class that is in no task scores below all others.

    One-vs-one scores are votes, plus less than ⅓ from the summed decisions so that ties do not go by the labels' names.
    """
    tasks = np.arange(len(pairs))
    if pairs[0, 0] == REST:
        scores = np.full((len(decisions), classes), -np.inf)
        scores[:, pairs[:, 1]] = decisions
        return scores
    signs = sparse.csr_array(
        (np.repeat([-1.0, 1.0], len(pairs)), (np.tile(tasks, 2), pairs.T.ravel())), shape=(len(pairs), classes)
    )
    signs = signs.toarray() if classes <= 64 else signs
    played = np.bincount(pairs.ravel(), minlength=classes)
    scores = (played + np.sign(decisions) @ signs) / 2  # An exact zero gives each side half a vote.
    if break_ties:
        summed = decisions @ signs
        scores += summed / (np.abs(summed) + 1) / 3
    scores[:, played == 0] = -1.0
    return scores


def winners(decisions: Array, pairs: Array, classes: int, break_ties: bool = True) -> Array:
    if len(pairs) == 1:
        return pairs[0, (decisions[:, 0] > 0).astype(int)]
    return class_scores(decisions, pairs, classes, break_ties).argmax(axis=1)
