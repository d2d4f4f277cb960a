"""The Karush–Kuhn–Tucker conditions, each as a number that is 0 at an optimum."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.check import Check, Condition


def primal_feasibility(task: Task, solution: Solution, margins: Array, tol: float) -> list[Check]:
    """The solver's own slacks cover its margins. Slacks that the verifier computes do so by construction."""
    if task.hard:
        return [Check.by_row(Condition.PRIMAL_FEASIBILITY, "mᵢ ≥ 1", 1 - margins, task.rows, tol)]
    if solution.slacks is None:
        return []
    shortfall = np.maximum(1 - margins - solution.slacks, -solution.slacks)
    return [Check.by_row(Condition.PRIMAL_FEASIBILITY, "mᵢ ≥ 1 − ξᵢ, ξᵢ ≥ 0", shortfall, task.rows, tol)]


def dual_feasibility(task: Task, solution: Solution, balance: float, tol: float) -> list[Check]:
    """λ as the solver returned it, relative to its own size."""
    multipliers = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
    size = float(np.abs(multipliers).sum()) or 1.0
    outside = np.maximum(-multipliers, multipliers - task.bounds).clip(0) / size
    box = "λᵢ ≥ 0" if task.hard else "0 ≤ λᵢ ≤ Cᵢ"
    imbalance = abs(float(multipliers @ task.signs) - balance) / size
    checks = [
        Check.by_row(Condition.DUAL_FEASIBILITY, box, outside, task.rows, tol, summed=True),
        Check(Condition.STATIONARITY_B, "Σλᵢyᵢ = 0" if task.constraints is None else "Σλᵢyᵢ = a·ν", imbalance, tol),
    ]
    if (others := solution.slack_multipliers) is not None:
        error = np.maximum(np.abs(multipliers + others - task.bounds), -others) / task.bounds.sum()
        statement = "λᵢ + μᵢ = Cᵢ, μᵢ ≥ 0"
        checks.append(Check.by_row(Condition.STATIONARITY_XI, statement, error, task.rows, tol, summed=True))
    return checks


def gap_terms(task: Task, multipliers: Array, margins: Array, distance: float, upper: float, tol: float) -> list[Check]:
    """The three parts of P − D = ½‖w − Σλᵢyᵢφᵢ‖² + Σλᵢ(mᵢ − 1 + ξᵢ) + Σ(Cᵢ − λᵢ)ξᵢ, each relative to P."""
    expansion = "w = Σλᵢyᵢφ(xᵢ)" if task.constraints is None else "w = Σλᵢyᵢφ(xᵢ) − Aᵀν"
    outside = np.abs(multipliers) * np.maximum(margins - 1, 0) / upper
    statement = "λᵢ(mᵢ − 1) = 0" if task.hard else "λᵢ(mᵢ − 1 + ξᵢ) = 0"
    checks = [
        Check(Condition.STATIONARITY_W, expansion, distance / 2 / upper, tol),
        Check.by_row(Condition.SLACKNESS_LAMBDA, statement, outside, task.rows, tol, summed=True),
    ]
    if not task.hard:
        inside = np.abs(task.bounds - multipliers) * np.maximum(1 - margins, 0) / upper
        checks.append(Check.by_row(Condition.SLACKNESS_MU, "(Cᵢ − λᵢ)ξᵢ = 0", inside, task.rows, tol, summed=True))
    return checks
