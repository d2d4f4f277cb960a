"""The fits of a cross-validation. Folds are bounds of zero on one shared problem, so they share its kernel work."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.data.labels import Kind
from cvxsvm.errors import InputError, NuOutOfRange
from cvxsvm.multiclass import tallies
from cvxsvm.options import Options, time_left
from cvxsvm.problem import Problem, allows
from cvxsvm.solution import Solution
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.engine import Native, easiest_first
from cvxsvm.solvers.native.whole.stacked import fold_decisions, has_every_class, matrix_of, solve_stack
from cvxsvm.stack import Stack
from cvxsvm.threads import slices
from cvxsvm.workflows.solving import solve

Split = tuple[Array, Array]
TALLIES = 3  # The tables in an outcome for classes. Any probabilities follow them.


@dataclass(frozen=True, eq=False)
class Search:
    problem: Problem
    splits: list[Split]
    values: list[float]  # Of C or ν.
    gammas: list[float | None]
    signs_only: bool  # Whether the score depends on the predicted classes alone.
    leaves_one_out: bool = False  # Then its one split tests every row, each by the fit on all the others.
    calibrates: bool = False  # Whether the score needs probabilities.
    seed: int = 0  # Of their own folds.
    stacked: bool = False  # Whether it is small enough to solve all the tasks of a fold in one call.

    @property
    def one_by_one(self) -> bool:
        """Whether each fit is a whole one of its own, on its training rows alone."""
        return self.calibrates or not self.problem.plain

    def counts(self, fold: int) -> Array:
        return np.bincount(self.splits[fold][0], minlength=len(self.problem.codes))

    @property
    def folds_differ(self) -> bool:
        """Whether the features or the kernel depend on which rows are trained on."""
        preparation, problem = self.problem.preparation, self.problem
        encoded = any(each.categories is not None for each in preparation.inputs or ())
        learned = preparation.scale != "none" or preparation.missing in ("median", "mean") or encoded
        return learned or (self.gammas == [None] and problem.gamma_is_learned) or self.one_by_one

    def problem_for(self, gamma: int, fold: int | None) -> Problem:
        """All the rows, prepared as the fold's training rows say."""
        problem = self.problem
        changes: dict[str, Any] = {} if self.gammas[gamma] is None else {"gamma": self.gammas[gamma]}
        if fold is not None:
            weights = problem.sample_weights * self.counts(fold)
            changes["sample_weight"] = weights
            if problem.origin is not None:
                examples = problem.origin.examples.learned_on(weights, same_features=problem.names_columns)
                names, origin = examples.preparation.feature_names, replace(problem.origin, examples=examples)
                changes |= {"X": examples.features()[0], "feature_names": names, "origin": origin}
        return problem.rebuilt(**changes) if changes else problem


@dataclass(frozen=True)
class Piece:
    gamma: int
    folds: tuple[int, ...]
    share: int  # It takes every task whose number is this, modulo ``shares``.
    shares: int


def pieces(search: Search, workers: int) -> list[Piece]:
    """As few as keep the workers busy, because folds in one piece share a cache."""
    folds, gammas, tasks = len(search.splits), len(search.gammas), len(search.problem.pairs)
    wanted = math.ceil(2 * workers / gammas) if workers > 1 else 1  # For each γ; two for a worker even out the load.
    shares = 1 if search.one_by_one or search.stacked else min(tasks, wanted)
    batches = min(folds, math.ceil(wanted / shares))
    size = 1 if search.folds_differ else math.ceil(folds / batches)
    together = [tuple(range(folds)[part]) for part in slices(folds, size)]
    # The largest γ takes longest, so it starts first.
    order = sorted(range(gammas), key=lambda at: -(search.gammas[at] or 0))
    return [Piece(gamma, some, share, shares) for gamma in order for some in together for share in range(shares)]


def fit_piece(search: Search, piece: Piece, options: Options) -> dict[tuple[int, int], Any]:
    """The held-out rows' outcome for each (fold, position among the values), and None where the time ran out."""
    problem = search.problem_for(piece.gamma, piece.folds[0] if search.folds_differ else None)
    if search.one_by_one:
        return _one_by_one(search, problem, piece.folds[0], options)
    costs = {fold: _training_costs(search, problem, fold) for fold in piece.folds}
    if search.stacked and (together := _stacked(search, problem, costs, options)) is not None:
        return together
    found: dict[tuple[int, int], Any] = {}
    for fold in piece.folds:
        nothing = 0 * outcome_of(problem, np.zeros((len(search.splits[fold][1]), 1)), problem.pairs[:1])
        found |= {(fold, at): nothing for at in range(len(search.values))}
    # Rows that are only tested stay in the task, so that the engine can see how near the boundary they are.
    everything = np.ones(len(problem.codes))
    for number in range(piece.share, len(problem.pairs), piece.shares):
        if options.expired:
            return dict.fromkeys(found)
        engine = Native(problem.task(number, costs=everything), reused=True)
        for fold in piece.folds:
            for at, outcome in _sweep(search, problem, engine, (number, fold), costs[fold], options):
                in_time = outcome is not None and found[fold, at] is not None
                found[fold, at] = found[fold, at] + outcome if in_time else None
    return found


