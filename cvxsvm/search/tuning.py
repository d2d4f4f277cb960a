"""``tune``: a cross-validated search over C and γ, and a certified fit at the best point."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.kernels import RBF
from cvxsvm.errors import InputError
from cvxsvm.jobs import on_this_machine, run_jobs, workers
from cvxsvm.model import Model
from cvxsvm.options import NATIVE_TOL, Options, Progress, time_left
from cvxsvm.problem import Problem
from cvxsvm.search.folds import Search, Split, fit_piece, pieces
from cvxsvm.search.scoring import Refit, fold_score, scorer_for
from cvxsvm.verifier import worst_verdict
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.paths import checked_grid, natural_C
from cvxsvm.workflows.results import Result
from cvxsvm.workflows.solving import solve

_DEFAULT_CS, _DEFAULT_GAMMAS = (0.1, 1, 10, 100, 1000), (1 / 16, 1 / 4, 1, 4)  # Times what suits the data.
_SEARCH_SHARE = 0.85  # Of a time limit. The rest is for the final fit.


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Displayed):
    kind = "tuning"
    Cs: tuple[float, ...]
    gammas: tuple[float | None, ...]
    scores: Array  # By C, γ and fold. NaN where the time ran out.
    scoring: str
    best: tuple[int, int]
    fit: Result
    seconds: float
    complete: bool
    extras: Mapping[str, Any] = field(default_factory=dict)

    @property
    def best_params(self) -> dict[str, float]:
        gamma = self.gammas[self.best[1]]
        return {"C": self.Cs[self.best[0]]} | ({} if gamma is None else {"gamma": gamma})

    @property
    def best_score(self) -> float:
        return float(self.scores[self.best].mean())

    @property
    def verdict(self) -> str:
        """Of the final fit. A search that was cut short is inconclusive."""
        return worst_verdict([self.fit.verdict], finished=self.complete)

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
    scoring: Any = "accuracy",
    *,
    groups: Any = None,
    seed: int = 0,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    break_ties: bool = True,
    refit: Refit | None = None,
) -> Tuning:
    """``cv`` is a number of stratified folds, shuffled by ``seed``, or any scikit-learn splitter. ``scoring`` is any
    scikit-learn scorer. Of equally good points, the first in the order of ``Cs`` and then ``gammas`` wins.
    """
    started = time.perf_counter()
    options = Options.start(NATIVE_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    if Cs is None:
        unit = 1.0 if problem.kernel.stationary else natural_C(problem)
        Cs = [float(f"{unit * factor:.1g}") for factor in _DEFAULT_CS]
    Cs = checked_grid(problem, "C", Cs)
    scorer = scorer_for(scoring)
    signs_only = scorer is None or getattr(scorer, "_response_method", None) == "predict"
    search = Search(problem, _splits(problem, cv, groups, seed), Cs, _gammas(problem, gammas), signs_only)

    jobs = pieces(search, workers())
    searching = options.within(_SEARCH_SHARE * options.remaining)
    answers = run_jobs(fit_piece, search, jobs, searching, "pieces of the search", threads=problem.plain)
    scores, complete = np.full((len(Cs), len(search.gammas), len(search.splits)), np.nan), True
    parts: dict[tuple[int, int, int], list[Any]] = {}
    for piece, answer in zip(jobs, answers):
        for (fold, at), tallied in answer.items():
            parts.setdefault((at, piece.gamma, fold), []).append(tallied)
    for where, shares in parts.items():
        if any(share is None for share in shares):
            complete = False
        else:
            scores[where] = fold_score(search, where, np.sum(shares, axis=0), scorer, break_ties, refit)

    means = scores.mean(axis=2)
    if np.isnan(means).all() and complete:
        raise InputError(f"The scorer {scoring!r} gave no number at any point of the grid.")
    at, gamma = map(int, np.unravel_index(np.argmax(np.nan_to_num(means, nan=-np.inf)), means.shape))
    left = None if time_limit is None else time_left(options.remaining)
    with on_this_machine():  # Sending the data again would cost more than this one fit.
        fit = solve(search.problem_for(gamma, None).at(Cs[at]), tol=tol, time_limit=left, progress=progress)
    name = scoring if isinstance(scoring, str) else "accuracy" if scoring is None else "score"
    return Tuning(
        tuple(Cs), tuple(search.gammas), scores, name, (at, gamma), fit, time.perf_counter() - started, complete
    )


def _gammas(problem: Problem, gammas: Any) -> list[Any]:
    if gammas is None:
        if not problem.gamma_is_learned:
            return [None]
        scale = RBF().filled(problem.X, problem.sample_weights).gamma  # type: ignore[attr-defined]
        return [float(f"{scale * factor:.2g}") for factor in _DEFAULT_GAMMAS]
    if not problem.gamma_is_open:
        raise InputError(f"Values of gamma were given, but the kernel {problem.kernel} leaves no gamma open; try rbf.")
    return [None] if isinstance(gammas, str) and gammas == "scale" else checked_grid(problem, "gamma", gammas)


def _splits(problem: Problem, cv: Any, groups: Any, seed: int) -> list[Split]:
    from sklearn.model_selection import StratifiedKFold, check_cv

    rows = np.arange(len(problem.codes))
    try:
        if isinstance(cv, Integral):
            rows = np.flatnonzero(problem.sample_weights)
            splitter = StratifiedKFold(int(cv), shuffle=True, random_state=seed)
        else:
            splitter = check_cv(cv, problem.codes, classifier=True)
        found = splitter.split(
            np.zeros(len(rows)),
            problem.codes[rows],
            **({} if groups is None or isinstance(cv, Integral) else {"groups": groups}),
        )
        splits = [(rows[train], rows[test]) for train, test in found]
    except (ValueError, IndexError) as error:
        raise InputError(f"Cannot make the folds: {error}") from None
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("Cannot make the folds: each needs training rows and test rows.")
    return splits
