"""Turning a nearly optimal point into one with exact zeros and bounds.

The method is a complete solver and would repair even a wrong formulation, so formulations are judged before it runs.
"""

from __future__ import annotations

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box
from cvxsvm.task import Task, balanced
from cvxsvm.verifier import Certificate

# Under a kernel each step costs a pass over the rows, so beyond this many, those far from their kink are left out.
_ALL_ROWS = 500
_LEAST_REACH, _REACH_PER_ROOT_OF_GAP = 1e-2, 10  # A gap g leaves w, and so the residuals, uncertain by about √g.


def snapped(task: Task, start: Certificate) -> Array:
    """The multipliers, with each that is nearer an end of its box than its row is to its kink put on that end."""
    coefficients, residuals = task.coefficients(start.multipliers), task.residuals(start.margins)
    low, high = task.box
    pull = np.minimum(task.bounds, np.abs(coefficients).max()) * residuals
    moved = np.where(coefficients - low <= -pull, low, coefficients)
    return task.multipliers(np.where(high - coefficients <= pull, high, moved))


def polish(task: Task, start: Certificate, options: Options) -> Solution:
    coefficients = balanced(task.coefficients(snapped(task, start)), *task.box)
    if isinstance(task.gram, LinearGram):
        box = Box.of(task, coefficients, task.gram.scores(start.weights))
        weights, _ = active_set(task.gram, box, start.weights, affordable_steps(box), options)
        return Solution(weights, box.intercept(), task.multipliers(box.beta))
    box = Box.of(task, coefficients)
    reach = _LEAST_REACH + _REACH_PER_ROOT_OF_GAP * min(start.gap, 1) ** 0.5 if len(task) >= _ALL_ROWS else np.inf
    near = np.union1d(np.flatnonzero(np.abs(task.residuals(start.margins)) < reach), box.free)
    part = box[near]
    part.residuals = task.targets[near] - task.gram.scores(box.beta, near)  # type: ignore[call-arg]
    if len(near):
        active_set(task.gram.subset(near), part, part.beta, affordable_steps(part), options)
    coefficients[near] = part.beta
    coefficients = balanced(coefficients, *task.box)
    return Solution(coefficients, part.intercept() if len(near) else 0.0, task.multipliers(coefficients))
