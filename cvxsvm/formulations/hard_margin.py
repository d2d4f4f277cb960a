"""The hard-margin primal.

    minimise    ½‖w‖²
    subject to  yᵢ(w·φᵢ + b) ≥ 1        (multiplier λᵢ)

It is feasible only if the classes are separable. The margin is then 1/‖w‖.
"""

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def hard_margin(problem: Problem | Task | Design) -> Program:
    """The variables are named ``w`` and ``b``. The problem's C plays no part."""
    data = Design.of(problem).of_hinge("hard-margin")
    w, b = data.variables()

    objective = cp.Minimize(data.regulariser(w))
    margins = data.Z @ w + data.y * b >= 1

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, margins.dual_value, value)

    return Program.primal(objective, [margins], data, read, w, b)