@np.errstate(all="ignore")
def _stacked(search: Search, problem: Problem, costs: dict[int, Array], options: Options) -> Any:
    """The same, on the whole kernel matrix. None where a fold lacks a class, or needs the engine's other methods."""
    if not all(has_every_class(search.problem, own) for own in costs.values()):
        return None
    found: dict[tuple[int, int], Any] = {}
    matrix, loss = matrix_of(problem.gram), problem.loss
    tol = thresholds.FOLD_GAP_FOR_SIGNS if search.signs_only else thresholds.FOLD_GAP
    for fold, own in costs.items():
        options.tell(f"fold {fold + 1} of {len(search.splits)}")
        stack, start = Stack.of(problem, own), None
        for at in easiest_first(loss, search.values):
            if not (loss.takes_C or allows(problem.largest_nu(own), search.values[at])):
                found[fold, at] = np.nan
                continue
            posed = stack.at(search.values[at])
            solved = solve_stack(posed, matrix, tol, options, start)
            if options.expired:
                found[fold, at] = None
            elif not solved.finished.all():
                return None
            else:
                decisions, start = fold_decisions(posed, matrix, solved, search.splits[fold][1]), solved.coefficients
                found[fold, at] = outcome_of(problem, decisions, problem.pairs)
    return found


def _training_costs(search: Search, problem: Problem, fold: int) -> Array:
    costs = problem.costs if search.folds_differ else problem.fold_costs(search.counts(fold))
    if problem.loss.kind is Kind.CLASSES and np.count_nonzero(np.bincount(problem.codes, costs)) < 2:
        raise InputError(f"The training rows of fold {fold + 1} have only one class; use fewer or stratified folds.")
    return costs


def _sweep(
    search: Search, problem: Problem, engine: Native, where: tuple[int, int], costs: Array, options: Options
) -> Iterator[tuple[int, Any]]:
    """The outcome of one task in one fold at each value. It is NaN where a ν leaves the fold without a model."""
    (number, fold), task, loss = where, engine.task, problem.loss
    own, test = costs[task.rows], search.splits[fold][1]
    sides = own[task.signs < 0].sum(keepdims=True), own[task.signs > 0].sum(keepdims=True)
    if loss.kind is Kind.CLASSES and not all(sides):
        return
    feasible = []
    for at in easiest_first(loss, search.values):
        if loss.takes_C or allows(loss.largest_nu(*sides), search.values[at]):
            feasible.append(at)
        else:
            yield at, np.nan
    values = [search.values[at] for at in feasible]
    fits = list(engine.sketch(own, values, replace(options, progress=None), signs_only=search.signs_only))
    options.tell(f"fold {fold + 1} of {len(search.splits)}")
    yield from ((at, None) for at in feasible[len(fits) :])
    decisions = decisions_of(problem, task.rows, test, fits).T if fits else ()
    for at, fit, f in zip(feasible, fits, decisions):
        outcome = outcome_of(problem, loss.decision_scale(fit.split) * f[:, None], problem.pairs[number : number + 1])
        yield at, outcome if loss.takes_C or fit.split < 0 else np.nan


def outcome_of(problem: Problem, decisions: Array, pairs: Array) -> Array:
    """What a score is made from: the predicted numbers, or tallies, which add up over the tasks."""
    return decisions[:, 0] if problem.loss.kind is Kind.NUMBERS else tallies(decisions, pairs, len(problem.classes))


def decisions_of(problem: Problem, rows: Array, test: Array, fits: list[Solution]) -> Array:
    weights, intercepts = np.column_stack([fit.weights for fit in fits]), [fit.intercept for fit in fits]
    if not isinstance(problem.gram, KernelGram):
        return problem.gram.subset(test).scores(weights) + intercepts
    placed = np.zeros((len(problem.codes), len(fits)))
    np.add.at(placed, rows, weights)  # A row may stand twice.
    return problem.gram.scores(placed, test) + intercepts


def _one_by_one(search: Search, problem: Problem, fold: int, options: Options) -> dict[tuple[int, int], Any]:
    """For the user's additions, which go through CVXPY, and for probabilities."""
    train, test = np.flatnonzero(problem.sample_weights), search.splits[fold][1]
    own = problem.on_rows(train)
    found: dict[tuple[int, int], Any] = {}
    for at, value in enumerate(search.values):
        found[fold, at] = None
        try:
            more = {"time_limit": time_left(options.remaining), "probability": search.calibrates, "seed": search.seed}
            result = None if options.expired else solve(own.at(value), **more)  # type: ignore[arg-type]
        except NuOutOfRange:
            result, found[fold, at] = None, np.nan
        if result is not None and result.has_model and not options.expired:
            decisions = result.model.decisions(problem.rows_against(test, train))
            found[fold, at] = outcome_of(problem, decisions, own.pairs)
            if search.calibrates:
                found[fold, at] = np.concatenate([found[fold, at], result.model.probabilities(decisions)[None]])
    return found
