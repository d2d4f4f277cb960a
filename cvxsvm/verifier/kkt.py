"""The Karush–Kuhn–Tucker conditions, each as a number that is 0 at an optimum."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.bounds import shortfalls
from cvxsvm.verifier.check import Check, Condition


def primal_feasibility(task: Task, solution: Solution, residuals: Array, tol: float) -> list[Check]:
    """The solver's own slacks cover its residuals. Slacks that the verifier computes do so by construction."""
    if task.hard:
        breach, statement = shortfalls(task, residuals), task.wording.feasibility
    elif solution.slacks is not None:
        breach, statement = shortfalls(task, residuals) - solution.slacks, task.wording.slacks
    else:
        return []
    return [Check.by_row(Condition.PRIMAL_FEASIBILITY, statement, breach, task.rows, tol)]


def dual_feasibility(task: Task, solution: Solution, total: float, tol: float) -> list[Check]:
    """β as the solver returned it, relative to its own size. Its sum must be ``total``."""
    multipliers = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
    coefficients, (low, high) = task.coefficients(multipliers), task.box
    size = float(np.abs(coefficients).sum()) or 1.0
    outside = np.maximum(low - coefficients, coefficients - high).clip(0) / size
    balance = f"{task.wording.balance} = {'0' if task.constraints is None else 'a·ν'}"
    checks = [
        Check.by_row(Condition.DUAL_FEASIBILITY, task.wording.box, outside, task.rows, tol, summed=True),
        Check(Condition.STATIONARITY_B, balance, abs(float(coefficients.sum()) - total) / size, tol),
    ]
    if (others := solution.slack_multipliers) is not None:
        error = np.maximum(np.abs(multipliers + others - task.bounds), -others) / task.bounds.sum()
        statement = "λᵢ + μᵢ = Cᵢ, μᵢ ≥ 0"
        checks.append(Check.by_row(Condition.STATIONARITY_XI, statement, error, task.rows, tol, summed=True))
    return checks


def gap_terms(
    task: Task, coefficients: Array, residuals: Array, distance: float, upper: float, tol: float
) -> list[Check]:
    """The parts of P − D = ½‖w − Σβᵢφᵢ‖² + Σ(endᵢ − βᵢ)rᵢ, each relative to P.

    endᵢ is the end of the box on the side of rᵢ, so a row's term is its complementary slackness. The rows whose end
    is 0 are shown apart from those whose end is a bound.
    """
    wording, (low, high) = task.wording, task.box
    ends = np.where(residuals > 0, high, low)
    terms, at_zero = np.abs((ends - coefficients) * residuals) / upper, ends == 0
    expansion = wording.expansion if task.constraints is None else f"{wording.expansion} − Aᵀν"
    checks = [Check(Condition.STATIONARITY_W, expansion, distance / 2 / upper, tol)]
    sides = [(Condition.SLACKNESS_LAMBDA, wording.slackness_at_zero, at_zero)]
    if not task.hard:  # There the other end is infinite, and primal feasibility stands for it.
        sides.append((Condition.SLACKNESS_MU, wording.slackness_at_bound, ~at_zero))
    for condition, statement, rows in sides:
        checks.append(Check.by_row(condition, statement, np.where(rows, terms, 0.0), task.rows, tol, summed=True))
    return checks
