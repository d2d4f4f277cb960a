"""Ridge regression on the labels ±1, which is the squared loss, and how it differs from the SVM on the same data."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Precomputed
from cvxsvm.errors import InputError
from cvxsvm.options import CVXPY_TOL, time_left
from cvxsvm.problem import Problem
from cvxsvm.solvers.registry import DEFAULT
from cvxsvm.verifier import worst_verdict
from cvxsvm.workflows.results import Result
from cvxsvm.workflows.solving import solve

# Six fits must stay a side job. Every row matters to ridge regression, so under a kernel it needs an n × n matrix.
_MOST_ROWS, _MOST_KERNEL_ROWS = 14_000, 1400
_TRAINING_SHARE, _FEWEST_TO_SPLIT = 0.7, 20
_OUTLIERS, _FLIPPED = 0.05, 0.15  # Shares of the training rows.
_DISTANCE = 10.0  # By which outliers move, in distances between the classes' means.


@dataclass(frozen=True, eq=False)
class RidgeFit:
    verdict: str
    gap: float
    objective: float  # Σsᵢ(yᵢ − f(xᵢ))² + ‖w‖²/(2C)
    weights: Array | None  # Under the linear kernel.
    intercept: float
    decisions: Array = field(repr=False)  # f on the rows that take part.


def ridge(problem: Problem, solver: str = DEFAULT, *, tol: float = CVXPY_TOL) -> RidgeFit:
    """The squared loss on the labels ±1 of two classes, with its objective divided by C."""
    if not (problem.loss.has_margins and problem.plain and len(problem.pairs) == 1):
        raise InputError("This needs two classes, a C and no added constraints; for numbers, use loss='squared'.")
    signs = np.where(problem.codes == problem.pairs[0, 1], 1.0, -1.0)
    result = solve(_on(problem, problem.X, signs, problem.costs, "squared"), solver, tol=tol)
    fit = result.tasks[0]
    assert fit.intercept is not None and fit.decisions is not None
    return RidgeFit(result.verdict, result.gap, fit.objective / problem.C, fit.weights, fit.intercept, fit.decisions)


def _on(problem: Problem, X: Matrix, signs: Array, costs: Array, loss: str) -> Problem:
    """With the kernel and the C of ``problem``."""
    return Problem(
        X,
        signs,
        problem.kernel,
        problem.C,
        loss=loss,
        intercept=problem.intercept,
        sample_weight=costs,
        memory=problem.memory,
        copy_rows=False,
    )


@dataclass(frozen=True, kw_only=True)
class Row:
    data: str
    method: str
    hinge: float  # Mean losses on the training rows.
    square: float
    accuracy: float  # On clean rows that were held out.
    rows_that_matter: int
    changed: float | None  # The share of those rows predicted differently than after clean training.


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison:
    rows: tuple[Row, ...]
    verdict: str  # The worst of its fits.
    gap: float
    notes: tuple[str, ...]
    margins: dict[str, Array] = field(repr=False)  # Of each method's clean fit.


def hinge_against_ridge(problem: Problem, deadline: float) -> Comparison:
    """Train both on clean data, with outliers and with flipped labels, and test on rows that were left clean."""
    used, signs = _sample(problem)
    count = int(_TRAINING_SHARE * len(used)) if len(used) >= _FEWEST_TO_SPLIT else len(used)
    test = slice(count if count < len(used) else 0, None)
    costs = np.where(np.arange(len(used)) < count, problem.costs[used], 0.0)
    rows: list[Row] = []
    fits: list[Result] = []
    clean: dict[str, tuple[Array, Array]] = {}  # Each method's predictions and margins.
    for name, X, y in _spoilt(problem, used, signs, count):
        for method, loss in (("SVM", "hinge"), ("ridge", "squared")):
            left = time_left(deadline - time.monotonic())
            fits.append(solve(_on(problem, X, y, costs, loss), tol=CVXPY_TOL, time_limit=left))
            decisions = fits[-1].model.decision_function(X)
            predicted, margins = decisions[test] > 0, (decisions * y)[:count]
            row = Row(
                data=name,
                method=method,
                hinge=float(np.average(np.maximum(1 - margins, 0), weights=costs[:count])),
                square=float(np.average((1 - margins) ** 2, weights=costs[:count])),
                accuracy=float(np.mean(predicted == (signs[test] > 0))),
                rows_that_matter=len(fits[-1].support),
                changed=float(np.mean(predicted != clean[method][0])) if method in clean else None,
            )
            rows.append(row)
            clean.setdefault(method, (predicted, margins))
    verdict, gap = worst_verdict(fit.verdict for fit in fits), max(fit.gap for fit in fits)
    tested = f"{len(used) - count:,} others" if count < len(used) else "the same rows"
    notes = (
        f"Both are trained on {count:,} rows{' of the first task' if len(problem.pairs) > 1 else ''} "
        f"with ρ = 1/(2C), and tested on {tested}, left clean. "
        f"Outliers are {_OUTLIERS:.0%} of the rows, of the positive class, moved far out on their own side; "
        f"{_FLIPPED:.0%} of the labels are flipped.",
        f"Ridge regression is the squared loss. The verdict on these fits is {verdict} (worst gap {gap:.1e}).",
    )
    margins_of = {method: margins for method, (_, margins) in clean.items()}
    return Comparison(rows=tuple(rows), verdict=verdict, gap=gap, notes=notes, margins=margins_of)


def _sample(problem: Problem) -> tuple[Array, Array]:
    """Rows of the first task and their signs, shuffled so that every stretch has both classes in proportion."""
    task = problem.task(0)
    shuffled, turn = np.random.default_rng(0).permutation(len(task)), np.empty(len(task))
    for side in (shuffled[task.signs[shuffled] > 0], shuffled[task.signs[shuffled] < 0]):
        turn[side] = np.arange(len(side)) / len(side)
    narrow = problem.linear and problem.X.shape[1] <= _MOST_KERNEL_ROWS
    order = np.argsort(turn, kind="stable")[: _MOST_ROWS if narrow else _MOST_KERNEL_ROWS]
    return task.rows[order], task.signs[order]


def _spoilt(problem: Problem, used: Array, signs: Array, count: int) -> Iterator[tuple[str, Array, Array]]:
    precomputed = isinstance(problem.kernel, Precomputed)
    X = problem.rows_against(used, used)
    yield "clean", X, signs
    if not precomputed:
        positive = signs > 0
        away = X.T @ np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
        moved = np.zeros(len(used))
        moved[np.flatnonzero(positive[:count])[: max(1, round(_OUTLIERS * count))]] = _DISTANCE
        yield "outliers", X + sparse.csr_array(moved[:, None]) @ sparse.csr_array(away[None, :]), signs
    flipped = signs.copy()
    flipped[2 : 2 + max(1, round(_FLIPPED * count))] *= -1  # The first two keep one row of each class.
    yield "flipped labels", X, flipped
