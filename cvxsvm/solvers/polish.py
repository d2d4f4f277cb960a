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
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate
from cvxsvm.verifier.bounds import feasible_multipliers


def snapped(task: Task, start: Certificate) -> Array:
    """λ, with each that is nearer a bound than its row is to the margin put on that bound."""
    multipliers, excess = start.multipliers, start.margins - 1
    size = np.minimum(task.bounds, multipliers.max())
    multipliers = np.where(multipliers <= size * excess, 0.0, multipliers)
    return np.where(task.bounds - multipliers <= -size * excess, task.bounds, multipliers)


def polish(task: Task, start: Certificate, options: Options) -> Solution:
    multipliers, excess = feasible_multipliers(task, snapped(task, start)), start.margins - 1
    if isinstance(task.gram, LinearGram):
        box = Box.of(task.signs, task.bounds, multipliers, task.gram.scores(start.weights))
        weights, _ = active_set(task.gram, box, start.weights, affordable_steps(box), options)
        return Solution(weights, box.intercept(), np.abs(box.beta))
    # Under a kernel each step costs a pass over the rows, so leave out those far from the margin.
    box = Box.of(task.signs, task.bounds, multipliers)
    near = np.flatnonzero((np.abs(excess) < 1e-2 + 10 * min(start.gap, 1) ** 0.5) | (len(task) < 500))
    near = np.union1d(near, box.free)
    part = box[near]
    part.residuals = task.signs[near] - task.gram.scores(box.beta, near)  # type: ignore[call-arg]
    if len(near):
        active_set(task.gram.subset(near), part, part.beta, affordable_steps(part), options)
    multipliers[near] = np.abs(part.beta)
    multipliers = feasible_multipliers(task, multipliers)
    return Solution(multipliers * task.signs, part.intercept() if len(near) else 0.0, multipliers)
