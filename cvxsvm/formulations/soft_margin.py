"""The soft-margin primal.

minimise    ½‖w‖² + Σ Cᵢξᵢ
subject to  yᵢ(w·φᵢ + b) ≥ 1 − ξᵢ   (multiplier λᵢ)
            ξᵢ ≥ 0                  (multiplier μᵢ)
"""

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def soft_margin(problem: Problem | Task | Design) -> Program:
    """The variables are named ``w``, ``b`` and ``xi``."""
    data = Design.of(problem).of_hinge("soft-margin").finite("soft-margin")
    w, b = data.variables()
    xi = cp.Variable(data.n, name="xi")

    objective = cp.Minimize(data.regulariser(w) + data.bounds @ xi)  # The first is cp.sum_squares(w) / 2.
    margins = data.Z @ w + data.y * b >= 1 - xi
    slacks = xi >= 0  # A constraint, not nonneg=True, which would return no multiplier.

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, margins.dual_value, value, xi.value, slacks.dual_value)

    return Program.primal(objective, [margins, slacks], data, read, w, b, xi)
