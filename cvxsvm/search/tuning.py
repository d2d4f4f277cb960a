"""``tune``: a cross-validated search over C (or ν) and γ, and a certified fit at the best point."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.kernels import RBF
from cvxsvm.errors import InputError, NuOutOfRange
from cvxsvm.jobs import on_this_machine, run_jobs, workers
from cvxsvm.losses import Kind
from cvxsvm.model import Model
from cvxsvm.options import NATIVE_TOL, Options, Progress, time_left
from cvxsvm.problem import Problem
from cvxsvm.search import leave_one_out
from cvxsvm.search.folds import Search, fit_piece, pieces
from cvxsvm.search.scoring import Refit, Scoring
from cvxsvm.search.splits import Folds, folds_for, quickened
from cvxsvm.solvers.native.whole.stacked import suits
from cvxsvm.verifier import worst_verdict
from cvxsvm.workflows import grids
from cvxsvm.workflows.calibration import check_calibrates
from cvxsvm.workflows.cautions import caution_on_search
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.results import Result
from cvxsvm.workflows.solving import solve

_DEFAULT_CS, _DEFAULT_GAMMAS = (0.1, 1, 10, 100, 1000), (1 / 16, 1 / 4, 1, 4)  # Times what suits the data.
_DEFAULT_NUS = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8)  # Times the largest.
_SEARCH_SHARE = 0.85  # Of a time limit. The rest is for the final fit.


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Displayed):
    kind = "tuning"
    values: tuple[float, ...]  # Of C, or of ν if the loss has no C.
    gammas: tuple[float | None, ...]
    scores: Array  # By value, γ and fold. NaN where the time ran out, or where a ν gives no model.
    scoring: str
    best: tuple[int, int]
    fit: Result
    seconds: float
    complete: bool
    folds: str  # In words.
    extras: Mapping[str, Any] = field(default_factory=dict)

    @property
    def best_params(self) -> dict[str, float]:
        gamma = self.gammas[self.best[1]]
        return {self.problem.loss.swept: self.values[self.best[0]]} | ({} if gamma is None else {"gamma": gamma})

    @property
    def best_score(self) -> float:
        return float(self.scores[self.best].mean())

    @property
    def verdict(self) -> str:
        """Of the final fit. A search that was cut short is inconclusive."""
        return worst_verdict([self.fit.verdict], finished=self.complete)

    @property
    def cautions(self) -> tuple[str, ...]:
        by_accuracy = self.scoring == "accuracy" and self.has_model
        own = caution_on_search(self.fit, self.best_score) if by_accuracy else ()
        return own + replace(self.fit, extras=self.extras).cautions

    @property
    def problem(self) -> Problem:
        return self.fit.problem

    @property
    def has_model(self) -> bool:
        return self.fit.has_model

    @property
    def model(self) -> Model:
        return self.fit.model

    def __repr__(self) -> str:
        return f"<tune: {self.verdict}, {self.best_params}, {self.scoring} {self.best_score:.4g}>"


def tune(
    problem: Problem,
    Cs: Sequence[float] | None = None,
    gammas: Sequence[float] | None = None,
    cv: Any = 5,
    scoring: Any = None,
    *,
    nus: Sequence[float] | None = None,
    groups: Any = None,
    seed: int = 0,
    probability: bool = False,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    break_ties: bool = True,
    refit: Refit | None = None,
) -> Tuning:
    """``cv`` is a number of folds, shuffled by ``seed`` and stratified by class, or any scikit-learn splitter, or
    "loo" to leave out each row in turn. ``groups`` keeps the rows of each subject together.
    ``scoring`` is any scikit-learn scorer, and by default accuracy, R² or the pinball loss. ``nus`` stand in for ``Cs``
    if the loss has no C. Of equally good points, the first in the order of those values and then ``gammas`` wins.
    """
    started = time.perf_counter()
    if problem.loss.kind is Kind.OUTLIERS:
        raise InputError(
            f"The {problem.loss.name} loss has no labels to score against; `path` shows what each nu does."
        )
    options = Options.start(NATIVE_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    if Cs is None and problem.loss.takes_C:
        unit = (1.0 if problem.kernel.stationary else grids.natural_C(problem)) * grids.targets_factor(problem)
        Cs = grids.rounded(unit * np.array(_DEFAULT_CS), 1)
    problem, given = grids.given_values(problem, Cs, nus)
    values, scorer = given or grids.feasible_nus(problem, _DEFAULT_NUS), Scoring.of(scoring, problem, break_ties, refit)
    if probability:
        check_calibrates(problem)
    folds = folds_for(problem, cv, problem.groups if groups is None else groups, seed)
    search = Search(
        problem,
        folds.splits,
        values,
        _gammas(problem, gammas),
        signs_only=problem.loss.has_margins and scorer.needs == {"predict"},
        calibrates=scorer.needs_probabilities,
        seed=seed,
        stacked=suits(problem.at(values[0]) if problem.loss.takes_C else problem, options, folds=True),
    )
    search = quickened(search, folds, options)
    scores, complete = _scores(search, folds, scorer, options.within(_SEARCH_SHARE * options.remaining))
    name = scorer.name
    final: dict[str, Any] = {"tol": tol, "progress": progress, "probability": probability or search.calibrates}

    while not (complete and np.isnan(scores.mean(axis=2)).all()):
        means = np.nan_to_num(scores.mean(axis=2), nan=-np.inf)
        at, gamma = map(int, np.unravel_index(np.argmax(means), means.shape))
        left = None if time_limit is None else time_left(options.remaining)
        try:
            with on_this_machine():  # Sending the data again would cost more than this one fit.
                fit = solve(search.problem_for(gamma, None).at(values[at]), time_limit=left, seed=seed, **final)
        except NuOutOfRange:  # All the rows overlap more than a fold's do.
            if means[at, gamma] == -np.inf:
                raise
            scores[at, gamma] = np.nan
            continue
        if fit.has_model:  # So that a test can give the same score.
            model = replace(fit.model, training=fit.model.training | {"scoring": name})
            fit = replace(fit, delivered=model.settling_ties(break_ties))
        grid, seconds = (tuple(values), tuple(search.gammas)), time.perf_counter() - started
        return Tuning(*grid, scores, name, (at, gamma), fit, seconds, complete, folds.name)
    if problem.loss.takes_C:
        raise InputError(f"The scorer {name!r} gave no number at any point of the grid.")
    raise NuOutOfRange("No nu of the grid gives a model: each is infeasible in a fold, or too small for the overlap.")


def _scores(search: Search, folds: Folds, scorer: Scoring, options: Options) -> tuple[Array, bool]:
    """By value, γ and fold, and whether there was time for all."""
    outcomes, complete, axis = _outcomes(search, options), True, int(search.problem.loss.kind is Kind.CLASSES)
    by_row = search.leaves_one_out and not folds.pooled
    count = 1 if folds.pooled else len(search.splits[0][1]) if by_row else len(search.splits)
    scores = np.full((len(search.values), len(search.gammas), count), np.nan)
    for at, gamma in np.ndindex(scores.shape[:2]):
        shares = [outcomes[at, gamma, fold] for fold in range(len(search.splits))]
        done: dict[int, Any] = {
            fold: sum(own) for fold, own in enumerate(shares) if all(each is not None for each in own)
        }
        complete &= len(done) == len(shares)
        if any(np.ndim(outcome) == 0 for outcome in done.values()):  # A ν that gives no model.
            continue
        parts = {fold: (search.splits[fold], outcome) for fold, outcome in done.items()}
        if by_row and done:
            rows = search.splits[0][1]
            parts = {row: ((np.delete(rows, row), rows[[row]]), done[0].take([row], axis)) for row in range(count)}
        elif folds.pooled:
            rows = np.concatenate([test for _, test in search.splits])
            parts = {0: ((rows, rows), np.concatenate(list(done.values()), axis))} if len(done) == len(shares) else {}
        for fold, (split, outcome) in parts.items():
            scores[at, gamma, fold] = scorer.score(search, (at, gamma), split, outcome)
    return scores, complete


def _outcomes(search: Search, options: Options) -> dict[tuple[int, int, int], list[Any]]:
    """For each value, γ and fold, the held-out rows' outcome from each share of the tasks."""
    jobs = pieces(search, workers())
    work = leave_one_out.fit_piece if search.leaves_one_out else fit_piece
    answers = run_jobs(work, search, jobs, options, "pieces of the search", threads=search.problem.plain)
    found: dict[tuple[int, int, int], list[Any]] = {}
    for piece, answer in zip(jobs, answers):
        for (fold, at), outcome in answer.items():
            found.setdefault((at, piece.gamma, fold), []).append(outcome)
    return found


def _gammas(problem: Problem, gammas: Any) -> list[Any]:
    if gammas is None:
        if not problem.gamma_is_learned:
            return [None]
        scale = RBF().filled(problem.X, problem.sample_weights).gamma  # type: ignore[attr-defined]
        return [float(f"{scale * factor:.2g}") for factor in _DEFAULT_GAMMAS]
    if not problem.gamma_is_open:
        raise InputError(f"Values of gamma were given, but the kernel {problem.kernel} leaves no gamma open; try rbf.")
    return [None] if isinstance(gammas, str) and gammas == "scale" else grids.checked_grid("gamma", gammas)
