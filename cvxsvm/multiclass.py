"""From many classes to two-class tasks, and from the tasks' decisions back to a class."""

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array

STRATEGIES = ("ovo", "ovr")
REST = -1
_FEW_CLASSES = 64  # With more, a dense table of tasks and classes costs more than a sparse one.


def pairings(present: Array, strategy: str) -> Array:
    """A row (negative class, positive class) for each task. Two classes are the case of one task."""
    if strategy == "ovr" and len(present) > 2:
        return np.column_stack([np.full(len(present), REST), present])
    return present[np.argwhere(present[:, None] < present)]


def tasks_of_classes(pairs: Array, classes: int) -> Array:
    """A line for each class, with the numbers of the tasks that its rows are in, if it is in any."""
    if pairs[0, 0] == REST:
        return np.broadcast_to(np.arange(len(pairs)), (classes, len(pairs)))
    sides = pairs.ravel()
    order = sides.argsort(kind="stable").reshape(-1, np.count_nonzero(sides == sides[0]))
    tasks = np.zeros((classes, order.shape[1]), dtype=int)
    tasks[sides[order[:, 0]]] = order // 2
    return tasks


def tallies(decisions: Array, pairs: Array, classes: int) -> Array:
    """For each row and class: its votes, its summed decisions, and its tasks. Tallies of different tasks add up."""
    task, side = np.nonzero(pairs != REST)
    own = pairs[task, side]
    if classes <= _FEW_CLASSES:
        signs = np.zeros((len(pairs), classes))
        signs[task, own] = 2 * side - 1
    else:
        signs = sparse.csr_array((2.0 * side - 1, (task, own)), shape=(len(pairs), classes))
    tallied = np.empty((3, len(decisions), classes))
    tallied[2] = played = np.bincount(own, minlength=classes)
    # An exact zero gives each side half a vote.
    tallied[0], tallied[1] = (played + np.sign(decisions) @ signs) / 2, decisions @ signs
    return tallied


def class_scores(tallied: Array, by_votes: bool, break_ties: bool = True) -> Array:
    """A score for each class, largest for the one predicted. A class that is in no task scores below all others.

    Votes gain less than ⅓ from the summed decisions, so that ties do not go by the labels' names.
    """
    votes, summed, played = tallied
    scores = votes + break_ties * summed / (np.abs(summed) + 1) / 3 if by_votes else summed
    return scores if played[:1].all() else np.where(played > 0, scores, scores.min(axis=1, keepdims=True) - 1)


def winners(decisions: Array, pairs: Array, classes: int, break_ties: bool = True) -> Array:
    if len(pairs) == 1:
        return pairs[0, (decisions[:, 0] > 0).astype(int)]
    return class_scores(tallies(decisions, pairs, classes), pairs[0, 0] != REST, break_ties).argmax(axis=1)


@np.errstate(all="ignore")
def sure_winners(decisions: Array, errors: Array, pairs: Array, classes: int) -> tuple[Array, Array]:
    """The winners, and which of them no errors of that size could change."""
    codes = winners(decisions, pairs, classes)
    if pairs[0, 0] == REST:
        won = pairs[:, 1] == codes[:, None]
        best_rival = np.where(won, -np.inf, decisions + errors).max(axis=1)
        return codes, best_rival < np.where(won, decisions - errors, np.inf).min(axis=1)
    side = (pairs[:, 1] == codes[:, None]).astype(np.int8) - (pairs[:, 0] == codes[:, None])
    wins_its_own_tasks = ((side * decisions > errors) | (side == 0)).all(axis=1)
    return codes, wins_its_own_tasks & side.any(axis=1)
