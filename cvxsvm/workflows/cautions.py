"""What a user should hear beside the verdict. An optimal model can still be a useless one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Function, Precomputed
from cvxsvm.data.matrices import dense, take_rows
from cvxsvm.losses import Kind
from cvxsvm.problem import Problem
from cvxsvm.verifier import VERIFIED

if TYPE_CHECKING:
    from cvxsvm.workflows.predicting import Prediction
    from cvxsvm.workflows.results import Result

_SAMPLE = 2000  # Rows that tell whether a model of many classes beats a constant, without a pass over them all.
_FEW_ROWS = 20  # In fewer, any column may be distinct or large by chance.
_LIKE_THE_MEAN = 0.999  # Of the targets' spread. So large an error leaves R² below 0.002.
_MOSTLY_TIED, _SAME_DECISION = 0.75, 1e-6  # A share of the rows, and what a solver leaves between equal f.
_SWAMPING_SHARE, _SWAMPING_SPREAD = 0.9, 10  # Of all the variance, and times the other columns' usual spread.
_MOST_SWAMPING = 3  # More such columns are a kind of their own, and no accident of units.
_OWN_VALUES, _DENSELY_NUMBERED = 0.9, 2  # An id has a value for most rows, in a range at most twice their number.
_ID_NAME = re.compile(r"(.*[ _.-])?(id|no|nr|index|key)|(?-i:.*[a-z](Id|ID))", re.IGNORECASE)


def cautions_on(result: Result) -> tuple[str, ...]:
    if result.command != "solve" or not result.has_model:
        return ()
    found, problem = _columns(result.problem), result.problem
    if result.verdict == VERIFIED and (constant := _constant(result)):
        found.insert(0, f"On its own training rows, its predictions are no better than {constant}; {_remedy(result)}.")
    elif result.verdict == VERIFIED and (share := _tied_share(result)) > _MOSTLY_TIED:
        found.insert(
            0,
            f"{share:.0%} of the training rows have the same decision value, so their order, and a ROC AUC, would "
            f"rest on rounding; {_remedy(result)}.",
        )
    sigmoids = result.model.sigmoids
    if result.calibrates and sigmoids is None:
        found.append("The time limit was reached before the probabilities were found, so the model has none.")
    if sigmoids is not None and len(problem.pairs) == 1 and sigmoids[0, 0] == 0:
        found.append("On held-out rows the decisions did not tell the classes apart, so every row has one probability.")
    return tuple(found)


def caution_on_search(result: Result, accuracy: float) -> tuple[str, ...]:
    """``accuracy`` is the best over held-out rows."""
    totals = np.bincount(result.problem.codes, result.problem.sample_weights)
    useless = accuracy <= totals.max() / totals.sum() and (result.problem.class_weights == 1).all()
    return (f"On held-out rows, no setting is more accurate than a constant; {_remedy(result)}.",) if useless else ()


def caution_on_test(result: Result, test: Prediction) -> tuple[str, ...]:
    problem, metrics = result.problem, test.metrics
    if "confusion" in metrics and test.predicts is Kind.CLASSES:
        # Class weights may give up accuracy on purpose, so a constant must be as good on both counts.
        classes = int(np.count_nonzero(~np.isnan(metrics["recall_per_class"])))
        useless = metrics["accuracy"] <= metrics["baseline_accuracy"] and classes > 1
        useless &= metrics["balanced_accuracy"] <= 1 / max(classes, 1) or bool(np.ptp(problem.costs) == 0)
    else:
        useless = metrics.get("r2", 1) <= 0 and "share_below" not in metrics
    return (f"On the test rows, its predictions are no better than a constant; {_remedy(result)}.",) if useless else ()


def _constant(result: Result) -> str | None:
    """The constant that does as well, in words."""
    problem, task = result.problem, result.tasks[0]
    if problem.loss.kind is Kind.OUTLIERS or task.decisions is None:
        return None
    if problem.loss.kind is Kind.NUMBERS:
        y, weights = task.y[task.once], problem.costs[task.rows[task.once]]
        spread = np.sqrt(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        # A quantile is meant to lie away from the mean.
        flat = (
            np.ptp(task.decisions) == 0 if "quantile" in problem.loss.options else task.rmse >= _LIKE_THE_MEAN * spread
        )
        return "a constant" if flat and spread > 0 else None
    rows = np.flatnonzero(problem.costs)
    if len(result.tasks) == 1:
        predicted = problem.pairs[0, (task.decisions > 0).astype(int)]
    else:
        rows = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
        predicted = result.model.codes(take_rows(problem.X, rows))
    codes, costs = problem.codes[rows], problem.costs[rows]
    totals, right = np.bincount(codes, costs), np.bincount(codes, costs * (predicted == codes))
    if right.sum() > totals.max():
        return None
    return f"the constant answer {problem.classes[np.argmax(totals)].tolist()!r}"


def _tied_share(result: Result) -> float:
    """Of the rows of two classes, those at the commonest f. That is a margin, where w = 0 on all but a few columns."""
    task = result.tasks[0]
    if len(result.tasks) > 1 or task.loss.kind is not Kind.CLASSES or len(task.rows) < _FEW_ROWS or not task.linear:
        return 0.0
    assert task.decisions is not None
    return float(np.mean(np.abs(task.decisions - np.median(task.decisions)) < _SAME_DECISION))


def _remedy(result: Result) -> str:
    problem = result.problem
    sizes, choices = np.bincount(problem.codes, problem.costs), []
    if problem.loss.kind is Kind.CLASSES and sizes.max() > 2 * sizes[sizes > 0].min():
        choices.append("--class-weight balanced")
    if problem.preparation.scale == "none" and not isinstance(problem.kernel, Precomputed):
        choices.append("--scale standard")
    if problem.loss.options.get("epsilon"):
        choices.append("a smaller --epsilon")
    choices += ["--kernel rbf"] if problem.linear else []
    *first, last = *choices, "other settings" if "scoring" in result.model.training else "`cvxsvm tune`"
    return f"try {', '.join(first)} or {last}" if first else f"try {last}"


def _columns(problem: Problem) -> list[str]:
    """Of an id that is taken for a feature, and of a column that dwarfs the others."""
    preparation, (rows, width) = problem.preparation, problem.X.shape
    if rows < _FEW_ROWS or width < 2 or isinstance(problem.kernel, Precomputed | Function):
        return []
    variances, names, ids = _variances(problem.X), problem.feature_names, []
    if problem.origin is not None and preparation.inputs is not None:
        starts = np.cumsum([0, *(len(each.features) for each in preparation.inputs)])
        for start, each, column in zip(starts, preparation.inputs, problem.origin.examples.inputs):
            dwarfs = preparation.scale == "none" and variances[start] > _SWAMPING_SHARE * variances.sum()
            if _is_id(each.name, column.values, named=each.categories is not None, dwarfs=dwarfs):
                ids.append(each.name)
                variances[start] = 0
    found = [
        f"The column {name!r} looks like an id, and is used as a feature; --id {name!r} keeps it out." for name in ids
    ]
    return found + (_swamping(variances, names) if preparation.scale == "none" else [])


def _swamping(variances: Array, names: Sequence[str] | None) -> list[str]:
    """The fewest columns that hold nearly all the variance, if each of them dwarfs most others."""
    order = np.argsort(-variances)[: np.count_nonzero(variances)]
    count = 1 + int(np.searchsorted(np.cumsum(variances[order]), _SWAMPING_SHARE * variances.sum()))
    if count > min(len(order) // 2, _MOST_SWAMPING):
        return []
    times = np.sqrt(variances[order[count - 1]] / np.median(variances[order[count:]]))
    listed = " and ".join(repr(names[at]) if names else str(at + 1) for at in order[:count])
    subject = f"The column {listed} spreads" if count == 1 else f"The columns {listed} spread"
    swamps = f"{subject} {times:,.0f} times as far as most others, which are swamped"
    return [f"{swamps}; --scale standard evens them out."] if times >= _SWAMPING_SPREAD else []


def _is_id(name: str, values: Array, *, named: bool, dwarfs: bool) -> bool:
    """``named`` says that the values are codes of text."""
    if not named and (values[:_FEW_ROWS] % 1).any():
        return False
    if len(np.unique(values)) < _OWN_VALUES * len(values):
        return False
    if named or _ID_NAME.fullmatch(name):
        return True
    # Without a name to go by, it must count the rows, or be a number far larger than any measurement beside it.
    whole = not (values % 1).any()
    unnamed = name == "column 1"
    return whole and (np.ptp(values) < _DENSELY_NUMBERED * len(values) or (unnamed and dwarfs))


def _variances(X: Matrix) -> Array:
    if not sparse.issparse(X):
        return X[:: max(len(X) // (10 * _SAMPLE), 1)].var(axis=0)
    means = dense(X.mean(axis=0))
    return np.maximum(dense((X * X).mean(axis=0)) - means**2, 0)
