"""Ridge regression on the labels ±1: the hinge problem with a square loss. It is a different problem from the SVM.

minimise  Σ sᵢ(yᵢ − w·φᵢ − b)² + ρ‖w‖²,    ρ = 1/(2C)
"""

import cvxpy as cp
import numpy as np

from cvxsvm.formulations.program import Design, Program
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def least_squares(problem: Problem | Task | Design) -> Program:
    """The variables are named ``w`` and ``b``."""
    data = Design.of(problem).finite("ridge")
    w, b = data.variables()

    ridge = 1 / (2 * data.C)
    errors = data.y - data.features @ w - b
    objective = cp.Minimize(cp.sum_squares(cp.multiply(np.sqrt(data.costs), errors)) + ridge * cp.sum_squares(w))

    return Program.primal(objective, [], data, lambda value: Solution(w.value, b.value, None, value), w, b)
