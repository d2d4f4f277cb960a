"""The fits of a cross-validation. Folds are bounds of zero on one shared problem, so they share its kernel work."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.data.labels import Labels
from cvxsvm.errors import InputError
from cvxsvm.multiclass import tallies
from cvxsvm.options import Options, time_left
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.engine import Native
from cvxsvm.threads import slices
from cvxsvm.workflows.solving import solve

Split = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Search:
    problem: Problem
    splits: list[Split]
    Cs: list[float]
    gammas: list[float | None]
    signs_only: bool  # Whether the score depends on the predicted classes alone.

    def counts(self, fold: int) -> Array:
        return np.bincount(self.splits[fold][0], minlength=len(self.problem.codes))

    @property
    def folds_differ(self) -> bool:
        """Whether the features or the kernel depend on which rows are trained on."""
        preparation, problem = self.problem.preparation, self.problem
        encoded = any(each.categories is not None for each in preparation.inputs or ())
        learned = preparation.scale != "none" or preparation.missing in ("median", "mean") or encoded
        return learned or (self.gammas == [None] and problem.gamma_is_learned) or not problem.plain

    def problem_for(self, gamma: int, fold: int | None) -> Problem:
        """All the rows, prepared as the fold's training rows say."""
        problem = self.problem
        changes: dict[str, Any] = {} if self.gammas[gamma] is None else {"gamma": self.gammas[gamma]}
        if fold is not None:
            weights = problem.sample_weights * self.counts(fold)
            changes["sample_weight"] = weights
            if problem.origin is not None:
                examples = problem.origin.examples.learned_on(weights)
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
    shares = min(tasks, wanted) if search.problem.plain else 1
    batches = min(folds, math.ceil(wanted / shares))
    size = 1 if search.folds_differ else math.ceil(folds / batches)
    together = [tuple(range(folds)[part]) for part in slices(folds, size)]
    # The largest γ takes longest, so it starts first.
    order = sorted(range(gammas), key=lambda at: -(search.gammas[at] or 0))
    return [Piece(gamma, some, share, shares) for gamma in order for some in together for share in range(shares)]


def fit_piece(search: Search, piece: Piece, options: Options) -> dict[tuple[int, int], Any]:
    """The held-out rows' tallies for each (fold, position in Cs), and None where the time ran out."""
    problem = search.problem_for(piece.gamma, piece.folds[0] if search.folds_differ else None)
    if not problem.plain:
        return _one_by_one(search, problem, piece.folds[0], options)
    classes, order = len(problem.classes), np.argsort(search.Cs)
    found: dict[tuple[int, int], Any] = {
        (fold, at): np.zeros((3, len(search.splits[fold][1]), classes)) for fold in piece.folds for at in order
    }
    costs = {
        fold: problem.costs if search.folds_differ else problem.fold_costs(search.counts(fold)) for fold in piece.folds
    }
    for fold in piece.folds:
        if np.count_nonzero(np.bincount(problem.codes, costs[fold])) < 2:
            raise InputError(
                f"The training rows of fold {fold + 1} have only one class; use fewer or stratified folds."
            )
    # Rows that are only tested stay in the task, so that the engine can see how near the boundary they are.
    everything = np.ones(len(problem.codes))
    for number in range(piece.share, len(problem.pairs), piece.shares):
        if options.expired:
            return dict.fromkeys(found)
        task, pair = problem.task(number, costs=everything), problem.pairs[number : number + 1]
        engine = Native(task, reused=True)
        for fold in piece.folds:
            own, test = costs[fold][task.rows], search.splits[fold][1]
            if not (own[task.signs > 0].any() and own[task.signs < 0].any()):
                continue
            fits = list(
                engine.sketch(own, sorted(search.Cs), replace(options, progress=None), signs_only=search.signs_only)
            )
            options.tell(f"fold {fold + 1} of {len(search.splits)}")
            if fits:
                decisions = _decisions(problem, task.rows, test, fits)
            for step, at in enumerate(order):
                done = step < len(fits) and found[fold, at] is not None
                found[fold, at] = (
                    found[fold, at] + tallies(decisions[:, step : step + 1], pair, classes) if done else None
                )
    return found


def _decisions(problem: Problem, rows: Array, test: Array, fits: list[Solution]) -> Array:
    weights, intercepts = np.column_stack([fit.weights for fit in fits]), [fit.intercept for fit in fits]
    if not isinstance(problem.gram, KernelGram):
        return problem.gram.subset(test).scores(weights) + intercepts
    placed = np.zeros((len(problem.codes), len(fits)))
    placed[rows] = weights
    return problem.gram.scores(placed, test) + intercepts


def _one_by_one(search: Search, problem: Problem, fold: int, options: Options) -> dict[tuple[int, int], Any]:
    """With the user's additions each fit goes through CVXPY, and sees the training rows alone."""
    train, test = np.flatnonzero(problem.sample_weights), search.splits[fold][1]
    own = problem.rebuilt(
        X=problem.rows_against(train, train),
        y=Labels(problem.classes, problem.codes[train]),
        sample_weight=problem.sample_weights[train],
        origin=None,
    )
    found: dict[tuple[int, int], Any] = {}
    for at, C in enumerate(search.Cs):
        result = None if options.expired else solve(own.at(C), time_limit=time_left(options.remaining))
        found[fold, at] = None
        if result is not None and result.has_model and not options.expired:
            found[fold, at] = tallies(
                result.model.decisions(problem.rows_against(test, train)), own.pairs, len(problem.classes)
            )
    return found
