"""The Karush–Kuhn–Tucker conditions, each as a number that is 0 at an optimum."""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.check import Check


def primal_feasibility(task: Task, solution: Solution, margins: Array, tol: float) -> list[Check]:
    """The solver's own slacks cover its margins. Slacks that the verifier computes do so by construction."""
    if task.hard:
        return [Check.by_row("primal feasibility", "mᵢ ≥ 1", 1 - margins, task.rows, tol)]
    if solution.slacks is None:
        return []
    shortfall = np.maximum(1 - margins - solution.slacks, -solution.slacks)
    return [Check.by_row("primal feasibility", "mᵢ ≥ 1 − ξᵢ, ξᵢ ≥ 0", shortfall, task.rows, tol)]


def dual_feasibility(task: Task, solution: Solution, multipliers: Array, balance: float, tol: float) -> list[Check]:
    """λ as the solver returned it, relative to its own size."""
    size = float(np.abs(multipliers).sum()) or 1.0
    outside = np.maximum(-multipliers, multipliers - task.bounds).clip(0) / size
    checks = [
        Check.by_row(
            "dual feasibility", "λᵢ ≥ 0" if task.hard else "0 ≤ λᵢ ≤ Cᵢ", outside, task.rows, tol, summed=True
        ),
        Check(
            "stationarity in b",
            "Σλᵢyᵢ = " + ("0" if task.limits is None else "a·ν"),
            abs(float(multipliers @ task.signs) - balance) / size,
            tol,
        ),
    ]
    if (others := solution.slack_multipliers) is not None:
        error = np.maximum(np.abs(multipliers + others - task.bounds), -others) / task.bounds.sum()
        checks.append(Check.by_row("stationarity in ξ", "λᵢ + μᵢ = Cᵢ, μᵢ ≥ 0", error, task.rows, tol, summed=True))
    return checks


def gap_terms(task: Task, multipliers: Array, margins: Array, distance: float, upper: float, tol: float) -> list[Check]:
    """The three parts of P − D = ½‖w − Σλᵢyᵢφᵢ‖² + Σλᵢ(mᵢ − 1 + ξᵢ) + Σ(Cᵢ − λᵢ)ξᵢ, each relative to P."""
    outside = multipliers * np.maximum(margins - 1, 0) / upper
    checks = [
        Check("stationarity in w", "w = Σλᵢyᵢφ(xᵢ)" + " − Aᵀν" * (task.limits is not None), distance / 2 / upper, tol),
        Check.by_row(
            "complementary slackness of λ",
            "λᵢ(mᵢ − 1) = 0" if task.hard else "λᵢ(mᵢ − 1 + ξᵢ) = 0",
            outside,
            task.rows,
            tol,
            summed=True,
        ),
    ]
    if not task.hard:
        inside = (task.bounds - multipliers) * np.maximum(1 - margins, 0) / upper
        checks.append(
            Check.by_row("complementary slackness of μ", "(Cᵢ − λᵢ)ξᵢ = 0", inside, task.rows, tol, summed=True)
        )
    return checks
