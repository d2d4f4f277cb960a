"""Probabilities for a fitted model: a sigmoid for each task, on decisions that were cross-validated."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError, NuOutOfRange
from cvxsvm.jobs import on_this_machine, run_jobs
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.probabilities import fitted_sigmoid
from cvxsvm.problem import Problem, allows
from cvxsvm.solvers.native.held_out import HeldOut
from cvxsvm.solvers.native.whole.stacked import fold_decisions, has_every_class, matrix_of, solve_stack, suits
from cvxsvm.stack import Stack
from cvxsvm.threads import serial_blas
from cvxsvm.workflows.results import Result

if TYPE_CHECKING:
    from collections.abc import Callable

_FOLDS = 5  # As in LIBSVM.
_ROUGH_GAP = 1e-3  # The decisions of one fold and the next differ by far more than this leaves them wrong.


def check_calibrates(problem: Problem) -> None:
    if problem.loss.kind is not Kind.CLASSES:
        raise InputError(f"Probabilities are for classes, and the {problem.loss.name} loss has none.")


def calibrated(result: Result, seed: Any, options: Options, solve: Callable[[Problem, Options], Result]) -> Result:
    """``solve`` refits a problem that the native engine cannot take. At the time limit, the model gets no sigmoids."""
    problem = result.problem
    if not result.has_model or not (result.together or all(task.reached for task in result.tasks)):
        return result
    folds = _folds(problem, seed)
    refitted = _stacked(problem, folds, options) if problem.plain else _refitted(problem, folds, options, solve)
    with on_this_machine():
        numbers, shared = range(len(problem.pairs)), (result, folds, refitted)
        sigmoids = run_jobs(_sigmoid, shared, numbers, options, "tasks calibrated")
    if any(each is None for each in sigmoids):
        return result
    return replace(result, delivered=replace(result.model, sigmoids=np.array(sigmoids)))


def _folds(problem: Problem, seed: Any) -> Array:
    """Each class is shuffled and dealt out in turn. With groups, the groups are."""
    random = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
    if problem.groups is not None:
        return random.permutation(problem.groups.max() + 1)[problem.groups] % _FOLDS
    order, folds = np.lexsort((random.random_sample(len(problem.codes)), problem.codes)), np.empty_like(problem.codes)
    folds[order] = np.arange(len(order)) % _FOLDS
    return folds


def _sigmoid(shared: tuple[Result, Array, Array | None], number: int, options: Options) -> tuple[float, float] | None:
    (result, folds, refitted), problem = shared, shared[0].problem
    if options.expired:
        return None
    rows, positive = problem.rows_of(number), problem.pairs[number, 1]
    if refitted is not None:
        decisions: Array | None = refitted[rows, number]
    else:
        task, certificate = problem.task(number), result.tasks[number].certificate
        assert certificate is not None
        decisions = HeldOut(task, folds[rows], options).decisions(task, certificate.solution)
    if decisions is None:
        return None
    # Class weights move the boundary on purpose, but must not distort the probabilities.
    return fitted_sigmoid(np.nan_to_num(decisions), problem.codes[rows] == positive, problem.sample_weights[rows])


@np.errstate(all="ignore")
def _stacked(problem: Problem, folds: Array, options: Options) -> Array | None:
    """Each row's decisions under the fit without its fold, where many small tasks can be solved together."""
    costs = {fold: problem.costs * (folds != fold) for fold in np.unique(folds)}
    if len(problem.pairs) == 1 or not suits(problem, options, folds=True):
        return None
    nu = problem.loss.options.get("nu", 0.0)
    if not all(has_every_class(problem, own) and allows(problem.largest_nu(own), nu) for own in costs.values()):
        return None
    decisions = np.zeros((len(folds), len(problem.pairs)))
    with serial_blas():
        matrix, last = matrix_of(problem.gram), None
        for fold, own in costs.items():
            stack = Stack.of(problem, own)
            solved = solve_stack(
                stack, matrix, _ROUGH_GAP, options, None if last is None else last.ravel()[stack.cells]
            )
            last = stack.table(solved.coefficients)
            if not solved.finished.all():
                return None
            decisions[folds == fold] = fold_decisions(stack, matrix, solved, np.flatnonzero(folds == fold))
    return decisions


def _refitted(problem: Problem, folds: Array, options: Options, solve: Callable[[Problem, Options], Result]) -> Array:
    """Each row's decisions under the fit without its fold. A class that lies wholly in one fold stays in."""
    decisions, used = np.zeros((len(folds), len(problem.pairs))), problem.costs > 0
    for fold in np.unique(folds[used]):
        others = np.bincount(problem.codes[used & (folds != fold)], minlength=len(problem.classes))
        train, test = np.flatnonzero((folds != fold) | (others == 0)[problem.codes]), np.flatnonzero(folds == fold)
        own = problem.on_rows(train)
        with suppress(NuOutOfRange):  # A ν that is too small for these rows has w = 0.
            if own.loss.has_totals:  # A fold's classes may be less even than the whole data's.
                own = own.at(min(own.loss.options["nu"], own.largest_nu()))
            fit = solve(own, options)
            if fit.has_model:
                decisions[test] = fit.model.decisions(problem.rows_against(test, train))
    return decisions
