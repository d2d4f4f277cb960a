"""The values that a path or a search tries: those of C, or of ν if the loss has no C."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxsvm.errors import InputError
from cvxsvm.options import positive
from cvxsvm.problem import Problem

MAX_GRID = 10_000
_REGRESSIONS_SHARE = 0.1  # Of a classifier's C. Nearly every row pulls on a regression, so less fits as closely.
_ROWS_FOR_SPREAD, _NO_SPREAD = 200, 1e-40  # A power of ten needs few rows. With less spread, C would be out of range.


def natural_C(problem: Problem) -> float:
    """The power of ten at which C suits the spread of the rows in feature space."""
    rows = np.flatnonzero(problem.costs)
    rows = rows[:: max(1, len(rows) // _ROWS_FOR_SPREAD)]
    K = problem.gram.block(rows, rows)
    spread = float(np.mean(K.diagonal()) - K.mean()) * float(np.mean(problem.costs[rows]))
    power = 1 / 2 if problem.norm == "l1" else 1  # ‖w‖₁ shrinks with the rows' size, and ‖w‖² with its square.
    return 10.0 ** round(-power * math.log10(spread)) if spread > _NO_SPREAD else 1.0


def targets_factor(problem: Problem) -> float:
    """The power of ten on C that suits the spread of the numbers to predict, or 1 if there are none."""
    if not isinstance(problem.y, np.ndarray) or not (unit := float(problem.y[problem.costs > 0].std())) > _NO_SPREAD:
        return 1.0
    _, growth = problem.loss.in_units(unit) or (None, unit)  # That of a squared loss grows as ‖w‖² does.
    return _REGRESSIONS_SHARE * 10.0 ** round(math.log10((1 if problem.norm == "l1" else unit) / growth))


def checked_grid(name: str, values: Any) -> list[float]:
    grid = [positive(f"Each {name}", value) for value in np.ravel(values).tolist()]
    if not 0 < len(grid) <= MAX_GRID:
        raise InputError(f"Give from 1 to {MAX_GRID:,} values of {name}, not {len(grid):,}.")
    return grid


def given_values(problem: Problem, Cs: Any, nus: Any) -> tuple[Problem, list[float] | None]:
    """The values that the user gave, if any. A loss with both a C and a ν takes one ν, which goes into the problem."""
    loss = problem.loss
    if Cs is not None and not loss.takes_C:
        raise InputError(f"The {loss.name} loss has no C; give values of nu instead.")
    if nus is not None and loss.takes_C:
        nu, *more = checked_grid("nu", nus)
        problem = problem.rebuilt(nu=nu)
        if more:
            raise InputError(f"Under the {loss.name} loss it is C that varies, so give one nu.")
    if (values := Cs if loss.takes_C else nus) is None:
        return problem, None
    grid = checked_grid(loss.swept, values)
    for end in (min(grid), max(grid)):
        problem.at(end)  # This refuses one that is out of range.
    return problem, grid


def rounded(values: Sequence[float] | Any, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def feasible_nus(problem: Problem, shares: Sequence[float] | Any) -> list[float]:
    """These shares of the largest ν, each below 1."""
    return rounded(problem.largest_nu() * np.asarray(shares), 2)
