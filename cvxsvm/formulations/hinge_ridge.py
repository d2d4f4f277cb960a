"""Hinge loss plus a ridge penalty: the soft margin with its slacks eliminated.

    minimise  Σ sᵢ max(0, 1 − yᵢ(w·φᵢ + b)) + ρ‖w‖²,    ρ = 1/(2C)

Its value times C is the soft-margin value. It has no constraints, and so no multipliers.
"""

import cvxpy as cp
from scipy import sparse

from cvxsvm.formulations.program import Design, Program
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task


def hinge_ridge(problem: Problem | Task | Design) -> Program:
    """The variables are named ``w`` and ``b``."""
    data = Design.of(problem).of_hinge("hinge").finite("hinge")
    w, b = data.variables()

    # With a dense matrix CVXPY's bound propagation meets 0·∞ here, which makes some solvers silently wrong.
    hinge = cp.pos(1 - (sparse.csr_array(data.Z) @ w + data.y * b))
    xi, constraints = None, []
    if data.additions is not None and data.additions.uses_slacks:  # They may hold a slack above its hinge.
        xi = cp.Variable(data.n, name="xi")
        hinge, constraints = xi, [xi >= hinge]
    objective = cp.Minimize(data.costs @ hinge + data.regulariser(w) / data.C)

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, None, data.C * value, None if xi is None else xi.value)

    return Program.primal(objective, constraints, data, read, w, b, xi, scale=data.C)
