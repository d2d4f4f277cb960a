"""The Karush–Kuhn–Tucker conditions, each as a number that is 0 at an optimum."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.bounds import called_for, shortfalls
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.constraints import dual_terms


def primal_feasibility(task: Task, solution: Solution, residuals: Array, unit: float, tol: float) -> list[Check]:
    """The solver's own slacks cover its residuals. Slacks that the verifier computes do so by construction."""
    checks = [] if task.intercept else [Check(Condition.NO_INTERCEPT, "b = 0", abs(solution.intercept) / unit, 0.0)]
    if task.hard:
        breach = shortfalls(task, residuals)
    elif solution.slacks is not None:
        breach = (shortfalls(task, residuals) - solution.slacks) / unit
    else:
        return checks
    return [Check.by_row(Condition.PRIMAL_FEASIBILITY, task.wording.feasibility, breach, task.rows, tol), *checks]


def dual_feasibility(task: Task, solution: Solution, pull: float, tol: float) -> list[Check]:
    """β as the solver returned it, relative to its own size. Where the optimum is 0, that is the size of its box.

    Under constraints β may be 0 at any optimum, so there it is at least the ``pull`` that would double the objective.
    """
    sums = dual_terms(task, solution.constraint_multipliers).sums
    multipliers = np.zeros(len(task)) if solution.multipliers is None else solution.multipliers
    coefficients, (low, high), wording = task.coefficients(multipliers), task.box, task.wording
    size = float(task.bounds.sum() if task.zero_scale else np.abs(coefficients).sum()) or 1.0
    size = size if task.constraints is None else max(size, pull)
    outside = np.maximum(np.maximum(low - coefficients, coefficients - high), 0) / size
    checks = [Check.by_row(Condition.DUAL_FEASIBILITY, wording.box, outside, task.rows, tol, summed=True)]
    if task.intercept:
        balance = wording.balance if task.constraints is None else f"{wording.balance} + a·ν".replace("= 0 + ", "= ")
        imbalance = sum(map(abs, (sums.of(coefficients) - sums.totals).tolist()))
        checks.append(Check(Condition.STATIONARITY_B, balance, imbalance / size, tol))
    if (others := solution.slack_multipliers) is not None:
        error = np.maximum(np.abs(multipliers + others - task.bounds), -others) / task.bounds.sum()
        checks.append(
            Check.by_row(Condition.STATIONARITY_XI, wording.slack_balance, error, task.rows, tol, summed=True)
        )
    return checks


def stationarity(task: Task, distance: float, scale: float, tol: float) -> Check:
    """The first part of P − D = ½‖w − Σβᵢφᵢ‖² + Σ(ℓᵢ(rᵢ) − βᵢrᵢ + ½dᵢβᵢ²), relative to the gap's ``scale``."""
    expansion = task.wording.expansion if task.constraints is None else f"{task.wording.expansion} − Aᵀν"
    return Check(Condition.STATIONARITY_W, expansion, task.loss.value_factor * distance / 2 / scale, tol)


def sparse_stationarity(task: Task, weights: Array, vector: Array, scale: float, tol: float) -> list[Check]:
    """Under ‖w‖₁ the dual's ``vector`` v lies in the unit cube, and the first part of the gap is Σ(|wⱼ| − wⱼvⱼ)."""
    v = ("Σλᵢyᵢxᵢ" if task.wording.symbol == "λ" else "Σβᵢxᵢ") + ("" if task.constraints is None else " − Aᵀν")
    products = float(np.abs(np.abs(weights) - weights * vector).sum())
    return [
        Check(Condition.DUAL_NORM, f"|vⱼ| ≤ 1, where v = {v}", float(np.maximum(np.abs(vector).max() - 1, 0)), tol),
        Check(Condition.SLACKNESS_W, "wⱼ ≠ 0 ⇒ vⱼ is its sign", products / scale, tol),
    ]


def slackness(task: Task, coefficients: Array, residuals: Array, scale: float, tol: float) -> list[Check]:
    """The rows' part of the gap. A row's term is 0 just when βᵢ is the slope that rᵢ calls for."""
    wording, wanted, scale = task.wording, called_for(task, residuals), scale / task.loss.value_factor
    halfway = residuals if task.curvatures is None else task.slopes(residuals, (wanted + coefficients) / 2)
    terms, checks = np.abs((wanted - coefficients) * halfway) / scale, []
    parts = [terms]
    if task.hard or len(wording.slackness) == 2:  # For a hard margin, primal feasibility stands for the second part.
        no_loss = wanted == 0
        parts = [np.where(no_loss, terms, 0.0), np.where(no_loss, 0.0, terms)]
    conditions = Condition.SLACKNESS_LAMBDA, Condition.SLACKNESS_MU
    for condition, statement, part in zip(conditions, wording.slackness, parts):
        checks.append(Check.by_row(condition, statement, part, task.rows, tol, summed=True, symbol=wording.symbol))
    return checks
