"""Turning a nearly optimal point into one with exact zeros and bounds.

The method is a complete solver and would repair even a wrong formulation, so formulations are judged before it runs.
"""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, KernelGram, LinearGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.active_set.steps import active_set, affordable_steps
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.linear_engine import LinearEngine
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate

# Under a kernel each step costs a pass over the rows, so beyond this many, those far from their kink are left out.
_ALL_ROWS = 500
_LEAST_REACH, _REACH_PER_ROOT_OF_GAP = 1e-2, 10  # A gap g leaves w, and so the residuals, uncertain by about √g.


def snapped(task: Task, start: Certificate) -> Array:
    """The multipliers, with each that is nearer an end of its box than its row is to its kink put on that end."""
    coefficients, (low, high) = task.coefficients(start.multipliers), task.box
    pull = np.minimum(task.bounds, np.abs(coefficients).max()) * start.slopes(task) / start.unit
    if task.curvatures is not None:
        pull = start.slopes(task) / task.curvatures
    moved = np.where(coefficients - low <= -pull, low, coefficients)
    return task.multipliers(np.where(high - coefficients <= pull, high, moved))


def polish(task: Task, start: Certificate, options: Options) -> Solution:
    """Its b is left to the verifier."""
    coefficients, gram = task.balanced(task.coefficients(snapped(task, start))), task.gram
    box = Box.of(task, coefficients, start.scores(task))
    if isinstance(gram, LinearGram):
        if task.curvatures is None:
            weights = active_set(gram, box, start.weights / box.unit, affordable_steps(box), options)[0] * box.unit
        else:
            weights = LinearEngine(gram).improve(box, start.weights, ROUNDING, options, again=True)
        return Solution(weights, 0.0, task.multipliers(task.balanced(box.coefficients)))
    assert isinstance(gram, KernelGram)
    reach = _LEAST_REACH + _REACH_PER_ROOT_OF_GAP * min(start.gap, 1) ** 0.5 if len(task) >= _ALL_ROWS else np.inf
    near = np.union1d(np.flatnonzero(np.abs(start.slopes(task)) < reach * box.unit), box.free)
    if len(near):
        part = box[near]
        part.refresh(gram.scores(box.beta, near))
        active_set(gram.subset(near), part, part.beta, affordable_steps(part), options)
        coefficients[near] = part.coefficients
    coefficients = task.balanced(coefficients)
    return Solution(coefficients, 0.0, task.multipliers(coefficients))
