"""The primals of the other losses on labels ±1. Each margin's multiplier is λᵢ, and that of ξᵢ ≥ 0 is μᵢ."""

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.solution import Solution


def squared_hinge(data: Design) -> Program:
    """minimise ½‖w‖² + ΣCᵢξᵢ²  subject to  yᵢ(w·φᵢ + b) ≥ 1 − ξᵢ. A negative slack never pays."""
    w, b = data.variables()
    xi = cp.Variable(data.n, name="xi")

    objective = cp.Minimize(data.regulariser(w) + data.bounds @ cp.square(xi))
    margins = data.Z @ w + data.y * b >= 1 - xi

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, margins.dual_value, value, xi.value)

    return Program.primal(objective, [margins], data, read, w, b, xi)


def nu_hinge(data: Design) -> Program:
    """minimise ½‖w‖² − νSρ + Σsᵢξᵢ  subject to  yᵢ(w·φᵢ + b) ≥ ρ − ξᵢ,  ξᵢ ≥ 0."""
    w, b = data.variables()
    xi, rho, nu = cp.Variable(data.n, name="xi"), cp.Variable(name="rho"), data.loss.options["nu"]

    objective = cp.Minimize(cp.sum_squares(w) / 2 - nu * data.capacity * rho + data.bounds @ xi)
    margins = data.Z @ w + data.y * b >= rho - xi
    slacks = xi >= 0

    def read(value: float) -> Solution:
        return Solution(w.value, b.value, margins.dual_value, value, xi.value, slacks.dual_value, split=-rho.value)

    return Program.primal(objective, [margins, slacks], data, read, w, b, xi)
