"""Ridge regression, and how it differs from the SVM on the same data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.data.kernels import Precomputed
from cvxsvm.errors import InputError
from cvxsvm.options import CVXPY_TOL, SOLVERS_SHARE, Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.registry import DEFAULT, solver_name
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.verifier import Check, verdict
from cvxsvm.verifier import ridge as reference

_MOST_ROWS = {True: 1000, False: 10_000}  # By whether an n × n matrix is needed.
_OUTLIERS, _FLIPPED, _DISTANCE = 0.05, 0.15, 10.0


@dataclass(frozen=True, eq=False)
class RidgeFit:
    objective: float
    weights: Array | None  # Under the linear kernel.
    intercept: float
    decisions: Array = field(repr=False)  # f on the rows that take part.
    check: Check
    reservations: tuple[Check, ...] = ()  # On a kernel that had to be mended.

    @property
    def verdict(self) -> str:
        return verdict.of_check(self.check, self.reservations)


def ridge(problem: Problem, solver: str = DEFAULT, *, tol: float = CVXPY_TOL) -> RidgeFit:
    """Ridge regression on the labels ±1 with ρ = 1/(2C), through CVXPY, checked against its closed form."""
    if (solver := solver_name(solver)) == NATIVE or not problem.plain:
        raise InputError("Ridge regression needs a CVXPY solver, and takes no added constraints.")
    task, options = problem.task(), Options.start(tol, None, problem.memory)
    kernel = isinstance(task.gram, KernelGram)
    check_square_fits(len(task) if kernel else min(problem.X.shape), options.memory, "Ridge regression")
    solution, check = _through_cvxpy(task, solver, options)
    if solution is None or task.gram.mended:  # A mended matrix is nearly singular, which inflates a solver's α.
        solution = reference.closed_form(task)
    value, decisions = reference.objective(task, solution)
    intercept = task.users_intercept(solution.weights, solution.intercept)
    reservations = tuple(reference.on_kernel_as_given(task, solution, tol))
    return RidgeFit(value, None if kernel else solution.weights, intercept, decisions, check, reservations)


def _through_cvxpy(task: Task, solver: str, options: Options) -> tuple[Solution | None, Check]:
    from cvxsvm.formulations import least_squares
    from cvxsvm.solvers.cvxpy.calling import call

    solution = call(least_squares(task), solver, options, SOLVERS_SHARE * options.tol).solution
    return solution, reference.matches_closed_form(task, solution, options.tol)


@dataclass(frozen=True)
class Row:
    data: str
    method: str
    hinge: float  # Mean losses on the training rows.
    square: float
    accuracy: float  # On clean rows that were held out.
    rows_that_matter: int
    changed: float | None  # The share of those rows predicted differently than after clean training.


@dataclass(frozen=True, eq=False)
class Comparison:
    rows: tuple[Row, ...]
    check: Check
    notes: tuple[str, ...]
    margins: dict[str, Array] = field(repr=False)  # Of each method's clean fit.


def hinge_against_ridge(problem: Problem, solver: str, options: Options) -> Comparison:
    """Train both on clean data, with outliers and with flipped labels, and test on rows that were left clean."""
    whole, random = problem.task(0), np.random.default_rng(0)
    square = isinstance(whole.gram, KernelGram) or problem.X.shape[1] > _MOST_ROWS[True]
    order = random.permutation(len(whole))
    # Each class's rows in turn, so that every stretch of the order has both in proportion.
    turn = np.empty(len(whole))
    for side in (order[whole.signs[order] > 0], order[whole.signs[order] < 0]):
        turn[side] = np.arange(len(side)) / len(side)
    order = np.argsort(turn, kind="stable")[: _MOST_ROWS[square] * 10 // 7]
    count = len(order) * 7 // 10 if len(order) >= 20 else len(order)
    used, signs = whole.rows[order], whole.signs[order]
    test = np.arange(count if count < len(order) else 0, len(order))
    rows, check = [], None
    margins: dict[str, Array] = {}
    clean: dict[str, Array] = {}
    for name, X, y in _spoilt(problem, used, signs, count):
        weights = np.where(np.arange(len(used)) < count, problem.costs[used], 0.0)
        spoilt = problem.rebuilt(X=X, y=y, kernel=problem.kernel, sample_weight=weights, class_weight=None, origin=None)
        task = spoilt.task()
        check = check or _through_cvxpy(task, solver, options)[1]
        svm = Native(task).solve(options).certificate
        assert svm is not None
        for method, solution in (("SVM", svm.solution), ("ridge", reference.closed_form(task))):
            lifted = (
                solution.weights
                if not isinstance(task.gram, KernelGram)
                else np.pad(solution.weights, (0, len(used) - count))
            )
            decisions = spoilt.gram.scores(lifted) + solution.intercept
            own, predicted = (decisions * y)[:count], decisions[test] > 0
            matter = np.count_nonzero(svm.multipliers if method == "SVM" else np.abs(1 - own) > 1e-9)
            changed = float(np.mean(predicted != clean[method])) if method in clean else None
            losses = (float(np.average(loss, weights=task.costs)) for loss in (np.maximum(1 - own, 0), (1 - own) ** 2))
            rows.append(
                Row(
                    name,
                    method,
                    next(losses),
                    next(losses),
                    float(np.mean(predicted == (signs[test] > 0))),
                    int(matter),
                    changed,
                )
            )
            clean.setdefault(method, predicted)
            margins.setdefault(method, own)
    assert check is not None
    tested = f"{len(test):,} others, left clean" if count < len(order) else "the same rows, left clean"
    notes = (
        f"Both are trained on {count:,} rows{' of the first task' * (len(problem.pairs) > 1)} "
        f"with ρ = 1/(2C), and tested on {tested}. "
        f"Outliers are {_OUTLIERS:.0%} of the rows, of the positive class, moved far out on their own side; "
        f"{_FLIPPED:.0%} of the labels are flipped.",
        f"Ridge regression through {solver} {'matches' if check.holds else 'does NOT match'} "
        f"its closed form ({check.value:.1e}).",
    )
    return Comparison(tuple(rows), check, notes, margins)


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
