"""The user's constraints and penalty as they wrote them, evaluated at the point that they will get."""

import numpy as np

from cvxsvm.solution import Solution
from cvxsvm.verifier.bounds import shortfalls, upper_bound
from cvxsvm.verifier.check import LEAST_BREACH, Check, Condition
from cvxsvm.verifier.point import Point


def evaluate(point: Point, solution: Solution) -> tuple[float, Check]:
    """The whole objective at ``point``, and whether the constraints hold there."""
    task = point.task
    assert task.additions is not None
    slacks = np.zeros(len(task)) if task.hard else shortfalls(task, point.residuals)
    if solution.slacks is not None and task.additions.uses_slacks:  # A constraint can hold ξ above the hinge.
        slacks = np.maximum(slacks, solution.slacks)
    penalty, breach = task.additions.evaluate(
        weights=point.weights,
        intercept=task.users_intercept(point.weights, point.intercept),
        decisions=point.margins * task.signs,
        slacks=slacks,
        auxiliary=solution.auxiliary,
    )
    # Each slack as a residual, on the side where its row has a loss.
    sides = np.where(shortfalls(task, point.residuals) > 0, np.sign(point.residuals), task.signs)
    intercepts = task.intercepts(point.intercept, point.split)
    objective = upper_bound(task, point.regularised(point.measures.primal), sides * slacks, intercepts) + penalty
    tolerance = max(point.tol, LEAST_BREACH)
    return objective, Check(Condition.WRITTEN_CONSTRAINTS, "each holds at this w and b", breach, tolerance)
