"""Leaving out each row in turn. A row that is no support vector needs no fit of its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvxsvm.data.gram import check_square_fits
from cvxsvm.errors import InputError
from cvxsvm.options import Options
from cvxsvm.problem import Problem, allows
from cvxsvm.search.folds import Piece, Search, decisions_of, outcome_of
from cvxsvm.solvers.native.engine import Native, easiest_first
from cvxsvm.solvers.native.held_out import HeldOut


def check_suits(problem: Problem, options: Options) -> None:
    if not problem.plain:
        raise InputError(
            "--cv loo takes no added constraints, penalty, l1 norm or own formulation; give a number of folds."
        )
    try:
        check_square_fits(problem.loss.copies * problem.largest_task, options.memory, "Leave-one-out")
    except InputError as error:
        raise InputError(f"{error} With so many rows, --cv 10 does as well.") from None


def fit_piece(search: Search, piece: Piece, options: Options) -> dict[tuple[int, int], Any]:
    """As in ``folds``, for the search's one fold, which tests every row."""
    problem, test = search.problem_for(piece.gamma, None), search.splits[0][1]
    order = easiest_first(problem.loss, search.values)
    usable = [at for at in order if problem.loss.takes_C or allows(problem.largest_nu(), search.values[at])]
    found: dict[tuple[int, int], Any] = {(0, at): 0.0 if at in usable else np.nan for at in order}
    for number in range(piece.share, len(problem.pairs), piece.shares):
        task, values = problem.task(number), [search.values[at] for at in usable]
        held_out = HeldOut(task, task.rows, options, whole=True)
        for at, run in zip(usable, Native(task, reused=True).path(values, replace(options, progress=None))):
            assert run.certificate is not None
            own = held_out.decisions(task.at(search.values[at]), run.certificate.solution)
            if own is None or options.expired:
                return dict.fromkeys(found)
            f = np.zeros(len(problem.codes))
            if len(task) < len(test):  # The rows of the other classes take no part in this task, so its optimum stands.
                optimum, everyone = run.certificate.solution, np.arange(len(f))
                f = (
                    problem.loss.decision_scale(optimum.split)
                    * decisions_of(problem, task.rows, everyone, [optimum])[:, 0]
                )
            f[task.rows] = own
            found[0, at] = found[0, at] + outcome_of(problem, f[test, None], problem.pairs[number : number + 1])
    return found
