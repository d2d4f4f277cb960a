"""The primals of the losses without labels. Each row's multiplier is βᵢ, and that of ξᵢ ≥ 0 is μᵢ."""

import cvxpy as cp

from cvxsvm.formulations.program import Design, Program
from cvxsvm.solution import Solution


def one_class(data: Design) -> Program:
    """minimise ½‖w‖² − νSρ + Σsᵢξᵢ  subject to  w·φᵢ ≥ ρ − ξᵢ,  ξᵢ ≥ 0."""
    w, _ = data.variables()
    xi, rho, nu = cp.Variable(data.n, name="xi"), cp.Variable(name="rho"), data.loss.options["nu"]

    objective = cp.Minimize(cp.sum_squares(w) / 2 - nu * data.capacity * rho + data.bounds @ xi)
    inside = data.features @ w >= rho - xi
    slacks = xi >= 0

    def read(value: float) -> Solution:
        return Solution(w.value, -rho.value, inside.dual_value, value, xi.value, slacks.dual_value)

    return Program.primal(objective, [inside, slacks], data, read, w, -rho, xi)


def svdd(data: Design) -> Program:
    """minimise R² + ΣCᵢξᵢ  subject to  ‖φᵢ − a‖² ≤ R² + ξᵢ,  ξᵢ ≥ 0,  where Cᵢ = sᵢ/(νS).

    Its variables are the centre a, named w, and c = R² − ‖a‖². That makes the constraints linear, so that any solver
    of quadratic programs can take it. Here y holds each ‖φᵢ‖².
    """
    a, _ = data.variables()
    xi, c = cp.Variable(data.n, name="xi"), cp.Variable(name="c")
    one = data.loss.options["nu"] * data.capacity  # Until the problem is rescaled for a solver.

    objective = cp.Minimize(cp.sum_squares(a) + one * c + data.bounds @ xi)
    inside = data.y - 2 * data.features @ a <= c + xi
    slacks = xi >= 0

    def read(value: float) -> Solution:
        return Solution(a.value, c.value / 2, inside.dual_value, value, xi.value / 2, slacks.dual_value)

    return Program(objective, [inside, slacks], data, read)
